//! What each tool was first seen to be.

use std::collections::BTreeMap;

use super::{Session, params};
use crate::Result;

impl Session {
    /// What was first seen of each of these ids, for those that are known.
    pub async fn first_seen(&mut self, ids: &[&str]) -> Result<BTreeMap<String, String>> {
        let rows = self.by_keys("SELECT id, first_seen FROM tool_definitions", "id", ids).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    /// The first writer of an id wins. They go in order, so that two writers cannot deadlock.
    pub async fn note_first_seen(&mut self, seen: &BTreeMap<&str, &str>) -> Result<()> {
        let rows = seen.iter().map(|(id, what)| params![*id, *what]).collect();
        let inserted = self.insert_new("tool_definitions (id, first_seen)", rows);
        inserted.await.map(drop)
    }
}
