//! The log, state store, bus and SQL store under the roles.
//!
//! Each has an embedded and a cluster form, and [`Backends::open`] is the only place that knows
//! which is in use.

pub mod bus;
pub mod connect;
pub mod doctor;
mod error;
pub mod keys;
pub mod log;
mod pulse;
mod redis_link;
pub mod sql;
pub mod state;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::connect::Access;
pub use crate::error::{Error, Result};
use crate::keys::{KeySource, Keys};
use crate::redis_link::RedisLink;
use crate::sql::Sql;

/// Where a plane keeps its data.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a process has one")]
pub enum Location {
    /// One SQLite file in this folder.
    Embedded(PathBuf),
    Cluster(Cluster),
}

#[derive(Clone)]
pub struct Cluster {
    /// Bootstrap servers, as `host:port,host:port`.
    pub kafka: String,
    pub redis_url: String,
    pub postgres_url: String,
    /// Starts the name of every topic, consumer group and Redis key.
    pub prefix: String,
    /// For topics that do not exist yet.
    pub partitions: u32,
    /// For topics that do not exist yet. `None` takes the broker's default.
    pub replication: Option<u32>,
    pub access: Access,
}

impl Cluster {
    /// Creates the topics that are missing. It needs Kafka alone.
    pub async fn create_topics(&self) -> Result<()> {
        log::KafkaLog::open(self).await.map(drop)
    }
}

pub struct Backends {
    /// `embedded` or `cluster`, to show to people.
    pub name: &'static str,
    pub log: Box<dyn log::Log>,
    pub state: Box<dyn state::State>,
    pub bus: Box<dyn bus::Bus>,
    pub sql: Sql,
    folder_lock: Option<File>,
}

impl Backends {
    /// Connects, and creates the tables and topics that are missing.
    pub async fn open(location: &Location, ledger_key: &KeySource) -> Result<Arc<Self>> {
        let keys = || Keys::load(ledger_key, location);
        let backends = match location {
            Location::Embedded(folder) => Self::embedded(folder, keys).await?,
            Location::Cluster(cluster) => Self::cluster(cluster, keys()?).await?,
        };
        backends.sql.pin_partitions(backends.log.partitions()).await?;
        backends.sql.keys().introduce(&backends.sql).await?;
        Ok(Arc::new(backends))
    }

    /// Lets go of the databases, so that another plane can open them.
    pub async fn close(&self) {
        self.sql.close().await;
        if let Some(Err(error)) = self.folder_lock.as_ref().map(File::unlock) {
            tracing::warn!(%error, "the data folder stays locked until this process ends");
        }
    }

    async fn embedded(folder: &Path, keys: impl FnOnce() -> Result<Arc<Keys>>) -> Result<Self> {
        let folder_lock = Some(lock(folder)?);
        let sql = Sql::sqlite(&folder.join("fleetward.db"), keys()?).await?;
        Ok(Self {
            name: "embedded",
            log: Box::new(log::SqliteLog::open(&sql).await?),
            state: Box::new(state::LocalState::new(sql.clone())),
            bus: Box::new(bus::LocalBus::new()),
            sql,
            folder_lock,
        })
    }

    async fn cluster(cluster: &Cluster, keys: Arc<Keys>) -> Result<Self> {
        let postgres = connect::postgres::options(&cluster.postgres_url, &cluster.access.postgres)?;
        let sql = Sql::postgres(postgres, keys).await?;
        // A plane's first start needs all three. Later ones must work in an outage too.
        let partitions = sql.pinned_partitions().await?;
        let (log, redis) = tokio::try_join!(
            open_kafka(cluster, &sql, partitions),
            RedisLink::open(cluster, partitions.is_some())
        )?;
        Ok(Self {
            name: "cluster",
            log: Box::new(log),
            state: Box::new(state::RedisState::new(redis.clone(), &cluster.prefix)),
            bus: Box::new(bus::RedisBus::open(redis, &cluster.prefix).await?),
            sql,
            folder_lock: None,
        })
    }
}

/// If other replicas are reading Kafka, it is this one's address that is wrong, and it must not
/// take their place.
async fn open_kafka(
    cluster: &Cluster,
    sql: &Sql,
    partitions: Option<u32>,
) -> Result<log::KafkaLog> {
    match (log::KafkaLog::open(cluster).await, partitions) {
        (Err(error @ Error::Unreachable(..)), Some(partitions)) => {
            if sql.sees_progress(Duration::from_secs(2)).await? {
                return Err(error);
            }
            tracing::warn!(%error, "starting without Kafka");
            log::KafkaLog::assume(cluster, partitions)
        }
        (outcome, _) => outcome,
    }
}

/// Makes the folder and a database that only its owner can read, and keeps other planes out.
fn lock(folder: &Path) -> Result<File> {
    let unusable = |error| {
        Error::Setup(format!("the data folder {} cannot be used: {error}", folder.display()))
    };
    let private = |name| {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.create(true).append(true).open(folder.join(name)).map_err(unusable)
    };
    std::fs::create_dir_all(folder).map_err(unusable)?;
    let file = private("fleetward.lock")?;
    match file.try_lock() {
        // SQLite gives its journal the permissions of the database.
        Ok(()) => private("fleetward.db").map(|_| file),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
        Err(TryLockError::WouldBlock) => Err(Error::Setup(format!(
            "another fleetward is serving the data folder {}",
            folder.display()
        ))),
    }
}
