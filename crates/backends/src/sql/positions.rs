//! How far each stage has read, stored with its effects.

use std::collections::BTreeMap;

use super::{Session, params};
use crate::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub next_offset: i64,
    /// For the gate, which reads `findings`: the offset in `events` that it has reached.
    pub watermark: i64,
}

/// By partition.
pub type Positions = BTreeMap<u32, Progress>;

impl Session {
    pub async fn positions(&mut self, stage: &str) -> Result<Positions> {
        let query = "SELECT log_partition, next_offset, watermark FROM positions WHERE stage = $1";
        let rows = self.rows(query, params![stage]).await?;
        rows.iter()
            .map(|row| {
                Ok((
                    row.count(0)? as u32,
                    Progress { next_offset: row.get(1)?, watermark: row.get(2)? },
                ))
            })
            .collect()
    }

    /// A position never goes back. Its row stays locked to the end of the transaction, so two
    /// workers that both think they own a partition take turns.
    pub async fn advance(&mut self, stage: &str, positions: &Positions) -> Result<()> {
        let rows = positions
            .iter()
            .map(|(partition, to)| params![stage, *partition, to.next_offset, to.watermark]);
        let forward = "ON CONFLICT (stage, log_partition) DO UPDATE
                       SET next_offset = excluded.next_offset, watermark = excluded.watermark
                       WHERE excluded.next_offset > positions.next_offset AND excluded.watermark >= positions.watermark";
        self.insert(
            "positions (stage, log_partition, next_offset, watermark)",
            rows.collect(),
            forward,
        )
        .await
        .map(drop)
    }
}
