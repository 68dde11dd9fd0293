//! When the recorder takes its next batch, and how others wait for it.
//!
//! A transaction has a fixed cost, and SQLite takes no check's commit during one. So the recorder
//! lets records gather, unless it is behind or someone is waiting for them.

use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::log::Topic;
use fleetward_proto::Signal;
use tokio::time::{Instant, sleep, timeout_at};

use crate::plane::{Plane, within};
use crate::recorder::Recorder;
use crate::stage::Stage;

const SHORTEST_PERIOD: Duration = Duration::from_millis(20);
const LONGEST_PERIOD: Duration = Duration::from_millis(200);
/// Enough to spread the fixed cost, and few enough that nobody waits long behind them.
const GOOD_BATCH: u32 = 400;
/// A batch that takes no time is no reason to let SQL fall behind.
const MOST_REST_PER_WORK: u32 = 20;
const FIRST_POLL: Duration = Duration::from_millis(2);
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
        // Under a budget, every next check of a run waits for its spend to be settled.
        let period = if plane.config.load().budgets.is_empty() {
            period(records, gathered, started.elapsed())
        } else {
            SHORTEST_PERIOD
        };
        let mut signals = plane.backends.bus.subscribe();
        let wanted =
            async { while signals.recv().await.is_ok_and(|signal| !signal.recorder_wanted) {} };
        let _ = timeout_at(started + period, wanted).await;
    }
}

impl Plane {
    pub(crate) async fn hurry_recorder(&self) {
        self.signal(Signal { recorder_wanted: true, ..Signal::default() }).await;
    }

    /// Waits until SQL has each of these partitions up to its offset. The caller sets the deadline.
    pub(crate) async fn await_recorder(&self, ends: &[(u32, i64)]) -> Result<()> {
        let mut pause = FIRST_POLL;
        loop {
            let stored = self.backends.sql.read().await?.positions(Recorder::NAME).await?;
            let reached = |partition| stored.get(partition).map_or(0, |at| at.next_offset);
            if ends.iter().all(|(partition, end)| reached(partition) >= *end) {
                return Ok(());
            }
            tokio::join!(self.hurry_recorder(), sleep(pause));
            pause = (pause + pause / 2).min(LONGEST_PERIOD);
        }
    }

    /// So that whoever has just sent an event finds it in SQL.
    pub(crate) async fn let_recorder_catch_up(&self) {
        let caught_up = async {
            let ends = self.backends.log.ends(Topic::Events).await?;
            self.await_recorder(&(0..).zip(ends).collect::<Vec<_>>()).await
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
