//! Keeps a log that is slow or down from holding up callers, and from filling memory.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fleetward_backends::log::{Entry, Log, Topic};
use fleetward_backends::{Error, Result};
use fleetward_core::Refusal;
use fleetward_proto::Code;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::plane::Plane;

/// A failure that takes this long is an outage. A quick one costs the next caller nothing.
const SLOW_FAILURE: Duration = Duration::from_secs(2);
const TRY_EVERY: Duration = Duration::from_millis(100);
/// Past this many bytes on their way to the log, emitters wait, and checks still find room.
const MOST_IN_FLIGHT: usize = 64 << 20;
/// Kafka's client also limits the number of records, to 100,000.
const LEAST_RECORD_BYTES: usize = 1 << 10;

#[derive(Default)]
pub(crate) struct Intake {
    in_flight: AtomicUsize,
    /// Partitions that took no records when they were last tried.
    down: Mutex<BTreeSet<u32>>,
}

struct InFlight<'a>(&'a AtomicUsize, usize);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl Intake {
    /// The refusal makes SDKs keep their events, and back off.
    pub(crate) fn has_room(&self) -> Result<(), Refusal> {
        if self.in_flight.load(Ordering::Relaxed) < MOST_IN_FLIGHT {
            return Ok(());
        }
        Err(Refusal::new(Code::RateLimited, "events come faster than the log takes them"))
    }

    pub(crate) fn is_down(&self, partition: u32) -> bool {
        self.down.lock().contains(&partition)
    }

    /// Only the first callers of an outage wait to learn of it.
    pub(crate) async fn append(&self, log: &dyn Log, entries: Vec<Entry>) -> Result<Vec<i64>> {
        let partitions: BTreeSet<_> = entries.iter().map(|entry| entry.partition).collect();
        if !self.down.lock().is_disjoint(&partitions) {
            return Err(Error::Timeout("the log"));
        }
        let _counted = self.count(&entries);
        let started = Instant::now();
        log.append(Topic::Events, entries).await.inspect_err(|error| {
            if started.elapsed() >= SLOW_FAILURE {
                let mut down = self.down.lock();
                for partition in partitions.into_iter().filter(|it| down.insert(*it)) {
                    tracing::warn!(%error, partition, "calls no longer wait for the log");
                }
            }
        })
    }

    fn count(&self, entries: &[Entry]) -> InFlight<'_> {
        let bytes = entries.iter().map(|entry| entry.payload.len().max(LEAST_RECORD_BYTES)).sum();
        self.in_flight.fetch_add(bytes, Ordering::Relaxed);
        InFlight(&self.in_flight, bytes)
    }

    /// Appends an empty record, which readers pass over, to each partition that is down.
    async fn try_again(&self, log: &dyn Log) -> Result<()> {
        let down = self.down.lock().clone();
        let trials = down.into_iter().map(|partition| async move {
            let empty = Entry { partition, key: partition.to_string(), payload: Vec::new() };
            log.append(Topic::Events, vec![empty]).await?;
            self.down.lock().remove(&partition);
            Ok(())
        });
        join_all(trials).await.into_iter().collect()
    }
}

impl Plane {
    pub(crate) async fn mind_intake(&self) {
        let log = &*self.backends.log;
        self.every(TRY_EVERY, "appending to the log", || self.intake.try_again(log)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emitters_are_turned_away_while_too_much_is_on_its_way() {
        let intake = Intake::default();
        let entry = |bytes| Entry { partition: 0, key: String::new(), payload: vec![0; bytes] };
        let tiny: Vec<_> = (0..MOST_IN_FLIGHT / LEAST_RECORD_BYTES).map(|_| entry(1)).collect();
        for entries in [vec![entry(MOST_IN_FLIGHT)], tiny] {
            let counted = intake.count(&entries);
            assert_eq!(intake.has_room().map_err(|it| it.code), Err(Code::RateLimited));
            drop(counted);
            assert!(intake.has_room().is_ok());
        }
    }
}
