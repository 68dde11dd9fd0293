//! What the bare database does on this machine, with no plane in the way.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fleetward_testkit::Backend;

use crate::backend::{Database, Store};
use crate::samples::Latencies;

const ROW_BYTES: usize = 300;
/// As many as the recorder takes at once.
const BATCH: usize = 2000;
const BATCHES: usize = 100;
const COMMITS: usize = 500;

#[derive(Clone, Copy)]
pub struct Floors {
    /// Appended in batches, with a synced commit for each.
    pub rows_per_second: f64,
    /// The median, for one row.
    pub synced_commit: Duration,
}

impl Floors {
    pub async fn measure(backend: Backend) -> Result<Self> {
        let store = Store::create(backend).await?;
        let mut db = store.connect().await?;
        db.execute(match db {
            Database::Sqlite(_) => "CREATE TABLE floor (id INTEGER PRIMARY KEY, body TEXT)",
            Database::Postgres(_) => "CREATE TABLE floor (id bigserial PRIMARY KEY, body text)",
        })
        .await?;

        let mut commits = Vec::new();
        for _ in 0..COMMITS {
            let started = Instant::now();
            db.execute("INSERT INTO floor (body) VALUES ('x')").await?;
            commits.push(started.elapsed());
        }

        let started = Instant::now();
        append_in_batches(&mut db).await?;
        let rows_per_second = (BATCH * BATCHES) as f64 / started.elapsed().as_secs_f64();

        let stored = db.count("SELECT count(*) FROM floor").await?;
        ensure!(stored == COMMITS + BATCH * BATCHES, "the table has {stored} rows");
        store.remove().await?;
        Ok(Self { rows_per_second, synced_commit: Latencies::from(commits).percentile(50) })
    }
}

async fn append_in_batches(db: &mut Database) -> Result<()> {
    let row = "x".repeat(ROW_BYTES);
    let lines = format!("{row}\n").repeat(BATCH);
    for _ in 0..BATCHES {
        match db {
            Database::Sqlite(db) => {
                // SQLite repeats the row itself, which leaves the driver's cost out.
                let query =
                    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT $1)
                             INSERT INTO floor (body) SELECT $2 FROM n";
                sqlx::query(query).bind(BATCH as i64).bind(&row).execute(db).await?;
            }
            Database::Postgres(db) => {
                let mut copy = db.copy_in_raw("COPY floor (body) FROM STDIN").await?;
                copy.send(lines.as_bytes()).await?;
                copy.finish().await?;
            }
        }
    }
    Ok(())
}
