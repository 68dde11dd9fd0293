//! The detector worker: runs the core's detectors over its partitions of the log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::log::{self, Stored, Topic};
use fleetward_backends::state::{Changes, Claim, Fence, State};
use fleetward_backends::{Error, Result};
use fleetward_core::Config;
use fleetward_core::detect::Windows;
use fleetward_core::judge::Question;
use fleetward_proto::record::Entry;
use fleetward_proto::{Notice, Position, Progress, Record, Timestamp};
use prost::Message;
use tokio::time::Instant;

use crate::append::is_awaited;
use crate::gate::Gate;
use crate::judges::Judges;
use crate::plane::Plane;
use crate::recorder::Recorder;
use crate::stage::{self, Stage};
use crate::telemetry::{Reading, Traces};

/// Work since the last checkpoint is simply done again after a crash, with the same findings. So
/// a busy run's window is written once a second, not once a batch.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);
/// This bounds how long one checkpoint can block the state store.
const CHECKPOINT_RECORDS: i64 = 20_000;
const RELEASE_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct Detector {
    plane: Arc<Plane>,
    judges: Arc<Judges>,
    partitions: BTreeMap<u32, Partition>,
}

struct Partition {
    /// `None` while the state store has not been reached since this partition was taken.
    fence: Option<Fence>,
    windows: Windows,
    /// The time of the log, by which runs go idle. The clock would expire a backlog.
    latest: Timestamp,
    next_offset: i64,
    /// What the gate has not been told yet, and whether it is in a hurry.
    notices: Vec<Notice>,
    urgent: bool,
    published_offset: i64,
    /// Changes that the state store has not taken yet.
    unsaved: Changes,
    checkpoint: (i64, Instant),
    released_at: Instant,
}

impl Detector {
    pub(crate) fn new(plane: Arc<Plane>, judges: Arc<Judges>) -> Self {
        Self { plane, judges, partitions: BTreeMap::new() }
    }

    /// With no stored windows: far enough back to rebuild those of live runs, and never past
    /// anything that the gate has not seen.
    async fn rebuild_offset(&self, partition: u32) -> Result<i64> {
        let idle = self.plane.config.load().limits.idle_run.0;
        let recent = self
            .plane
            .backends
            .log
            .offset_at(Topic::Events, partition, Timestamp::now() - idle)
            .await?;
        Ok(recent.min(stage::stored_progress(&self.plane, Gate::NAME, partition).await?.watermark))
    }

    async fn publish(&mut self, wanted: impl Fn(&Partition) -> bool) -> Result<()> {
        let mut entries = Vec::new();
        for (number, partition) in
            self.partitions.iter_mut().filter(|(_, partition)| wanted(partition))
        {
            entries.extend(partition.take_progress().into_iter().map(|progress| log::Entry {
                partition: *number,
                key: number.to_string(),
                payload: progress.encode_to_vec(),
            }));
        }
        self.plane.backends.log.append(Topic::Findings, entries).await.map(drop)
    }

    /// Only ever called once the findings so far are published.
    async fn checkpoint(&mut self) -> Result<()> {
        let (backends, config) = (&self.plane.backends, self.plane.config.load_full());
        for (number, partition) in
            self.partitions.iter_mut().filter(|(_, partition)| partition.checkpoint_is_due())
        {
            partition.windows.expire(partition.latest, &config);
            partition.unsaved.extend(partition.windows.take_changes());
            match partition.store(*number, &*backends.state).await {
                Ok(()) => partition.unsaved = Changes::new(),
                Err(fenced @ Error::Fenced(_)) => return Err(fenced),
                Err(error) => {
                    tracing::warn!(%error, "windows were not stored; detection goes on from memory")
                }
            }
            partition.checkpoint = (partition.next_offset, Instant::now());
            if partition.unsaved.is_empty() && partition.released_at.elapsed() >= RELEASE_EVERY {
                partition.released_at = Instant::now();
                tokio::spawn(release(Arc::clone(&self.plane), *number, partition.next_offset));
            }
        }
        Ok(())
    }
}

/// Lets the log drop what both of its readers are done with. A failure leaves it for next time.
async fn release(plane: Arc<Plane>, partition: u32, checkpointed: i64) -> Result<()> {
    let recorded = stage::stored_progress(&plane, Recorder::NAME, partition).await?.next_offset;
    plane.backends.log.release(Topic::Events, partition, recorded.min(checkpointed)).await
}

impl Stage for Detector {
    const NAME: &str = "detector";
    const TOPIC: Topic = Topic::Events;

    async fn take(&mut self, number: u32) -> Result<i64> {
        let (fence, stored_offset, stored) = match self.plane.backends.state.claim(number).await {
            Ok(Claim { fence, next_offset, windows }) => (Some(fence), next_offset, windows),
            Err(fenced @ Error::Fenced(_)) => return Err(fenced),
            Err(error) => {
                tracing::warn!(%error, "windows cannot be loaded, so they are rebuilt from the log");
                (None, None, Vec::new())
            }
        };
        let keys: Vec<_> = stored.iter().map(|(key, _)| key.clone()).collect();
        let restored = Windows::restore(stored)
            .inspect_err(|error| tracing::error!(%error, "windows are rebuilt from the log"));
        let (windows, next_offset, unsaved) = match (restored, stored_offset) {
            (Ok(windows), Some(next_offset)) => (windows, next_offset, Changes::new()),
            _ => (
                Windows::default(),
                self.rebuild_offset(number).await?,
                keys.into_iter().map(|key| (key, None)).collect(),
            ),
        };
        let partition = Partition {
            fence,
            windows,
            latest: Timestamp::default(),
            next_offset,
            notices: Vec::new(),
            urgent: false,
            published_offset: next_offset,
            unsaved,
            checkpoint: (next_offset, Instant::now()),
            released_at: Instant::now(),
        };
        self.partitions.insert(number, partition);
        Ok(next_offset)
    }

    fn forget(&mut self, partition: u32) {
        self.partitions.remove(&partition);
    }

    async fn process(&mut self, batch: Vec<Stored>) -> Result<()> {
        let config = self.plane.config.load_full();
        let at = Timestamp::now();
        for stored in &batch {
            if let Some(partition) = self.partitions.get_mut(&stored.partition) {
                let entry = stage::decode::<Self, Record>(&self.plane, stored)
                    .and_then(|record| record.entry);
                let position = Position { partition: stored.partition, offset: stored.offset };
                partition.read(
                    Reading { position, at },
                    entry,
                    &config,
                    &self.plane.traces,
                    &self.judges,
                );
            }
        }
        self.publish(|partition| partition.urgent).await?;
        self.checkpoint().await
    }

    async fn tick(&mut self) -> Result<()> {
        self.publish(|partition| partition.published_offset < partition.next_offset).await?;
        self.checkpoint().await
    }
}

impl Partition {
    fn read(
        &mut self,
        reading: Reading,
        entry: Option<Entry>,
        config: &Config,
        traces: &Traces,
        judges: &Judges,
    ) {
        let offset = reading.position.offset;
        self.next_offset = offset + 1;
        let Some(entry) = entry else { return };
        self.urgent |= is_awaited(&entry);
        let (findings, resumed) = match entry {
            Entry::Admitted(admitted) => {
                self.latest = self
                    .latest
                    .max(admitted.event.as_ref().and_then(|event| event.at).unwrap_or_default());
                let mut findings = self.windows.observe(&admitted, config);
                traces.detected(&admitted, reading, &mut findings);
                if let Some((event, place)) = admitted.event.as_ref().zip(self.windows.place()) {
                    judges.file(Question::raised(event, offset, place, &findings, config));
                }
                (findings, None)
            }
            Entry::Resumed(resumed) => {
                self.windows.resume(&resumed);
                (Vec::new(), Some(resumed))
            }
            Entry::Reported(mut finding) => {
                traces.relayed(&mut finding, reading);
                (vec![finding], None)
            }
        };
        if !findings.is_empty() || resumed.is_some() {
            self.notices.push(Notice { offset, findings, resumed });
            self.urgent = true;
        }
    }

    /// A record for each notice keeps every record small, however many runs fail at once.
    fn take_progress(&mut self) -> Vec<Progress> {
        self.urgent = false;
        self.published_offset = self.next_offset;
        let notices = self
            .notices
            .drain(..)
            .map(|notice| Progress { next_offset: notice.offset + 1, notice: Some(notice) });
        notices.chain([Progress { next_offset: self.next_offset, notice: None }]).collect()
    }

    async fn store(&mut self, number: u32, state: &dyn State) -> Result<()> {
        let fence = match &self.fence {
            Some(fence) => fence,
            None => {
                let claim = state.claim(number).await?;
                // Going on from the stored windows is quicker than finishing the rebuild.
                if claim.next_offset > Some(self.next_offset) {
                    return Err(Error::Fenced(number));
                }
                for (stale, _) in claim.windows {
                    self.unsaved.entry(stale).or_default();
                }
                self.fence.insert(claim.fence)
            }
        };
        state.checkpoint(fence, self.next_offset, &self.unsaved).await
    }

    fn checkpoint_is_due(&self) -> bool {
        let (offset, at) = self.checkpoint;
        let unsaved_records = self.next_offset - offset;
        self.published_offset == self.next_offset
            && (unsaved_records >= CHECKPOINT_RECORDS
                || (unsaved_records > 0 && at.elapsed() >= CHECKPOINT_EVERY))
    }
}
