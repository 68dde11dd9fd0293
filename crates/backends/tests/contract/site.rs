//! A place for one test's data.

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::keys::KeySource;
use fleetward_backends::{Backends, Cluster, Location};
use fleetward_core::ledger::KeyRing;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

pub const CLUSTER_PARTITIONS: u32 = 3;

/// Only turns a hang into a failure. No test comes near it.
const PATIENCE: Duration = Duration::from_mins(3);

pub async fn unless_stuck(test: impl Future<Output = ()>) {
    tokio::time::timeout(PATIENCE, test).await.expect("the test is stuck");
}

pub fn ledger_key() -> KeySource {
    KeySource::Text(KeyRing::new([7; 32]).reveal())
}

pub struct Site {
    pub location: Location,
    _folder: Option<TempDir>,
}

impl Site {
    pub fn embedded() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { location: Location::Embedded(folder.path().into()), _folder: Some(folder) }
    }

    /// A database, topics and keys that no other test uses.
    pub async fn cluster() -> Self {
        let name = format!("contract_{}", uuid::Uuid::new_v4().simple());
        let server = variable("FLEETWARD_TEST_POSTGRES_URL");
        let mut postgres = PgConnection::connect(&server).await.unwrap();
        let create = AssertSqlSafe(format!("CREATE DATABASE {name}"));
        sqlx::raw_sql(create).execute(&mut postgres).await.unwrap();

        let separator = if server.contains('?') { '&' } else { '?' };
        let cluster = Cluster {
            kafka: variable("FLEETWARD_TEST_KAFKA"),
            redis_url: variable("FLEETWARD_TEST_REDIS_URL"),
            postgres_url: format!("{server}{separator}dbname={name}"),
            prefix: name,
            partitions: CLUSTER_PARTITIONS,
            replication: None,
            access: Default::default(),
        };
        Self { location: Location::Cluster(cluster), _folder: None }
    }

    pub async fn open(&self) -> Arc<Backends> {
        Backends::open(&self.location, &ledger_key()).await.unwrap()
    }

    /// As after a restart.
    pub async fn reopen(&self, backends: Arc<Backends>) -> Arc<Backends> {
        backends.close().await;
        drop(backends);
        self.open().await
    }

    pub fn services(&self) -> &Cluster {
        match &self.location {
            Location::Cluster(cluster) => cluster,
            Location::Embedded(_) => panic!("an embedded site has no services"),
        }
    }
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; use `cargo xtask test`"))
}
