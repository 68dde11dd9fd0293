//! The log, state store, bus and SQL store under the roles.

use std::path::PathBuf;

/// Where a plane keeps its data.
#[derive(Clone)]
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
}
