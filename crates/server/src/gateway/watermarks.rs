//! How far a stage has got in each partition.

use fleetward_proto::Watermark;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

pub(super) struct Watermarks(Vec<watch::Sender<i64>>);

impl Watermarks {
    pub(super) fn new(partitions: u32) -> Self {
        Self((0..partitions).map(|_| watch::Sender::new(0)).collect())
    }

    pub(super) fn raise(&self, watermarks: &[Watermark]) {
        for Watermark { partition, next_offset } in watermarks {
            if let Some(known) = self.0.get(*partition as usize) {
                known.send_if_modified(|known| {
                    std::mem::replace(known, *next_offset.max(known)) < *next_offset
                });
            }
        }
    }

    /// Returns false if the deadline comes first.
    pub(super) async fn reach(&self, partition: u32, next_offset: i64, deadline: Instant) -> bool {
        let Some(known) = self.0.get(partition as usize) else { return false };
        *known.borrow() >= next_offset
            || timeout_at(deadline, known.subscribe().wait_for(|known| *known >= next_offset))
                .await
                .is_ok()
    }
}
