//! The SQL store. Each query is written once and runs on Postgres and SQLite alike.

mod activity;
mod adhoc;
mod audit;
mod beliefs;
mod bookmarks;
mod browse;
mod budgets;
mod bulk;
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
mod run_memories;
mod runs;
pub mod schema;
mod session;
mod sightings;
mod sign_ins;
mod spend;
mod sqlite;
mod tallies;
mod tokens;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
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
pub(crate) use self::sqlite::{synced, unsynced};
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
        let (writer, readers) = sqlite::open(file).await?;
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

    // Getting a connection takes kilobytes of state. Unboxed, that would be a part of every check.
    pub async fn read(&self) -> Result<Session> {
        Ok(match &self.engine {
            Engine::Postgres(pool) => Session::Postgres(Box::pin(pool.acquire()).await?),
            Engine::Sqlite { readers, .. } => Session::Sqlite(Box::pin(readers.acquire()).await?),
        })
    }

    /// For writes that each stand alone.
    pub async fn autocommit(&self) -> Result<Session> {
        self.writer_after(synced!("")).await
    }

    /// As [`Self::autocommit`], with the durability of [`Self::unsynced_transaction`].
    pub async fn unsynced_autocommit(&self) -> Result<Session> {
        self.writer_after(unsynced!("")).await
    }

    async fn writer_after(&self, on_sqlite: &'static str) -> Result<Session> {
        let mut session = self.writer().await?;
        if let Engine::Sqlite { .. } = self.engine {
            session.execute(on_sqlite, params![]).await?;
        }
        Ok(session)
    }

    /// On SQLite, whoever writes with it must first say whether to sync.
    pub(crate) async fn writer(&self) -> Result<Session> {
        match &self.engine {
            Engine::Postgres(_) => self.read().await,
            Engine::Sqlite { writer, .. } => Ok(Session::Sqlite(Box::pin(writer.acquire()).await?)),
        }
    }

    /// Nothing is stored until [`Session::commit`].
    pub async fn transaction(&self) -> Result<Session> {
        self.begin(synced!("BEGIN IMMEDIATE")).await
    }

    /// SQLite has one journal, so its next ordinary commit syncs this too. Until then a power cut can
    /// undo it, and nothing else. It is for what the log can redo, or what no promise rests on yet.
    pub async fn unsynced_transaction(&self) -> Result<Session> {
        self.begin(unsynced!("BEGIN IMMEDIATE")).await
    }

    async fn begin(&self, on_sqlite: &'static str) -> Result<Session> {
        // A frozen process must not hold its locks for ever.
        const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'";
        Ok(match &self.engine {
            Engine::Postgres(pool) => {
                Session::PostgresTransaction(Box::pin(pool.begin_with(BEGIN)).await?)
            }
            Engine::Sqlite { writer, .. } => {
                Session::SqliteTransaction(Box::pin(writer.begin_with(on_sqlite)).await?)
            }
        })
    }

    /// `None` until a replica has started with this database.
    pub(crate) async fn pinned_partitions(&self) -> Result<Option<u32>> {
        let pinned = self.read().await?.counter("partitions").await?;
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
