//! Inserting many rows, which differs by dialect.

use std::collections::HashSet;

use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{AssertSqlSafe, Postgres, Sqlite};

use super::pool::in_time;
use super::session::{Connection, Row, bound};
use super::{Param, Session, params};
use crate::Result;

/// SQLite takes rows in statements of these sizes, so that a few prepared statements serve.
const SQLITE_CHUNKS: [usize; 3] = [128, 8, 1];
/// One event can bring thousands of rows, and a statement that is too slow is so on every retry.
const POSTGRES_CHUNK: usize = 10_000;

impl Session {
    /// Inserts many rows into `target`, a table with its columns. `tail` may hold `ON CONFLICT`
    /// and `RETURNING`.
    pub(crate) async fn insert(
        &mut self,
        target: &'static str,
        rows: Vec<Vec<Param<'_>>>,
        tail: &'static str,
    ) -> Result<Vec<Row>> {
        let mut returned = Vec::new();
        match self.connection() {
            Connection::Postgres(db) => {
                for chunk in postgres_chunks(target, &rows, tail) {
                    let inserted = in_time(chunk.fetch_all(&mut *db)).await?;
                    returned.extend(inserted.into_iter().map(Row::Postgres));
                }
            }
            Connection::Sqlite(db) => {
                for chunk in sqlite_chunks(target, rows, tail) {
                    returned.extend(chunk.fetch_all(&mut *db).await?.into_iter().map(Row::Sqlite));
                }
            }
        }
        Ok(returned)
    }

    /// Inserts the rows that conflict with none, and counts them. `RETURNING` would cost a message
    /// for each.
    pub(super) async fn insert_new(
        &mut self,
        target: &'static str,
        rows: Vec<Vec<Param<'_>>>,
    ) -> Result<u64> {
        const TAIL: &str = "ON CONFLICT DO NOTHING";
        let mut inserted = 0;
        match self.connection() {
            Connection::Postgres(db) => {
                for chunk in postgres_chunks(target, &rows, TAIL) {
                    inserted += in_time(chunk.execute(&mut *db)).await?.rows_affected();
                }
            }
            Connection::Sqlite(db) => {
                // SQLite has a thread of its own, so each statement is bound while the last one runs.
                let mut chunks = sqlite_chunks(target, rows, TAIL);
                let mut next = chunks.next();
                while let Some(chunk) = next {
                    let done;
                    (done, next) =
                        tokio::join!(biased; chunk.execute(&mut *db), async { chunks.next() });
                    inserted += done?.rows_affected();
                }
            }
        }
        Ok(inserted)
    }

    /// Stores the rows of events that have never been stored, and returns the places of the others.
    /// Each row starts with its variant, run, id and offset.
    pub(super) async fn load_events(
        &mut self,
        target: &'static str,
        mut rows: Vec<Vec<Param<'_>>>,
    ) -> Result<HashSet<usize>> {
        if rows.is_empty() {
            return Ok(HashSet::new());
        }
        match self.connection() {
            Connection::Postgres(db) => {
                let claim = sqlx::query("SELECT claim_events($1, $2, $3)");
                let claim = (0..3).fold(claim, |claim, column| bind_column(claim, &rows, column));
                let known = in_time(claim.fetch_all(db)).await?.into_iter().map(Row::Postgres);
                let known = known.map(|row| Ok(row.count(0)? as usize - 1));
                let known = known.collect::<Result<HashSet<_>>>()?;
                let mut places = 0..;
                rows.retain(|_| places.next().is_some_and(|place| !known.contains(&place)));
                self.insert(target, rows, "").await.map(|_| known)
            }
            Connection::Sqlite(_) => self.load_events_into_sqlite(target, rows).await,
        }
    }

    async fn load_events_into_sqlite(
        &mut self,
        target: &'static str,
        mut rows: Vec<Vec<Param<'_>>>,
    ) -> Result<HashSet<usize>> {
        let offsets: Vec<_> = rows.iter().map(|row| row[3].as_int()).collect();
        // A statement first copies each page that it changes, and a run's keys share one.
        rows.sort_by(|one, other| one[1].as_text().cmp(&other[1].as_text()));
        let inserted = self.insert_new(target, rows).await?;
        // With a trigger to keep these out, SQLite would copy every row to a temporary table.
        let expired = "DELETE FROM event_records AS t WHERE rowid > (SELECT max(rowid) FROM event_records) - $1
                       AND EXISTS (SELECT 1 FROM event_keys WHERE run = t.run AND id = t.id AND variant = t.variant)";
        let stored = inserted - self.execute(expired, params![inserted]).await?;
        if stored == offsets.len() as u64 {
            return Ok(HashSet::new());
        }
        let newest = "SELECT log_offset FROM event_records ORDER BY rowid DESC LIMIT $1";
        let newest = self.rows(newest, params![stored]).await?;
        let mut new =
            newest.iter().map(|row| row.get(0)).collect::<Result<HashSet<Option<i64>>>>()?;
        Ok((0..offsets.len()).filter(|place| !new.remove(&offsets[*place])).collect())
    }
}

fn postgres_chunks<'a>(target: &str, rows: &[Vec<Param<'_>>], tail: &str) -> Vec<PgQuery<'a>> {
    let statement = |rows: &[Vec<Param<'_>>]| {
        let columns = 0..rows[0].len();
        let arrays = Vec::from_iter(columns.clone().map(|it| format!("${}", it + 1))).join(", ");
        let text = format!("INSERT INTO {target} SELECT * FROM unnest({arrays}) {tail}");
        columns.fold(sqlx::query(AssertSqlSafe(text)), |query, it| bind_column(query, rows, it))
    };
    rows.chunks(POSTGRES_CHUNK).map(statement).collect()
}

fn sqlite_chunks<'a>(
    target: &'static str,
    rows: Vec<Vec<Param<'a>>>,
    tail: &'static str,
) -> impl Iterator<Item = Query<'a, Sqlite, SqliteArguments>> {
    let one_row = format!("({})", vec!["?"; rows.first().map_or(0, Vec::len)].join(","));
    let mut rows = rows.into_iter();
    std::iter::from_fn(move || {
        let size = SQLITE_CHUNKS.into_iter().find(|size| *size <= rows.len())?;
        let values = vec![one_row.as_str(); size].join(",");
        let text = AssertSqlSafe(format!("INSERT INTO {target} VALUES {values} {tail}"));
        Some(bound(text, rows.by_ref().take(size).flatten()))
    })
}

type PgQuery<'a> = Query<'a, Postgres, sqlx::postgres::PgArguments>;

/// Binds one column of `rows` as an array, whose type is that of the first row's value.
fn bind_column<'a>(query: PgQuery<'a>, rows: &[Vec<Param<'_>>], column: usize) -> PgQuery<'a> {
    macro_rules! array {
        ($variant:ident, $value:ident => $element:expr) => {{
            let elements = rows.iter().map(|row| {
                if let Param::$variant($value) = &row[column] { $element } else { None }
            });
            query.bind(elements.collect::<Vec<_>>())
        }};
    }
    match rows[0][column] {
        Param::Bool(_) => array!(Bool, value => *value),
        Param::Int(_) => array!(Int, value => *value),
        Param::Real(_) => array!(Real, value => *value),
        Param::Text(_) => array!(Text, value => value.as_deref()),
        Param::Bytes(_) => array!(Bytes, value => value.as_deref()),
    }
}
