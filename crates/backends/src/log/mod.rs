//! A partitioned, durable log.

mod kafka;
mod kafka_group;
mod segments;
mod sqlite;

use std::collections::BTreeSet;

use async_trait::async_trait;
use bytes::Bytes;
use fleetward_proto::Timestamp;
use tokio::sync::watch;

pub(crate) use self::kafka::KafkaLog;
pub(crate) use self::sqlite::SqliteLog;
use crate::Result;

/// A reader stops filling a batch at this many records or bytes.
const BATCH_RECORDS: usize = 2000;
const BATCH_BYTES: usize = 4 << 20;

/// `proto/fleetward/v1/log.proto` has the records of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Events,
    /// Has the same partitions as `Events`.
    Findings,
    Ingest,
    /// Written to its first partition.
    DeadLetters,
}

impl Topic {
    pub const ALL: [Self; 4] = [Self::Events, Self::Findings, Self::Ingest, Self::DeadLetters];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Events => "events",
            Self::Findings => "findings",
            Self::Ingest => "ingest",
            Self::DeadLetters => "dead-letters",
        }
    }
}

/// A record to append.
#[derive(Debug)]
pub struct Entry {
    pub partition: u32,
    pub key: String,
    pub payload: Vec<u8>,
}

/// A record as it is read.
#[derive(Debug)]
pub struct Stored {
    pub partition: u32,
    pub offset: i64,
    pub payload: Bytes,
}

#[async_trait]
pub trait Log: Send + Sync {
    /// Of `Events` and `Findings`. Fixed for good.
    fn partitions(&self) -> u32;

    fn partition_of(&self, root_run: &str) -> u32 {
        (xxhash_rust::xxh3::xxh3_64(root_run.as_bytes()) % u64::from(self.partitions())) as u32
    }

    /// Returns each entry's offset once all are durable. After an error, any of them may have
    /// been stored all the same.
    async fn append(&self, topic: Topic, entries: Vec<Entry>) -> Result<Vec<i64>>;

    /// The offset that each partition's next record will get.
    async fn ends(&self, topic: Topic) -> Result<Vec<i64>>;

    /// The offset of the first record appended at or after `time`, or else the end.
    async fn offset_at(&self, topic: Topic, partition: u32, time: Timestamp) -> Result<i64>;

    /// Reads partitions from these offsets, or from the oldest record kept if that is later.
    async fn read(&self, topic: Topic, from: &[(u32, i64)]) -> Result<Box<dyn Reader>>;

    /// Takes a share of the topic's partitions, until the member is dropped.
    fn join(&self, topic: Topic, group: &str) -> Result<Box<dyn Member>>;

    /// Says that nobody needs the records before `offset`. A log with its own retention ignores it.
    async fn release(&self, topic: Topic, partition: u32, offset: i64) -> Result<()>;

    /// Releases as much before `offset` as no detector will read again, and returns how far that
    /// is. A log with its own retention has nothing to wait for.
    async fn purge(&self, _topic: Topic, _partition: u32, offset: i64) -> Result<i64> {
        Ok(offset)
    }
}

#[async_trait]
pub trait Reader: Send {
    /// Waits for at least one record. Nothing is lost if the wait is cancelled.
    async fn next(&mut self) -> Result<Vec<Stored>>;
}

#[async_trait]
pub trait Member: Send + Sync {
    /// The partitions that are this member's. A stalled member may learn late that it has lost
    /// one, so whatever it writes must be fenced or idempotent.
    fn share(&self) -> watch::Receiver<BTreeSet<u32>>;

    /// Shows progress to tools that watch consumer lag. It is never read back.
    fn report(&self, next_offsets: &[(u32, i64)]);

    /// Hands the share to the other members, who would otherwise wait to find this one dead.
    async fn leave(self: Box<Self>);
}
