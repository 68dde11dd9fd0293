//! Each plane's own database and topics.

use std::path::{Path, PathBuf};

use fleetward_testkit::Database;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::Backend;

/// The address of `KAFKA`, `REDIS_URL` or `POSTGRES_URL`.
pub fn service(name: &str) -> String {
    std::env::var(format!("FLEETWARD_TEST_{name}"))
        .expect("this test needs services: run `cargo xtask test`")
}

pub enum Stores {
    Embedded(PathBuf),
    Cluster { prefix: String, postgres_url: String },
}

impl Stores {
    pub async fn create(backend: Backend, folder: &Path) -> Self {
        if backend == Backend::Embedded {
            return Self::Embedded(folder.join("data/fleetward.db"));
        }
        let (server, prefix) =
            (service("POSTGRES_URL"), format!("test{}", uuid::Uuid::new_v4().simple()));
        let mut connection = PgConnection::connect(&server).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {prefix}")))
            .execute(&mut connection)
            .await
            .unwrap();
        Self::Cluster {
            postgres_url: format!("{}/{prefix}", server.rsplit_once('/').unwrap().0),
            prefix,
        }
    }

    pub fn backend(&self) -> Backend {
        if matches!(self, Self::Embedded(_)) { Backend::Embedded } else { Backend::Cluster }
    }

    /// The prefix and the database's URL.
    pub fn cluster(&self) -> (&str, &str) {
        let Self::Cluster { prefix, postgres_url } = self else { panic!("this plane is embedded") };
        (prefix, postgres_url)
    }

    pub fn environment(&self) -> Vec<(&'static str, String)> {
        match self {
            Self::Embedded(_) => Vec::new(),
            Self::Cluster { prefix, postgres_url } => vec![
                ("FLEETWARD_KAFKA", service("KAFKA")),
                ("FLEETWARD_REDIS_URL", service("REDIS_URL")),
                ("FLEETWARD_POSTGRES_URL", postgres_url.clone()),
                ("FLEETWARD_PREFIX", prefix.clone()),
            ],
        }
    }

    /// Reads as an outside program would. A null is `-`.
    pub async fn query(&self, query: &str) -> Vec<String> {
        let database = match self {
            Self::Embedded(file) => Database::Sqlite(file.clone()),
            Self::Cluster { postgres_url, .. } => Database::Postgres(postgres_url.clone()),
        };
        database.rows(query).await.unwrap().iter().map(|cells| cells.join(" ")).collect()
    }
}
