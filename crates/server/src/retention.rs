//! Sweeping away what has expired.

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::log::Topic;
use fleetward_proto::{Timestamp, Verdict};

use crate::gate::Gate;
use crate::plane::Plane;
use crate::recorder::Recorder;
use crate::stage::Stage;

/// Who the expiry of decisions is from.
pub(crate) const RETENTION: &str = "retention";

impl Plane {
    /// Recorders take turns at it.
    pub(crate) async fn apply_retention(self: Arc<Self>) {
        self.every(Duration::from_secs(1), "removing what has expired", || self.sweep()).await;
    }

    async fn sweep(&self) -> Result<()> {
        let (sql, config, now) = (&self.backends.sql, self.config.load_full(), Timestamp::now());
        if !sql.claim_sweep(now - config.retention.sweep_every(), now).await? {
            return Ok(());
        }
        let act = self.act(Verdict::Administer, RETENTION, "", now);
        let expired = sql.expire(&config.retention, now, act).await;
        self.metrics.stage_failures.add(RETENTION, usize::from(expired.is_err()));
        // The readers of a busy log release it themselves, but leave its tail when it falls quiet.
        for topic in [Topic::Events, Topic::Findings] {
            self.purge_log(topic, &self.backends.log.ends(topic).await?).await?;
        }
        sql.flush_journal().await?;
        expired
    }

    /// Lets the log drop what has been acted on. Returns whether that goes as far as `ends`.
    pub(crate) async fn purge_log(&self, topic: Topic, ends: &[i64]) -> Result<bool> {
        let stage = if topic == Topic::Events { Recorder::NAME } else { Gate::NAME };
        let positions = self.backends.sql.read().await?.positions(stage).await?;
        let mut all = true;
        for (partition, end) in (0..).zip(ends) {
            let read = positions.get(&partition).map_or(0, |at| at.next_offset);
            all &= self.backends.log.purge(topic, partition, read).await? >= *end;
        }
        Ok(all)
    }
}
