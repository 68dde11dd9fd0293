//! The recorder: copies the log into SQL, each event and verdict once, and settles their spend.

use std::sync::Arc;

use fleetward_backends::Result;
use fleetward_backends::log::{Stored, Topic};
use fleetward_backends::sql::{Positions, Session};
use fleetward_core::Config;
use fleetward_core::budget::Agenda;
use fleetward_proto::record::Entry;
use fleetward_proto::{Admitted, Position, Record, Signal, Timestamp};
use tokio::time::Instant;

use crate::memory::Lessons;
use crate::plane::Plane;
use crate::recorder_pace::Pace;
use crate::stage::{self, Stage};

pub(crate) struct Recorder {
    plane: Arc<Plane>,
    pace: Pace,
    committed: Positions,
}

impl Recorder {
    pub(crate) fn new(plane: Arc<Plane>) -> Self {
        Self { plane, pace: Pace::new(), committed: Positions::new() }
    }
}

impl Stage for Recorder {
    const NAME: &str = "recorder";
    const TOPIC: Topic = Topic::Events;

    async fn take(&mut self, partition: u32) -> Result<i64> {
        let stored = stage::stored_progress(&self.plane, Self::NAME, partition).await?;
        self.committed.insert(partition, stored);
        Ok(stored.next_offset)
    }

    fn forget(&mut self, partition: u32) {
        self.committed.remove(&partition);
    }

    async fn rest(&mut self, started: Instant, records: usize) {
        self.pace.rest(&self.plane, started, records).await;
    }

    async fn process(&mut self, batch: Vec<Stored>) -> Result<()> {
        let (mut events, mut verdicts) = (Vec::with_capacity(batch.len()), Vec::new());
        let mut lessons = Lessons::default();
        for stored in &batch {
            if let Some(Record { entry: Some(Entry::Admitted(mut admitted)) }) =
                stage::decode::<Self, _>(&self.plane, stored)
            {
                lessons.take_from(stored.offset, &mut admitted);
                // A check that is asked again is one event, but each answer is its own decision.
                verdicts
                    .extend(admitted.decision.take().map(|verdict| (stored.partition, verdict)));
                events.push((
                    Position { partition: stored.partition, offset: stored.offset },
                    admitted,
                ));
            }
        }
        let positions = stage::positions_after(&batch);
        // Synced, although the log has it all: after a power cut, other batches would be signed.
        let mut session = self.plane.backends.sql.transaction().await?;
        stage::ensure_nothing_was_lost(&self.committed, &session.positions(Self::NAME).await?)?;
        session.advance(Self::NAME, &positions).await?;
        // If the commit fails, the partitions are taken anew.
        self.committed.extend(&positions);
        let new = session.insert_events(events).await?;
        let events: Vec<_> = new.iter().filter_map(|admitted| admitted.event.as_ref()).collect();
        let new_runs = session.count_into_runs(&events).await?;
        session.count_into_spend(&events).await?;
        session.tally(&new, &new_runs).await?;
        session.insert_verdicts(self.plane.backends.sql.keys(), &verdicts).await?;
        let config = self.plane.config.load_full();
        lessons.store(&mut session, &new, &config.policy.memory).await?;
        if !config.budgets.is_empty() {
            // Last, because checks wait for the counters that this locks.
            settle(&mut session, &config, &new).await?;
        }
        session.commit().await?;
        let recorded = stage::watermarks(&positions, |at| at.next_offset);
        self.plane.signal(Signal { recorded, ..Signal::default() }).await;
        Ok(())
    }
}

async fn settle(session: &mut Session, config: &Config, new: &[Admitted]) -> Result<()> {
    let agenda = Agenda::settling(new.iter().filter_map(|admitted| admitted.event.as_ref()));
    if agenda.spends.is_empty() {
        return Ok(());
    }
    let now = Timestamp::now();
    let mut books = session.open_books(config, &agenda, now).await?;
    agenda.spends.iter().for_each(|event| books.settle(event));
    session.put_books(books, now).await
}
