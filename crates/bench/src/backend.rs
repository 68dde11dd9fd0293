//! An empty store on either back end.

use std::env;

use anyhow::{Context, Result};
use fleetward_testkit::Backend;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use tokio::process::Command;

pub struct Store {
    folder: TempDir,
    /// On the cluster, the name of the database and the prefix of topics and keys.
    name: Option<String>,
}

pub enum Database {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

impl Store {
    pub async fn create(backend: Backend) -> Result<Self> {
        // Beside the binary, since the system's temporary folder may be in memory.
        let folder = tempfile::tempdir_in(env::current_exe()?.with_file_name(""))?;
        let name = (backend == Backend::Cluster)
            .then(|| format!("bench_{}", uuid::Uuid::new_v4().simple()));
        if let Some(name) = &name {
            administer(format!("CREATE DATABASE {name}")).await?;
        }
        Ok(Self { folder, name })
    }

    /// Otherwise Postgres would vacuum it during the next measurement.
    pub async fn remove(self) -> Result<()> {
        match &self.name {
            Some(name) => administer(format!("DROP DATABASE {name} WITH (FORCE)")).await,
            None => Ok(()),
        }
    }

    pub fn postgres_url(&self) -> Result<Option<String>> {
        self.name.as_deref().map(postgres_url).transpose()
    }

    /// Tells `fleetward serve` to use this store.
    pub fn configure(&self, serve: &mut Command) -> Result<()> {
        serve.env("FLEETWARD_DATA", self.folder.path());
        if let Some(name) = &self.name {
            serve
                .env("FLEETWARD_PREFIX", name)
                .env("FLEETWARD_KAFKA", service("KAFKA")?)
                .env("FLEETWARD_REDIS_URL", service("REDIS_URL")?)
                .env("FLEETWARD_POSTGRES_URL", postgres_url(name)?);
        }
        Ok(())
    }

    /// As durable as the plane's own connections.
    pub async fn connect(&self) -> Result<Database> {
        if let Some(name) = &self.name {
            return Ok(Database::Postgres(PgConnection::connect(&postgres_url(name)?).await?));
        }
        let options = SqliteConnectOptions::new()
            .filename(self.folder.path().join("fleetward.db"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        Ok(Database::Sqlite(SqliteConnection::connect_with(&options).await?))
    }
}

impl Database {
    pub async fn execute(&mut self, query: &'static str) -> Result<()> {
        Ok(match self {
            Self::Sqlite(db) => sqlx::query(query).execute(db).await.map(drop),
            Self::Postgres(db) => sqlx::query(query).execute(db).await.map(drop),
        }?)
    }

    pub async fn count(&mut self, query: &'static str) -> Result<usize> {
        let count: i64 = match self {
            Self::Sqlite(db) => sqlx::query_scalar(query).fetch_one(db).await?,
            Self::Postgres(db) => sqlx::query_scalar(query).fetch_one(db).await?,
        };
        Ok(count.try_into()?)
    }
}

async fn administer(statement: String) -> Result<()> {
    let mut postgres = PgConnection::connect(&service("POSTGRES_URL")?).await?;
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut postgres).await?;
    Ok(postgres.close().await?)
}

fn postgres_url(database: &str) -> Result<String> {
    let server = service("POSTGRES_URL")?;
    let separator = if server.contains('?') { '&' } else { '?' };
    Ok(format!("{server}{separator}dbname={database}"))
}

fn service(name: &str) -> Result<String> {
    let variable = format!("FLEETWARD_TEST_{name}");
    env::var(&variable).with_context(|| format!("{variable} is not set; use `cargo xtask bench`"))
}
