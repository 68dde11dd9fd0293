//! Keeping the LLM proxy's bookmarks. Those that wait together are stored in one commit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::sql::Bookmark;
use fleetward_proto::Timestamp;
use quick_cache::sync::Cache;
use tokio::sync::oneshot;

use super::Gateway;
use super::queue::Queue;
use crate::api::Outcome;
use crate::plane::within;

const BATCH: usize = 512;
const CACHED: usize = 50_000;
const SQL_DEADLINE: Duration = Duration::from_secs(4);
/// A conversation that is silent for longer becomes a new run.
const KEPT: Duration = Duration::from_hours(24 * 30);
const SWEEP_EVERY: Duration = Duration::from_mins(1);

/// Dropping the sender says that they are dealt with.
type Job = (Vec<Bookmark>, oneshot::Sender<()>);

pub(super) struct Bookmarks {
    queue: Queue<Job>,
    /// By key, for when the SQL store is down or was.
    latest: Cache<String, Bookmark>,
}

impl Default for Bookmarks {
    fn default() -> Self {
        Self { queue: Queue::default(), latest: Cache::new(CACHED) }
    }
}

impl Gateway {
    /// Returns once every replica can find them, or the store has failed.
    pub async fn put_bookmarks(&self, bookmarks: Vec<Bookmark>) {
        if bookmarks.is_empty() {
            return;
        }
        for open in bookmarks.iter().filter(|it| !it.is_taken) {
            self.bookmarks.latest.insert(open.key.clone(), open.clone());
        }
        let (done, stored) = oneshot::channel();
        if self.bookmarks.queue.jobs.send((bookmarks, done)).await.is_ok() {
            let _ = stored.await;
        }
    }

    /// The bookmark under the first of these keys that has one. If several runs got the same
    /// answer, each request takes another of them.
    pub async fn take_bookmark(&self, keys: &[String]) -> Outcome<Option<Bookmark>> {
        let cached = || keys.iter().find_map(|key| self.bookmarks.latest.get(key));
        match within(SQL_DEADLINE, "the SQL store", self.stored_bookmark(keys)).await {
            Ok(stored) => Ok(stored.or_else(cached)),
            Err(error) => cached().map(Some).ok_or_else(|| error.into()),
        }
    }

    async fn stored_bookmark(&self, keys: &[String]) -> Result<Option<Bookmark>> {
        let sql = &self.plane.backends.sql;
        for key in keys {
            let newest = sql.read().await?.newest_bookmarks(key).await?;
            match &newest[..] {
                [] => {}
                [only] => return Ok(Some(only.clone())),
                [last, ..] => {
                    let open = sql.autocommit().await?.take_open_bookmark(key).await?;
                    return Ok(open.or_else(|| Some(last.clone())));
                }
            }
        }
        Ok(None)
    }

    /// Serves the queue, and forgets old bookmarks, until the plane stops.
    pub(crate) async fn keep_bookmarks(self: Arc<Self>) {
        let sql = &self.plane.backends.sql;
        let finished = &self.plane.shutdown.finished;
        let store =
            self.bookmarks.queue.serve(finished, BATCH, |batch| self.store_bookmarks(batch));
        let sweep = async || {
            while sql.autocommit().await?.forget_bookmarks(Timestamp::now() - KEPT).await? {}
            Ok(())
        };
        tokio::join!(store, self.plane.every(SWEEP_EVERY, "forgetting old bookmarks", sweep));
    }

    async fn store_bookmarks(&self, batch: Vec<Job>) {
        // In key order, so that two replicas cannot deadlock.
        let mut sorted = BTreeMap::new();
        for bookmark in batch.iter().flat_map(|(bookmarks, _)| bookmarks) {
            sorted.insert((&bookmark.key, bookmark.at, &bookmark.run), bookmark);
        }
        let (sql, sorted) = (&self.plane.backends.sql, Vec::from_iter(sorted.into_values()));
        let store = async { sql.unsynced_autocommit().await?.put_bookmarks(&sorted).await };
        if let Err(error) = within(SQL_DEADLINE, "the SQL store", store).await {
            tracing::warn!(%error, "only this replica will know these conversations");
        }
    }
}
