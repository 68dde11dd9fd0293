//! Fast state that can be rebuilt: detectors' windows, runs' last positions, provisional kills.

mod local;
mod redis;

use std::collections::HashMap;

use async_trait::async_trait;
use fleetward_proto::Restriction;

pub(crate) use self::local::{CHECKPOINT, LocalState};
pub(crate) use self::redis::RedisState;
use crate::Result;

/// Changed windows by key. `None` removes one.
pub type Changes = HashMap<Vec<u8>, Option<Vec<u8>>>;

/// A partition's stored windows, and the sole right to change them.
#[derive(Debug)]
pub struct Claim {
    pub fence: Fence,
    /// Where the windows stand in the log. `None` if nothing is stored.
    pub next_offset: Option<i64>,
    pub windows: Vec<(Vec<u8>, Vec<u8>)>,
}

#[derive(Clone, Debug)]
pub struct Fence {
    partition: u32,
    /// Random and not a count, so that a store that lost everything never gives it out again.
    token: String,
}

impl Fence {
    fn new(partition: u32) -> Self {
        Self { partition, token: uuid::Uuid::new_v4().simple().to_string() }
    }
}

/// Where a run's last position is kept. Runs share slots, which bounds the space and needs no
/// expiry; at worst a check waits a moment for a stranger's event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub partition: u32,
    index: u32,
}

impl Slot {
    pub fn new(partition: u32, run: &str) -> Self {
        Self { partition, index: (xxhash_rust::xxh3::xxh3_64(run.as_bytes()) >> 48) as u32 }
    }

    /// Holds the control number of the latest order from a person. Each partition has a copy, so
    /// that a check learns of an order in the round trip that it makes anyway.
    pub fn orders(partition: u32) -> Self {
        Self { partition, index: u32::MAX }
    }
}

/// Each is 0 if it was never marked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// The offset after the last record marked in the slot.
    pub next_offset: i64,
    /// What [`Slot::orders`] of the same partition holds.
    pub orders: i64,
}

#[async_trait]
pub trait State: Send + Sync {
    /// Takes a partition over. Every earlier fence on it stops working.
    async fn claim(&self, partition: u32) -> Result<Claim>;

    /// Stores the changes and their offset in one step, or fails with [`Error::Fenced`](crate::Error::Fenced).
    async fn checkpoint(&self, fence: &Fence, next_offset: i64, changes: &Changes) -> Result<()>;

    /// Raises each slot to its offset. A slot never goes back.
    async fn mark(&self, next_offsets: &HashMap<Slot, i64>) -> Result<()>;

    async fn marked(&self, slot: Slot) -> Result<Marks>;

    /// Keeps a person's order that the SQL store could not take. Fails if it would not outlive
    /// this process.
    async fn add_provisional(&self, order: &Restriction) -> Result<()>;

    async fn provisional(&self) -> Result<Vec<Restriction>>;

    async fn remove_provisional(&self, id: &str) -> Result<()>;
}
