//! What each tool was first seen to be.

use std::collections::BTreeMap;

use super::query::Select;
use super::{Session, params};
use crate::Result;

impl Session {
    /// What was first seen of each of these ids, for those that are known.
    pub async fn first_seen(&mut self, ids: &[&str]) -> Result<BTreeMap<String, String>> {
        let mut known = BTreeMap::new();
        // Both dialects limit the values in one statement.
        for ids in ids.chunks(1000) {
            let select = Select::new("SELECT id, first_seen FROM tool_definitions");
            for row in self.select(select.and_in("id", ids.iter().copied())).await? {
                known.insert(row.get(0)?, row.get(1)?);
            }
        }
        Ok(known)
    }

    /// The first writer of an id wins. They go in order, so that two writers cannot deadlock.
    pub async fn note_first_seen(&mut self, seen: &BTreeMap<&str, &str>) -> Result<()> {
        let rows = seen.iter().map(|(id, what)| params![*id, *what]).collect();
        let inserted =
            self.insert("tool_definitions (id, first_seen)", rows, "ON CONFLICT DO NOTHING");
        inserted.await.map(drop)
    }
}
