//! How far a stage has got in each partition.

use fleetward_proto::Watermark;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

pub(crate) struct Watermarks(Vec<watch::Sender<i64>>);

impl Watermarks {
    pub(crate) fn new(partitions: u32) -> Self {
        Self((0..partitions).map(|_| watch::Sender::new(0)).collect())
    }

    pub(crate) fn raise(&self, watermarks: &[Watermark]) {
        for Watermark { partition, next_offset } in watermarks {
            if let Some(known) = self.0.get(*partition as usize) {
                known.send_if_modified(|known| {
                    std::mem::replace(known, *next_offset.max(known)) < *next_offset
                });
            }
        }
    }

    pub(crate) fn has_reached(&self, partition: u32, next_offset: i64) -> bool {
        self.0.get(partition as usize).is_some_and(|known| *known.borrow() >= next_offset)
    }

    /// Returns false if the deadline comes first.
    pub(crate) async fn reach(&self, partition: u32, next_offset: i64, deadline: Instant) -> bool {
        let Some(known) = self.0.get(partition as usize) else { return false };
        self.has_reached(partition, next_offset)
            || timeout_at(deadline, known.subscribe().wait_for(|known| *known >= next_offset))
                .await
                .is_ok()
    }
}
