//! The embedded state store: memory, with the windows checkpointed to SQLite.

use std::collections::HashMap;

use async_trait::async_trait;
use fleetward_proto::Restriction;
use parking_lot::Mutex;

use super::{Changes, Claim, Fence, Marks, Slot, State};
use crate::sql::{Sql, params};
use crate::{Error, Result};

/// The checkpoint's row among the stages' positions.
pub(crate) const CHECKPOINT: &str = "windows";

pub(crate) struct LocalState {
    sql: Sql,
    owner: tokio::sync::Mutex<String>,
    marks: Mutex<HashMap<Slot, i64>>,
}

impl LocalState {
    pub(crate) fn new(sql: Sql) -> Self {
        Self { sql, owner: tokio::sync::Mutex::default(), marks: Mutex::default() }
    }
}

#[async_trait]
impl State for LocalState {
    async fn claim(&self, partition: u32) -> Result<Claim> {
        let fence = Fence::new(partition);
        let mut owner = self.owner.lock().await;
        owner.clone_from(&fence.token);
        let mut session = self.sql.read().await?;
        let next_offset = session
            .positions(CHECKPOINT)
            .await?
            .get(&partition)
            .map(|progress| progress.next_offset);
        let rows = session.rows("SELECT key, state FROM windows", params![]).await?;
        let windows =
            rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect::<Result<_>>()?;
        Ok(Claim { fence, next_offset, windows })
    }

    async fn checkpoint(&self, fence: &Fence, next_offset: i64, changes: &Changes) -> Result<()> {
        let owner = self.owner.lock().await;
        if *owner != fence.token {
            return Err(Error::Fenced(fence.partition));
        }
        let mut session = self.sql.unsynced_transaction().await?;
        let kept = changes
            .iter()
            .filter_map(|(key, state)| Some(params![key.as_slice(), state.as_deref()?]));
        let replace = "ON CONFLICT (key) DO UPDATE SET state = excluded.state";
        session.insert("windows (key, state)", kept.collect(), replace).await?;
        for (key, _) in changes.iter().filter(|(_, state)| state.is_none()) {
            session.execute("DELETE FROM windows WHERE key = $1", params![key.as_slice()]).await?;
        }
        // Unlike a stage's position this may go back, as it does when the windows are rebuilt.
        let query =
            "INSERT OR REPLACE INTO positions (stage, log_partition, next_offset, watermark)
                     VALUES ($1, $2, $3, 0)";
        session.execute(query, params![CHECKPOINT, fence.partition, next_offset]).await?;
        session.commit().await
    }

    async fn mark(&self, next_offsets: &HashMap<Slot, i64>) -> Result<()> {
        let mut marks = self.marks.lock();
        for (slot, offset) in next_offsets {
            let mark = marks.entry(*slot).or_default();
            *mark = (*mark).max(*offset);
        }
        Ok(())
    }

    async fn marked(&self, slot: Slot) -> Result<Marks> {
        let marks = self.marks.lock();
        let [next_offset, orders] = [slot, Slot::orders(slot.partition)]
            .map(|slot| marks.get(&slot).copied().unwrap_or_default());
        Ok(Marks { next_offset, orders })
    }

    async fn add_provisional(&self, _order: &Restriction) -> Result<()> {
        Err(Error::Setup("an embedded plane has no second store".into()))
    }

    async fn provisional(&self) -> Result<Vec<Restriction>> {
        Ok(Vec::new())
    }

    async fn remove_provisional(&self, _id: &str) -> Result<()> {
        Ok(())
    }
}
