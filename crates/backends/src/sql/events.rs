use fleetward_core::ids;
use fleetward_proto::{
    Admitted, Escalation, Event, EventKind, Json, Named, Position, TimelineRequest, Timestamp,
};
use prost::Message;
use sqlx::AssertSqlSafe;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::query::{Select, page_size, unless_empty};
use super::session::Row;
use super::{Param, Session, params};
use crate::Result;

const SELECT: &str = "SELECT body, args, result, log_offset FROM event_records";

const REPLAY_EVENTS: u32 = 200;

/// The last `$4` events of the run `$1` of `$2` up to the one with the id `$3`, or else up to the
/// time `$5`. Those that have expired come from the copies that escalations keep.
const REPLAY: &str = "
    SELECT body, args, result, log_offset, id, at FROM (
        SELECT body, args, result, log_offset, id, at FROM event_records WHERE run = $1 AND agent = $2
        UNION ALL
        SELECT body, args, result, log_offset, id, at FROM replay_events k WHERE run = $1 AND agent = $2 AND NOT EXISTS
            (SELECT 1 FROM event_records e WHERE e.run = $1 AND e.id = k.id AND e.log_offset = k.log_offset)
    ) AS known
    WHERE log_offset <= coalesce(
        (SELECT max(log_offset) FROM replay_events WHERE run = $1 AND agent = $2 AND id = $3),
        (SELECT max(log_offset) FROM event_records WHERE run = $1 AND agent = $2 AND id = $3),
        (SELECT max(log_offset) FROM event_records WHERE run = $1 AND agent = $2 AND at <= $5),
        (SELECT max(log_offset) FROM replay_events WHERE run = $1 AND agent = $2 AND at <= $5))
    ORDER BY log_offset DESC LIMIT $4";

impl Session {
    /// Stores the events that are new, and returns those, less their arguments and results.
    pub async fn insert_events(
        &mut self,
        mut events: Vec<(Position, Admitted)>,
    ) -> Result<Vec<Admitted>> {
        events.retain(|(_, admitted)| admitted.event.is_some());
        let rows = events.iter_mut().filter_map(|(position, admitted)| {
            let event = admitted.event.as_mut()?;
            let variant = variant(event);
            let [args, result] =
                [event.args.take(), event.result.take()].map(|json| json.map(|json| json.text));
            let (body, event) = (admitted.encode_to_vec(), admitted.event.as_ref()?);
            Some(params![
                variant,
                &event.run,
                &event.id,
                position.offset,
                position.partition,
                &event.agent,
                event.at.unwrap_or_default(),
                event.kind().name(),
                unless_empty(&event.tool),
                unless_empty(&event.model),
                event.ok,
                event.usage.map(|usage| usage.input_tokens),
                event.usage.map(|usage| usage.output_tokens),
                event.cost_micros,
                args,
                result,
                body,
            ])
        });
        let target = "event_records (variant, run, id, log_offset, log_partition, agent, at, kind, tool, model, ok,
                                     input_tokens, output_tokens, cost_micros, args, result, body)";
        let known = self.load_events(target, rows.collect()).await?;
        let new = events.into_iter().enumerate().filter(|(place, _)| !known.contains(place));
        Ok(new.map(|(_, (_, admitted))| admitted).collect())
    }

    /// A page of a run's events, oldest first, and where the next page starts.
    pub async fn events_of_run(
        &mut self,
        page: &TimelineRequest,
    ) -> Result<(Vec<Admitted>, Option<i64>)> {
        let select = Select::new(SELECT)
            .and("run =", Some(&page.run))
            .and("agent =", unless_empty(&page.agent));
        self.page_of_events(select, page.from, page.limit).await
    }

    /// As [`Self::events_of_run`], for a whole tree.
    pub async fn events_of_tree(
        &mut self,
        root: &str,
        from: i64,
    ) -> Result<(Vec<Admitted>, Option<i64>)> {
        let in_tree = "AND (run, agent) IN (SELECT run, agent FROM run_records WHERE root =";
        self.page_of_events(Select::new(SELECT).push(in_tree).bind(root).push(")"), from, 1000)
            .await
    }

    /// The id, kind, tool and time of a run's latest events, newest first.
    pub async fn latest_events(
        &mut self,
        agent: &str,
        run: &str,
        limit: u32,
    ) -> Result<Vec<Event>> {
        let query = "SELECT id, kind, tool, at FROM event_records WHERE run = $1 AND agent = $2
                     ORDER BY log_offset DESC LIMIT $3";
        let outline = |row: &Row| {
            Ok(Event {
                id: row.get(0)?,
                kind: row.get::<&str>(1)?.parse::<EventKind>().unwrap_or_default().into(),
                tool: row.get::<Option<String>>(2)?.unwrap_or_default(),
                at: Some(Timestamp::from_micros(row.get(3)?)),
                ..Event::default()
            })
        };
        self.rows(query, params![run, agent, limit]).await?.iter().map(outline).collect()
    }

    /// The events that led to an escalation, oldest first.
    pub async fn replay_of(&mut self, escalation: &Escalation) -> Result<Vec<Admitted>> {
        self.rows(REPLAY, replay_params(escalation)).await?.iter().rev().map(with_content).collect()
    }

    /// Makes the replay outlive its events. Returns whether the last of them has been recorded.
    pub(super) async fn copy_replay(&mut self, escalation: &Escalation) -> Result<bool> {
        let (Escalation { agent, run, .. }, id) = (escalation, last_event(escalation));
        let copy = format!(
            "INSERT INTO replay_events (run, agent, body, args, result, log_offset, id, at)
             SELECT $1, $2, replay.* FROM ({REPLAY}) AS replay WHERE TRUE ON CONFLICT DO NOTHING"
        );
        self.execute(AssertSqlSafe(copy), replay_params(escalation)).await?;
        let last =
            "SELECT count(*) FROM replay_events WHERE run = $1 AND agent = $2 AND $3 IN (id, '')";
        Ok(self.number(last, params![run, agent, id]).await? > 0)
    }

    async fn page_of_events(
        &mut self,
        select: Select<'_>,
        from: i64,
        limit: u32,
    ) -> Result<(Vec<Admitted>, Option<i64>)> {
        let rows =
            self.select(select.and("log_offset >=", Some(from)).page("log_offset", limit)).await?;
        let last = rows.last().filter(|_| rows.len() == page_size(limit) as usize);
        let next = last.map(|row| row.get::<i64>(3)).transpose()?.map(|offset| offset + 1);
        Ok((rows.iter().map(with_content).collect::<Result<_>>()?, next))
    }
}

pub(super) fn with_content(row: &Row) -> Result<Admitted> {
    let mut admitted: Admitted = row.message(0)?;
    if let Some(event) = &mut admitted.event {
        event.args = row.get::<Option<String>>(1)?.map(|text| Json { text });
        event.result = row.get::<Option<String>>(2)?.map(|text| Json { text });
    }
    Ok(admitted)
}

fn replay_params(escalation: &Escalation) -> Vec<Param<'_>> {
    let Escalation { agent, run, opened_at, .. } = escalation;
    params![run, agent, last_event(escalation), REPLAY_EVENTS, opened_at.unwrap_or_default()]
}

/// A finding from outside may name none, and one about a tree may name another run's.
fn last_event(escalation: &Escalation) -> &str {
    escalation.findings.last().map_or("", |finding| &finding.event)
}

/// With its run and its id, what makes an event the one that it is.
fn variant(event: &Event) -> i64 {
    let seed = ids::variant(event).cast_unsigned().wrapping_add(event.kind as u64);
    xxh3_64_with_seed(event.agent.as_bytes(), seed).cast_signed()
}
