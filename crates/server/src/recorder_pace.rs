//! When the recorder takes its next batch, and how others wait for it.
//!
//! A transaction has a fixed cost, and SQLite takes no check's commit during one. So the recorder
//! lets records gather, unless it is behind or someone is waiting for them.

use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::log::Topic;
use fleetward_proto::Signal;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::plane::{Plane, within};
use crate::recorder::Recorder;
use crate::stage::{self, Stage};
use crate::watermarks::Watermarks;

const SHORTEST_PERIOD: Duration = Duration::from_millis(20);
const LONGEST_PERIOD: Duration = Duration::from_millis(200);
/// Enough to spread the fixed cost, and few enough that nobody waits long behind them.
const GOOD_BATCH: u32 = 400;
/// A batch that takes no time is no reason to let SQL fall behind.
const MOST_REST_PER_WORK: u32 = 20;
/// A signal may be lost, so SQL is asked when none has come for this long.
const FIRST_PATIENCE: Duration = Duration::from_millis(10);
/// Past this, readers make do with what is recorded.
const READERS_PATIENCE: Duration = Duration::from_secs(1);

/// From the start of one batch to that of the next. `gathered` is how long this one's records took to come.
fn period(records: usize, gathered: Duration, took: Duration) -> Duration {
    let to_fill =
        gathered.min(LONGEST_PERIOD).mul_f64(f64::from(GOOD_BATCH) / records.max(1) as f64);
    to_fill.min(took * MOST_REST_PER_WORK).clamp(SHORTEST_PERIOD, LONGEST_PERIOD)
}

pub(crate) struct Pace {
    last_batch: Instant,
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self { last_batch: Instant::now() }
    }

    pub(crate) async fn rest(&mut self, plane: &Plane, started: Instant, records: usize) {
        let gathered = started - std::mem::replace(&mut self.last_batch, started);
        // Under a budget, an estimate takes up room until its call is settled.
        let period = if plane.config.load().budgets.is_empty() {
            period(records, gathered, started.elapsed())
        } else {
            SHORTEST_PERIOD
        };
        let _ = timeout_at(started + period, plane.recording.wanted.notified()).await;
    }
}

/// What a replica has heard from the recorders, and from those who wait for them.
pub(crate) struct Recording {
    reached: Watermarks,
    wanted: Notify,
}

impl Recording {
    pub(crate) fn new(partitions: u32) -> Self {
        Self { reached: Watermarks::new(partitions), wanted: Notify::new() }
    }
}

impl Plane {
    pub(crate) async fn follow_recorder(&self) {
        let hear = |signal: Signal| {
            self.recording.reached.raise(&signal.recorded);
            if signal.recorder_wanted {
                self.recording.wanted.notify_one();
            }
            std::future::ready(())
        };
        self.listen(hear).await;
    }

    pub(crate) async fn hurry_recorder(&self) {
        self.signal(Signal { recorder_wanted: true, ..Signal::default() }).await;
    }

    /// Waits until SQL has the partition up to this offset. The caller sets the deadline.
    pub(crate) async fn await_recorder(&self, partition: u32, next_offset: i64) -> Result<()> {
        let (reached, mut patience) = (&self.recording.reached, FIRST_PATIENCE);
        while !reached.has_reached(partition, next_offset) {
            let heard = reached.reach(partition, next_offset, Instant::now() + patience);
            if !tokio::join!(self.hurry_recorder(), heard).1 {
                let stored = self.backends.sql.read().await?.positions(Recorder::NAME).await?;
                reached.raise(&stage::watermarks(&stored, |at| at.next_offset));
                patience = (patience * 2).min(LONGEST_PERIOD);
            }
        }
        Ok(())
    }

    /// So that whoever has just sent an event finds it in SQL.
    pub(crate) async fn let_recorder_catch_up(&self) {
        let caught_up = async {
            let ends = self.backends.log.ends(Topic::Events).await?;
            for (partition, end) in (0..).zip(ends) {
                self.await_recorder(partition, end).await?;
            }
            Ok(())
        };
        let _ = within(READERS_PATIENCE, "the recorder", caught_up).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_steady_moderate_load_is_let_gather() {
        let millis = Duration::from_millis;
        assert_eq!(period(1, millis(5000), millis(1)), SHORTEST_PERIOD);
        assert_eq!(period(200, millis(80), millis(10)), millis(160));
        assert_eq!(period(1000, millis(20), millis(15)), SHORTEST_PERIOD);
    }
}
