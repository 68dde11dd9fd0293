//! A plane's SQL store, as an outside program sees it.

use std::path::PathBuf;

use anyhow::Result;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    /// Its URL.
    Postgres(String),
}

impl Database {
    /// Each cell as text. A null is `-`.
    pub async fn rows(&self, query: &str) -> Result<Vec<Vec<String>>> {
        macro_rules! rows {
            ($connecting:expr) => {{
                let mut connection = $connecting.await?;
                let rows = sqlx::raw_sql(AssertSqlSafe(query)).fetch_all(&mut connection).await?;
                let cells = |row| {
                    (0..Row::len(row)).map(move |at| {
                        Row::get_unchecked::<Option<&str>, _>(row, at).unwrap_or("-").to_owned()
                    })
                };
                rows.iter().map(|row| cells(row).collect()).collect()
            }};
        }
        Ok(match self {
            Self::Sqlite(file) => {
                rows!(SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(file)))
            }
            Self::Postgres(url) => rows!(PgConnection::connect(url)),
        })
    }
}
