//! The loop that every reader of the log runs in.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fleetward_backends::log::{Member, Reader, Stored, Topic};
use fleetward_backends::sql::{Positions, Progress};
use fleetward_backends::{Error, Result};
use fleetward_proto::Watermark;
use tokio::time::{Instant, MissedTickBehavior};

use crate::plane::Plane;

const TICK: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const REPORT_EVERY: Duration = Duration::from_secs(2);

/// A stage stores its position with its effects. After any error it forgets everything and is
/// given its partitions anew, so recovery from a fault is the same code as a start.
pub(crate) trait Stage {
    const NAME: &str;
    const TOPIC: Topic;

    /// Loads what is stored of a partition, and says at which offset to go on.
    async fn take(&mut self, partition: u32) -> Result<i64>;

    fn forget(&mut self, _partition: u32) {}

    async fn process(&mut self, batch: Vec<Stored>) -> Result<()>;

    /// Called after each batch, with when that began. Waiting makes the next larger and so cheaper.
    async fn rest(&mut self, _started: Instant, _records: usize) {}

    /// Called four times a second.
    async fn tick(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Returns when the plane stops, or with an error that trying again cannot mend.
pub(crate) async fn run<S: Stage>(plane: &Plane, mut stage: S) -> Result<()> {
    let member = plane.backends.log.join(S::TOPIC, S::NAME)?;
    let mut next_offsets = BTreeMap::new();
    let mut stall = Stall { plane, is_stalled: false };
    let work = async {
        loop {
            match follow(plane, &mut stage, &*member, &mut next_offsets, &mut stall).await {
                Ok(()) => continue,
                Err(fatal @ Error::Setup(_)) => return Err(fatal),
                Err(error) => {
                    tracing::warn!(%error, "the {} goes back to its stored position", S::NAME)
                }
            }
            stall.set(true);
            plane.metrics.stage_failures.add(S::NAME, 1);
            std::mem::take(&mut next_offsets)
                .into_keys()
                .for_each(|partition| stage.forget(partition));
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    };
    let outcome = plane.shutdown.finished.run_until_cancelled(work).await;
    member.leave().await;
    outcome.unwrap_or(Ok(()))
}

/// One stage's part in [`Plane::stalled`].
struct Stall<'a> {
    plane: &'a Plane,
    is_stalled: bool,
}

impl Stall<'_> {
    fn set(&mut self, is_stalled: bool) {
        match (std::mem::replace(&mut self.is_stalled, is_stalled), is_stalled) {
            (false, true) => self.plane.stalled.fetch_add(1, Ordering::Relaxed),
            (true, false) => self.plane.stalled.fetch_sub(1, Ordering::Relaxed),
            _ => return,
        };
    }
}

/// Works on the member's share of the partitions until that share changes.
async fn follow<S: Stage>(
    plane: &Plane,
    stage: &mut S,
    member: &dyn Member,
    next_offsets: &mut BTreeMap<u32, i64>,
    stall: &mut Stall<'_>,
) -> Result<()> {
    let mut share = member.share();
    let partitions = share.borrow_and_update().clone();
    next_offsets
        .extract_if(.., |partition, _| !partitions.contains(partition))
        .for_each(|(lost, _)| stage.forget(lost));
    if partitions.is_empty() {
        stall.set(false);
        return share.changed().await.map_err(|_| Error::Closed);
    }
    for partition in partitions {
        if let std::collections::btree_map::Entry::Vacant(gained) = next_offsets.entry(partition) {
            gained.insert(stage.take(partition).await?);
        }
    }
    let mut reader = open_reader::<S>(plane, next_offsets).await?;
    tracing::info!(partitions = ?next_offsets.keys(), "the {} is reading", S::NAME);

    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut reported = Instant::now();
    loop {
        tokio::select! {
            biased;
            changed = share.changed() => return changed.map_err(|_| Error::Closed),
            _ = ticks.tick() => {
                stage.tick().await?;
                if reported.elapsed() >= REPORT_EVERY {
                    member.report(&pairs(next_offsets));
                    reported = Instant::now();
                    stall.set(false);
                }
            }
            batch = reader.next() => {
                let (batch, started) = (batch?, Instant::now());
                plane.metrics.processed.add(S::NAME, batch.len());
                advance::<S>(plane, next_offsets, &batch);
                let records = batch.len();
                stage.process(batch).await?;
                stage.rest(started, records).await;
            }
        }
    }
}

/// Moves past `batch`, and says so if the log's retention has taken records that were never read.
fn advance<S: Stage>(plane: &Plane, next_offsets: &mut BTreeMap<u32, i64>, batch: &[Stored]) {
    for Stored { partition, offset, .. } in batch {
        let expected = next_offsets.insert(*partition, offset + 1).unwrap_or_default();
        // Other producers' transactions leave gaps in `ingest`.
        if S::TOPIC != Topic::Ingest && *offset > expected {
            let lost = offset - expected;
            tracing::error!(
                partition,
                lost,
                "the log dropped records before the {} read them",
                S::NAME
            );
            plane.metrics.skipped.add(S::NAME, lost as usize);
        }
    }
}

async fn open_reader<S: Stage>(
    plane: &Plane,
    next_offsets: &BTreeMap<u32, i64>,
) -> Result<Box<dyn Reader>> {
    let log = &plane.backends.log;
    let ends = log.ends(S::TOPIC).await?;
    for (partition, next_offset) in next_offsets {
        // Going on would pass over every new record until the log had grown back to this length.
        if let Some(end) = ends.get(*partition as usize).filter(|end| *end < next_offset) {
            return Err(Error::Setup(format!(
                "the {} is at offset {next_offset} of partition {partition} of `{}`, which ends at {end}: \
                 the topic was replaced or cut short",
                S::NAME,
                S::TOPIC.name()
            )));
        }
    }
    log.read(S::TOPIC, &pairs(next_offsets)).await
}

fn pairs(next_offsets: &BTreeMap<u32, i64>) -> Vec<(u32, i64)> {
    next_offsets.iter().map(|(partition, offset)| (*partition, *offset)).collect()
}

/// Where a stage stands in one partition, as SQL has it.
pub(crate) async fn stored_progress(
    plane: &Plane,
    stage: &str,
    partition: u32,
) -> Result<Progress> {
    Ok(plane
        .backends
        .sql
        .read()
        .await?
        .positions(stage)
        .await?
        .remove(&partition)
        .unwrap_or_default())
}

/// After a failover or a restore, the store may lack what it once committed. Going on from there
/// would leave that out for good, though the log still has it.
pub(crate) fn ensure_nothing_was_lost(committed: &Positions, stored: &Positions) -> Result<()> {
    let lost = committed.iter().find(|(partition, committed)| {
        stored.get(partition).map_or(0, |it| it.next_offset) < committed.next_offset
    });
    lost.map_or(Ok(()), |(partition, _)| Err(Error::Fenced(*partition)))
}

/// Where a stage stands once it has processed `batch`.
pub(crate) fn positions_after(batch: &[Stored]) -> Positions {
    batch
        .iter()
        .map(|record| (record.partition, Progress { next_offset: record.offset + 1, watermark: 0 }))
        .collect()
}

pub(crate) fn watermarks(positions: &Positions, offset: fn(&Progress) -> i64) -> Vec<Watermark> {
    positions
        .iter()
        .map(|(&partition, at)| Watermark { partition, next_offset: offset(at) })
        .collect()
}

/// The records between `positions` and the log's `ends`.
pub(crate) fn lag(ends: &[i64], positions: &Positions, offset: fn(&Progress) -> i64) -> u64 {
    (0..)
        .zip(ends)
        .map(|(partition, end)| {
            (end - positions.get(&partition).map_or(0, offset)).max(0).unsigned_abs()
        })
        .sum()
}

/// A record that cannot be read is counted and passed over, so that it never blocks its partition.
pub(crate) fn decode<S: Stage, M: prost::Message + Default>(
    plane: &Plane,
    record: &Stored,
) -> Option<M> {
    let decoded = M::decode(record.payload.as_ref()).inspect_err(|error| {
        tracing::error!(%error, record.partition, record.offset, "the {} passes over an unreadable record", S::NAME);
        plane.metrics.skipped.add(S::NAME, 1);
    });
    decoded.ok()
}
