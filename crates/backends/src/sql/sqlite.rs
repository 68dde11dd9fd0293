//! Connections to SQLite, and how they are tuned.

use std::path::Path;

use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};

use super::ACQUIRE_TIMEOUT;
use crate::Result;

const READERS: u32 = 4;

const TUNING: [(&str, &str); 5] = [
    // The system caches the file too, so this need only hold what one transaction changes.
    ("cache_size", "-8192"),
    ("temp_store", "memory"),
    // Index pages are rewritten often, and a longer journal copies each back fewer times.
    ("wal_autocheckpoint", "4000"),
    // What has expired or been erased must not stay behind in free pages.
    ("secure_delete", "on"),
    // For the whole process, so that a person's query cannot take all memory.
    ("hard_heap_limit", "536870912"),
];

/// The statement, and from then on commits that wait for the disk.
macro_rules! synced {
    ($statement:expr) => {
        concat!("PRAGMA synchronous = FULL; ", $statement)
    };
}

/// The statement, and from then on commits that do not.
macro_rules! unsynced {
    ($statement:expr) => {
        concat!("PRAGMA synchronous = NORMAL; ", $statement)
    };
}

pub(crate) use {synced, unsynced};

/// Returns the writer and the readers.
pub(super) async fn open(file: &Path) -> Result<(SqlitePool, SqlitePool)> {
    let options = SqliteConnectOptions::new()
        .filename(file)
        .journal_mode(SqliteJournalMode::Wal)
        .row_buffer_size(1024);
    let pool = |size| {
        SqlitePoolOptions::new()
            .max_connections(size)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
    };
    let tuned = TUNING.iter().fold(options.clone(), |all, (name, value)| all.pragma(*name, *value));
    let writer = pool(1).connect_with(tuned).await?;
    sqlx::migrate!("../../migrations/sqlite").run(&writer).await?;
    // Every commit empties a reader's cache.
    let reader = options.read_only(true).pragma("cache_size", "-512");
    Ok((writer, pool(READERS).connect_lazy_with(reader)))
}

#[cfg(test)]
mod tests {
    use crate::keys::KeySource;
    use crate::log::{Entry, Topic};
    use crate::sql::{Session, params};
    use crate::{Backends, Location};

    async fn syncs(mut session: Session) -> bool {
        session.number("PRAGMA synchronous", params![]).await.unwrap() == 2
    }

    #[tokio::test]
    async fn no_write_inherits_the_lack_of_a_sync() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Embedded(folder.path().into());
        let backends =
            Backends::open(&location, &KeySource::Folder(folder.path().into())).await.unwrap();
        let sql = &backends.sql;
        // The second round runs statements that have been prepared before.
        for _ in 0..2 {
            for topic in Topic::ALL {
                assert!(!syncs(sql.unsynced_autocommit().await.unwrap()).await);
                let entry = Entry { partition: 0, key: String::new(), payload: vec![1] };
                backends.log.append(topic, vec![entry]).await.unwrap();
                assert_eq!(syncs(sql.writer().await.unwrap()).await, topic != Topic::Findings);
            }
            assert!(!syncs(sql.unsynced_transaction().await.unwrap()).await);
            assert!(syncs(sql.autocommit().await.unwrap()).await);
            assert!(!syncs(sql.unsynced_transaction().await.unwrap()).await);
            assert!(syncs(sql.transaction().await.unwrap()).await);
        }
    }
}
