//! The SQL store. Each query is written once and runs on Postgres and SQLite alike.

mod activity;
mod adhoc;
mod audit;
mod beliefs;
mod bookmarks;
mod browse;
mod budgets;
mod cases;
mod control;
mod decisions;
mod definitions;
mod escalations;
mod events;
mod holds;
mod incidents;
mod judging;
mod ledger;
mod notifications;
mod outbox;
mod outline;
mod pool;
mod positions;
mod query;
mod replicas;
mod restrictions;
mod retention;
mod roster;
mod runs;
pub mod schema;
mod session;
mod sightings;
mod sign_ins;
mod spend;
mod tallies;
mod tokens;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Connection, PgConnection, SqlitePool};
use tokio::sync::Mutex;

pub use self::activity::{Activity, BUCKET, WHOLE_FLEET, start_of_last};
pub use self::bookmarks::Bookmark;
pub use self::browse::{DecisionFilter, Delivery};
pub use self::cases::Cases;
pub use self::control::{Control, Versions, era_of};
pub use self::notifications::Waiting;
pub use self::outbox::{Call, Outcome};
pub use self::outline::Stretch;
pub use self::positions::{Positions, Progress};
pub use self::query::page_size;
pub(crate) use self::query::{Param, params};
pub use self::roster::{Ranking, Roster};
pub use self::session::Session;
pub use self::sign_ins::SignIn;
pub use self::tokens::TokenHash;
use crate::keys::Keys;
use crate::{Error, Result};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Sql {
    engine: Engine,
    keys: Arc<Keys>,
    /// Those who want the control counter queue here, where they hold no connection.
    control_turn: Arc<Mutex<()>>,
    /// The highest control number that this process knows to have been committed.
    control_seen: Arc<AtomicI64>,
}

#[derive(Clone)]
enum Engine {
    Postgres(pool::Pool),
    /// SQLite has one writer at a time, and a pool of one is a fair queue for it.
    Sqlite {
        writer: SqlitePool,
        readers: SqlitePool,
    },
}

impl Sql {
    pub(crate) async fn postgres(options: PgConnectOptions, keys: Arc<Keys>) -> Result<Self> {
        // A connection of its own says why it failed, where a pool would only time out.
        let mut connection = PgConnection::connect_with(&options).await?;
        schema::bring_up_to_date(&mut connection).await?;
        let pool = pool::Pool::new(options, connection);
        Ok(Self {
            engine: Engine::Postgres(pool),
            keys,
            control_turn: Arc::default(),
            control_seen: Arc::default(),
        })
    }

    pub(crate) async fn sqlite(file: &Path, keys: Arc<Keys>) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(file)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .row_buffer_size(1024);
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .acquire_timeout(ACQUIRE_TIMEOUT)
                .test_before_acquire(false)
        };
        // Index pages are rewritten often, and a longer journal copies each back fewer times.
        let tuning = [
            ("cache_size", "-32768"),
            ("temp_store", "memory"),
            ("wal_autocheckpoint", "4000"),
            // What has expired or been erased must not stay behind in free pages.
            ("secure_delete", "on"),
            // For the whole process, so that a person's query cannot take all memory.
            ("hard_heap_limit", "536870912"),
        ];
        let tuned = tuning
            .into_iter()
            .fold(options.clone(), |options, (name, value)| options.pragma(name, value));
        let writer = pool(1).connect_with(tuned).await?;
        sqlx::migrate!("../../migrations/sqlite").run(&writer).await?;
        let readers = pool(4).connect_lazy_with(options.read_only(true));
        Ok(Self {
            engine: Engine::Sqlite { writer, readers },
            keys,
            control_turn: Arc::default(),
            control_seen: Arc::default(),
        })
    }

    /// What decisions are signed with.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    pub(crate) async fn close(&self) {
        match &self.engine {
            Engine::Postgres(pool) => pool.close().await,
            Engine::Sqlite { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
        }
    }

    pub async fn read(&self) -> Result<Session> {
        Ok(match &self.engine {
            Engine::Postgres(pool) => Session::Postgres(pool.acquire().await?),
            Engine::Sqlite { readers, .. } => Session::Sqlite(readers.acquire().await?),
        })
    }

    /// For writes that each stand alone.
    pub async fn autocommit(&self) -> Result<Session> {
        match &self.engine {
            Engine::Postgres(_) => self.read().await,
            Engine::Sqlite { writer, .. } => Ok(Session::Sqlite(writer.acquire().await?)),
        }
    }

    /// Nothing is stored until [`Session::commit`].
    pub async fn transaction(&self) -> Result<Session> {
        // A frozen process must not hold its locks for ever.
        const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'";
        Ok(match &self.engine {
            Engine::Postgres(pool) => Session::PostgresTransaction(pool.begin_with(BEGIN).await?),
            Engine::Sqlite { writer, .. } => {
                Session::SqliteTransaction(writer.begin_with("BEGIN IMMEDIATE").await?)
            }
        })
    }

    /// `None` until a replica has started with this database.
    pub(crate) async fn pinned_partitions(&self) -> Result<Option<u32>> {
        let query = "SELECT value FROM counters WHERE name = 'partitions'";
        let pinned = self.read().await?.number(query, params![]).await?;
        Ok(u32::try_from(pinned).ok().filter(|pinned| *pinned > 0))
    }

    /// Whether any replica reads on in the log during `a_while`.
    pub(crate) async fn sees_progress(&self, a_while: Duration) -> Result<bool> {
        let query = "SELECT CAST(coalesce(sum(next_offset), 0) AS BIGINT) FROM positions";
        let before = self.read().await?.number(query, params![]).await?;
        tokio::time::sleep(a_while).await;
        Ok(self.read().await?.number(query, params![]).await? > before)
    }

    /// A run tree must stay in its partition, so the number of partitions must never change.
    pub(crate) async fn pin_partitions(&self, partitions: u32) -> Result<()> {
        let query = "UPDATE counters SET value = CASE value WHEN 0 THEN $1 ELSE value END WHERE name = 'partitions' RETURNING value";
        match self.autocommit().await?.number(query, params![partitions]).await? {
            pinned if pinned == i64::from(partitions) => Ok(()),
            pinned => Err(Error::Setup(format!(
                "this database belongs to an events topic of {pinned} partitions, but the topic has {partitions}"
            ))),
        }
    }
}
