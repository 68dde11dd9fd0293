//! Expiring events, once every escalation has a copy of its replay.

use std::time::Duration;

use fleetward_core::retention::Keep;
use fleetward_proto::{Escalation, Timestamp};

use super::STEP;
use crate::Result;
use crate::sql::{Engine, Sql, params};

/// A finding from outside may name an event that never comes.
const EVENT_WAIT: Duration = Duration::from_hours(24);

impl Sql {
    pub(super) async fn expire_events(&self, keep: Keep, now: Timestamp) -> Result<()> {
        self.keep_replays(now).await?;
        let (cutoff, key, expired) = match &self.engine {
            Engine::Postgres(_) => {
                let cutoff = keep.daily_cutoff(now);
                let mut session = self.autocommit().await?;
                for day in [now, now + Duration::from_hours(24)] {
                    session.execute("SELECT add_event_day(utc($1))", params![day]).await?;
                }
                session.execute("SELECT drop_event_days(utc($1))", params![cutoff]).await?;
                // That leaves only rows outside the days, or those of a period under a day.
                (cutoff, "run, log_offset", "utc(at) < utc($1)")
            }
            Engine::Sqlite { .. } => (
                keep.cutoff(now),
                "rowid",
                "strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch')
                     < strftime('%Y-%m-%d %H:%M:%f', $1 / 1e6, 'unixepoch')",
            ),
        };
        self.in_steps("DELETE FROM event_records AS t", "event_records", key, expired, cutoff).await
    }

    async fn keep_replays(&self, now: Timestamp) -> Result<()> {
        let query = "SELECT body FROM escalation_records WHERE NOT replay_kept AND id > $1 ORDER BY id LIMIT $2";
        let mut after = String::new();
        loop {
            let page: Vec<Escalation> =
                self.read().await?.messages(query, params![&after, STEP]).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after.clone_from(&last.id);
            for escalation in &page {
                // Erasure takes the control counter too, so it cannot fall between read and copy.
                let mut control = self.control().await?;
                // Until the recorder has reached its last event, a replay is copied again each time.
                let is_whole = control.copy_replay(escalation).await?;
                if is_whole || escalation.opened_at < Some(now - EVENT_WAIT) {
                    let done = "UPDATE escalation_records SET replay_kept = TRUE WHERE id = $1";
                    control.execute(done, params![&escalation.id]).await?;
                }
                control.commit().await?;
            }
        }
    }
}
