//! The gate: rules on findings, stores each ruling once, and only then moves the watermark.

mod budgets;
mod expiry;
mod fleet;
mod hindsight;
pub(crate) mod notify;
mod outbox;
mod remediation;
mod rulings;

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::log::{Stored, Topic};
use fleetward_backends::sql::Positions;
use fleetward_proto::{Notice, Progress, Signal, Timestamp};
use tokio::time::Instant;

pub(crate) use self::fleet::withdrawn_dimensions;
pub(crate) use self::notify::{Notifier, check_secrets};
pub(crate) use self::outbox::backoff;
pub(crate) use self::remediation::Remediation;
use self::rulings::Rulings;
use crate::plane::Plane;
use crate::stage::{self, Stage};

const TIDY_EVERY: Duration = Duration::from_mins(1);

pub(crate) struct Gate {
    plane: Arc<Plane>,
    remediation: Arc<Remediation>,
    positions: Positions,
    /// As they were last stored.
    committed: Positions,
    /// Progress with no findings in it can be read again for nothing, so it is stored lazily.
    unsaved: bool,
    /// Every restriction behind the watermarks is within this control number.
    version: i64,
    tidied_at: Instant,
}

impl Gate {
    pub(crate) fn new(plane: Arc<Plane>, remediation: Arc<Remediation>) -> Self {
        Self {
            plane,
            remediation,
            positions: Positions::new(),
            committed: Positions::new(),
            unsaved: false,
            version: 0,
            tidied_at: Instant::now(),
        }
    }

    async fn rule(&mut self, notices: Vec<(u32, Notice)>) -> Result<()> {
        // No run is blamed for a shared dependency before the latest word on that dependency is in.
        if notices
            .iter()
            .flat_map(|(_, notice)| &notice.findings)
            .any(|finding| !finding.dependency.is_empty())
        {
            self.plane.let_recorder_catch_up().await;
            self.plane.review_outages().await?;
        }
        // A person may have suspended automatic action a moment ago.
        self.plane.orders.refresh().await?;
        let mut control = self.plane.backends.sql.control().await?;
        // Another gate that also thought it owned a partition may have ruled on some already.
        let stored = control.positions(Self::NAME).await?;
        stage::ensure_nothing_was_lost(&self.committed, &stored)?;
        let is_new = |(partition, notice): &(u32, Notice)| {
            stored.get(partition).is_none_or(|stored| notice.offset >= stored.watermark)
        };
        let notices = notices.into_iter().filter(is_new).map(|(_, notice)| notice).collect();

        let mut rulings = Rulings::on(notices, &self.plane, &mut control).await?;
        let spans = std::mem::take(&mut rulings.spans);
        let calls = rulings.store(&self.plane, &mut control).await?;
        control.advance(Self::NAME, &self.positions).await?;
        self.version = control.commit().await?;
        self.committed.clone_from(&self.positions);
        self.plane.traces.committed(spans);
        if calls > 0 {
            self.remediation.wake();
        }
        Ok(())
    }

    async fn publish_watermarks(&self) {
        let watermarks = stage::watermarks(&self.positions, |at| at.watermark);
        self.plane
            .signal(Signal { watermarks, restrictions_version: self.version, ..Signal::default() })
            .await;
    }

    async fn save(&mut self) -> Result<()> {
        let backends = &self.plane.backends;
        let mut session = backends.sql.unsynced_autocommit().await?;
        stage::ensure_nothing_was_lost(&self.committed, &session.positions(Self::NAME).await?)?;
        session.advance(Self::NAME, &self.positions).await?;
        drop(session);
        self.committed.clone_from(&self.positions);
        self.unsaved = false;
        if self.tidied_at.elapsed() >= TIDY_EVERY {
            self.tidied_at = Instant::now();
            let idle = self.plane.config.load().limits.idle_run.0;
            backends.sql.autocommit().await?.forget_cases(Timestamp::now() - idle).await?;
            for (partition, progress) in &self.positions {
                backends.log.release(Topic::Findings, *partition, progress.next_offset).await?;
            }
        }
        Ok(())
    }
}

impl Stage for Gate {
    const NAME: &str = "gate";
    const TOPIC: Topic = Topic::Findings;

    async fn take(&mut self, partition: u32) -> Result<i64> {
        let progress = stage::stored_progress(&self.plane, Self::NAME, partition).await?;
        self.version = self.plane.backends.sql.read().await?.versions().await?.control;
        self.positions.insert(partition, progress);
        self.committed.insert(partition, progress);
        Ok(progress.next_offset)
    }

    fn forget(&mut self, partition: u32) {
        self.positions.remove(&partition);
        self.committed.remove(&partition);
    }

    async fn process(&mut self, batch: Vec<Stored>) -> Result<()> {
        let mut notices = Vec::new();
        for stored in &batch {
            let Some(position) = self.positions.get_mut(&stored.partition) else { continue };
            position.next_offset = stored.offset + 1;
            // A worker that took over, or rebuilt its windows, says again what was said before.
            if let Some(Progress { next_offset, notice }) =
                stage::decode::<Self, _>(&self.plane, stored)
                && next_offset > position.watermark
            {
                position.watermark = next_offset;
                notices.extend(notice.map(|notice| (stored.partition, notice)));
            }
        }
        self.unsaved = true;
        if !notices.is_empty() {
            self.rule(notices).await?;
        }
        self.publish_watermarks().await;
        Ok(())
    }

    async fn tick(&mut self) -> Result<()> {
        self.publish_watermarks().await;
        if self.unsaved { self.save().await } else { Ok(()) }
    }
}
