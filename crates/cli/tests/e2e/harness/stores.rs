//! Each plane's own database and topics.

use std::path::{Path, PathBuf};

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};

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
        macro_rules! rows {
            ($connection:expr) => {{
                let rows = sqlx::raw_sql(AssertSqlSafe(query))
                    .fetch_all(&mut $connection.await.unwrap())
                    .await
                    .unwrap();
                let cells = |row| {
                    (0..Row::len(row)).map(move |at| {
                        Row::get_unchecked::<Option<&str>, _>(row, at).unwrap_or("-")
                    })
                };
                rows.iter().map(|row| cells(row).collect::<Vec<_>>().join(" ")).collect()
            }};
        }
        match self {
            Self::Embedded(file) => {
                rows!(SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(file)))
            }
            Self::Cluster { postgres_url, .. } => rows!(PgConnection::connect(postgres_url)),
        }
    }
}
