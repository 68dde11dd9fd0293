//! A whole run in a few hundred rows, however long it is.

use std::collections::HashMap;

use fleetward_core::detect::StepCounter;
use fleetward_proto::{EventKind, Timestamp};

use super::{Session, params};
use crate::Result;

/// Some consecutive events of a run.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    /// Where its first event is in the log.
    pub offset: i64,
    pub events: u64,
    pub ends_at: Timestamp,
    pub cost_micros: u64,
    /// The run's steps up to its end.
    pub steps: u32,
    /// It has the event that was asked about.
    pub is_sought: bool,
}

impl Session {
    /// The run in stretches of `length` events, oldest first.
    pub async fn outline(
        &mut self,
        agent: &str,
        run: &str,
        length: u32,
        sought: &str,
    ) -> Result<Vec<Stretch>> {
        // Each event is spelt as its kind, with `!` if it failed or `?` if policy refused it.
        let query = "WITH placed AS (
                         SELECT row_number() OVER (ORDER BY log_offset) - 1 AS place, log_offset, at, id,
                             CASE WHEN kind IN ('tool_call', 'model_call') THEN 0 ELSE cost_micros END AS cost,
                             CASE WHEN kind IN ('tool_call', 'model_call') AND id IN
                                      (SELECT event FROM decision_records WHERE run = $1 AND agent = $2 AND verdict <> 'allow'
                                           AND verdict = 'deny' AND code IN ('denied', 'rejected') AND NOT observed)
                                  THEN kind || '?' WHEN NOT ok THEN kind || '!' ELSE kind END AS spelt
                         FROM event_records WHERE run = $1 AND agent = $2)
                     SELECT min(log_offset), count(*), max(at), CAST(coalesce(sum(cost), 0) AS bigint),
                         count(CASE WHEN id = $4 THEN 1 END), string_agg(spelt, ' ' ORDER BY place)
                     FROM placed GROUP BY place / $3 ORDER BY 1";
        let rows = self.rows(query, params![run, agent, length, sought]).await?;
        let (mut counter, mut kinds) = (StepCounter::default(), HashMap::new());
        let mut outline = Vec::with_capacity(rows.len());
        for row in &rows {
            for spelt in row.get::<&str>(5)?.split(' ') {
                let (kind, failed, refused) = *kinds.entry(spelt).or_insert_with(|| {
                    let kind = spelt.trim_end_matches(['!', '?']).parse::<EventKind>();
                    (kind.unwrap_or_default(), spelt.ends_with('!'), spelt.ends_with('?'))
                });
                counter.add(kind, failed, refused);
            }
            outline.push(Stretch {
                offset: row.get(0)?,
                events: row.count(1)?,
                ends_at: Timestamp::from_micros(row.get(2)?),
                cost_micros: row.count(3)?,
                steps: counter.steps(),
                is_sought: row.count(4)? > 0,
            });
        }
        Ok(outline)
    }
}
