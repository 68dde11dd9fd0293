//! The LLM proxy's note of which run each answer went to. It holds no content.

use fleetward_proto::Timestamp;

use super::session::Row;
use super::{Session, params};
use crate::Result;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bookmark {
    /// A fingerprint of the answer. Runs that got the same answer share it.
    pub key: String,
    pub at: Timestamp,
    pub run: String,
    pub turn: String,
    /// The names of the tools that the answer calls, one a line.
    pub tools: String,
    /// A request has gone on from this answer.
    pub is_taken: bool,
}

impl Session {
    /// Each key, time and run may come once.
    pub async fn put_bookmarks(&mut self, bookmarks: &[&Bookmark]) -> Result<()> {
        let rows = bookmarks
            .iter()
            .map(|it| params![&it.key, it.at, &it.run, &it.turn, &it.tools, it.is_taken]);
        let replace = "ON CONFLICT (key, at, run) DO UPDATE SET taken = excluded.taken";
        self.insert("bookmarks (key, at, run, turn, tools, taken)", rows.collect(), replace)
            .await
            .map(drop)
    }

    /// The two newest, which is enough to tell whether there is a choice.
    pub async fn newest_bookmarks(&mut self, key: &str) -> Result<Vec<Bookmark>> {
        let query = "SELECT key, at, run, turn, tools, taken FROM bookmarks WHERE key = $1 ORDER BY at DESC LIMIT 2";
        self.rows(query, params![key]).await?.iter().map(bookmark).collect()
    }

    /// Takes the newest that is open.
    pub async fn take_open_bookmark(&mut self, key: &str) -> Result<Option<Bookmark>> {
        let open = "SELECT key, at, run, turn, tools, taken FROM bookmarks
                    WHERE key = $1 AND taken = FALSE ORDER BY at DESC LIMIT 1";
        let take = "UPDATE bookmarks SET taken = TRUE WHERE key = $1 AND at = $2 AND run = $3 AND taken = FALSE";
        // Another replica may take one between the two.
        while let Some(found) =
            self.rows(open, params![key]).await?.first().map(bookmark).transpose()?
        {
            if self.execute(take, params![key, found.at, &found.run]).await? > 0 {
                return Ok(Some(Bookmark { is_taken: true, ..found }));
            }
        }
        Ok(None)
    }

    /// Removes a bounded number, and says whether there were any.
    pub async fn forget_bookmarks(&mut self, before: Timestamp) -> Result<bool> {
        let query = "DELETE FROM bookmarks WHERE (key, at, run) IN
                         (SELECT key, at, run FROM bookmarks WHERE at < $1 LIMIT 1000)";
        Ok(self.execute(query, params![before]).await? > 0)
    }
}

fn bookmark(row: &Row) -> Result<Bookmark> {
    Ok(Bookmark {
        key: row.get(0)?,
        at: Timestamp::from_micros(row.get(1)?),
        run: row.get(2)?,
        turn: row.get(3)?,
        tools: row.get(4)?,
        is_taken: row.get(5)?,
    })
}
