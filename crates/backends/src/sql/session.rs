//! One connection, and the few ways to run a query on it. Bulk loading differs by dialect.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{
    AssertSqlSafe, Database, Decode, Encode, PgConnection, Postgres, Row as _, SqlSafeStr, Sqlite,
    SqliteConnection, Transaction, Type,
};

use super::pool::in_time;
use super::query::{Param, Select};
use crate::Result;

/// SQLite takes rows in statements of these sizes, so that a few prepared statements serve.
const SQLITE_CHUNKS: [usize; 3] = [128, 8, 1];
/// One event can bring thousands of rows, and a statement that is too slow is so on every retry.
const POSTGRES_CHUNK: usize = 10_000;
const KEYS_PER_QUERY: usize = 512;

pub enum Session {
    Postgres(PoolConnection<Postgres>),
    PostgresTransaction(Transaction<'static, Postgres>),
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
}

enum Connection<'a> {
    Postgres(&'a mut PgConnection),
    Sqlite(&'a mut SqliteConnection),
}

pub(crate) enum Row {
    Postgres(PgRow),
    Sqlite(SqliteRow),
}

impl Row {
    pub(crate) fn get<'r, T>(&'r self, column: usize) -> Result<T>
    where
        T: Decode<'r, Postgres> + Type<Postgres> + Decode<'r, Sqlite> + Type<Sqlite>,
    {
        Ok(match self {
            Self::Postgres(row) => row.try_get(column)?,
            Self::Sqlite(row) => row.try_get(column)?,
        })
    }

    pub(crate) fn count(&self, column: usize) -> Result<u64> {
        Ok(self.get::<i64>(column)?.max(0).unsigned_abs())
    }

    pub(crate) fn message<M: prost::Message + Default>(&self, column: usize) -> Result<M> {
        Ok(M::decode(self.get::<&[u8]>(column)?)?)
    }
}

impl Session {
    pub async fn commit(self) -> Result<()> {
        match self {
            Self::PostgresTransaction(transaction) => in_time(transaction.commit()).await?,
            Self::SqliteTransaction(transaction) => transaction.commit().await?,
            Self::Postgres(_) | Self::Sqlite(_) => {}
        }
        Ok(())
    }

    fn connection(&mut self) -> Connection<'_> {
        match self {
            Self::Postgres(connection) => Connection::Postgres(connection),
            Self::PostgresTransaction(transaction) => Connection::Postgres(transaction),
            Self::Sqlite(connection) => Connection::Sqlite(connection),
            Self::SqliteTransaction(transaction) => Connection::Sqlite(transaction),
        }
    }

    pub(crate) async fn rows(
        &mut self,
        query: impl SqlSafeStr,
        params: Vec<Param<'_>>,
    ) -> Result<Vec<Row>> {
        Ok(match self.connection() {
            Connection::Postgres(db) => in_time(bound(query, params).fetch_all(db))
                .await?
                .into_iter()
                .map(Row::Postgres)
                .collect(),
            Connection::Sqlite(db) => {
                bound(query, params).fetch_all(db).await?.into_iter().map(Row::Sqlite).collect()
            }
        })
    }

    /// Returns how many rows it changed.
    pub(crate) async fn execute(
        &mut self,
        query: impl SqlSafeStr,
        params: Vec<Param<'_>>,
    ) -> Result<u64> {
        Ok(match self.connection() {
            Connection::Postgres(db) => {
                in_time(bound(query, params).execute(db)).await?.rows_affected()
            }
            Connection::Sqlite(db) => bound(query, params).execute(db).await?.rows_affected(),
        })
    }

    /// The first column of the first row.
    pub(crate) async fn number(
        &mut self,
        query: &'static str,
        params: Vec<Param<'_>>,
    ) -> Result<i64> {
        self.rows(query, params).await?.first().ok_or(sqlx::Error::RowNotFound)?.get(0)
    }

    /// The first column of the first row, if there is one.
    pub(crate) async fn text(
        &mut self,
        query: &'static str,
        params: Vec<Param<'_>>,
    ) -> Result<Option<String>> {
        self.rows(query, params).await?.first().map(|row| row.get(0)).transpose()
    }

    /// The first column of each row, as protobuf.
    pub(crate) async fn messages<M: prost::Message + Default>(
        &mut self,
        query: impl SqlSafeStr,
        params: Vec<Param<'_>>,
    ) -> Result<Vec<M>> {
        self.rows(query, params).await?.iter().map(|row| row.message(0)).collect()
    }

    pub(super) async fn select(&mut self, select: Select<'_>) -> Result<Vec<Row>> {
        self.rows(AssertSqlSafe(select.text), select.params).await
    }

    pub(super) async fn select_messages<M: prost::Message + Default>(
        &mut self,
        select: Select<'_>,
    ) -> Result<Vec<M>> {
        self.messages(AssertSqlSafe(select.text), select.params).await
    }

    /// Runs `statement` on the rows whose `column` is one of `keys`.
    pub(super) async fn by_keys(
        &mut self,
        statement: &'static str,
        column: &'static str,
        keys: &[impl AsRef<str>],
    ) -> Result<Vec<Row>> {
        let keys = Vec::from_iter(keys.iter().map(AsRef::as_ref).collect::<BTreeSet<&str>>());
        let mut rows = Vec::new();
        for chunk in keys.chunks(KEYS_PER_QUERY) {
            // Padded with repeats, so that a few prepared statements serve.
            let padded = chunk.iter().copied().cycle().take(chunk.len().next_power_of_two());
            let select = Select::new(statement).and_in(column, padded);
            rows.extend(self.select(select).await?);
        }
        Ok(rows)
    }

    /// Inserts many rows into `target`, a table with its columns. `tail` may hold `ON CONFLICT`
    /// and `RETURNING`.
    pub(crate) async fn insert(
        &mut self,
        target: &'static str,
        rows: Vec<Vec<Param<'_>>>,
        tail: &'static str,
    ) -> Result<Vec<Row>> {
        let Some(width) = rows.first().map(Vec::len) else { return Ok(Vec::new()) };
        match self.connection() {
            Connection::Postgres(db) => {
                let arrays =
                    (1..=width).map(|column| format!("${column}")).collect::<Vec<_>>().join(", ");
                let text = format!("INSERT INTO {target} SELECT * FROM unnest({arrays}) {tail}");
                let mut returned = Vec::new();
                for rows in rows.chunks(POSTGRES_CHUNK) {
                    let query = sqlx::query(AssertSqlSafe(text.clone()));
                    let query =
                        (0..width).fold(query, |query, column| bind_column(query, rows, column));
                    let inserted = in_time(query.fetch_all(&mut *db)).await?;
                    returned.extend(inserted.into_iter().map(Row::Postgres));
                }
                Ok(returned)
            }
            Connection::Sqlite(db) => {
                let mut returned = Vec::new();
                for chunk in chunks(target, rows, tail) {
                    returned.extend(chunk.fetch_all(&mut *db).await?.into_iter().map(Row::Sqlite));
                }
                Ok(returned)
            }
        }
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
            // `RETURNING` would cost a message for each row, and repeats are rare.
            Connection::Sqlite(db) => {
                let offset = |row: &Vec<Param<'_>>| match row[3] {
                    Param::Int(offset) => offset,
                    _ => None,
                };
                let (offsets, mut stored) = (rows.iter().map(offset).collect::<Vec<_>>(), 0);
                for chunk in chunks(target, rows, "ON CONFLICT DO NOTHING") {
                    stored += chunk.execute(&mut *db).await?.rows_affected();
                }
                if stored == offsets.len() as u64 {
                    return Ok(HashSet::new());
                }
                let newest = "SELECT log_offset FROM event_records ORDER BY rowid DESC LIMIT $1";
                let newest = sqlx::query_scalar(newest).bind(stored.cast_signed());
                let mut new: HashSet<Option<i64>> =
                    newest.fetch_all(db).await?.into_iter().collect();
                Ok((0..offsets.len()).filter(|place| !new.remove(&offsets[*place])).collect())
            }
        }
    }
}

/// SQLite's statements for inserting `rows`.
fn chunks<'a>(
    target: &str,
    rows: Vec<Vec<Param<'a>>>,
    tail: &str,
) -> Vec<Query<'a, Sqlite, SqliteArguments>> {
    let one_row = format!("({})", vec!["?"; rows.first().map_or(0, Vec::len)].join(","));
    let (mut rows, mut chunks) = (rows.into_iter(), Vec::new());
    while let Some(size) = SQLITE_CHUNKS.into_iter().find(|size| *size <= rows.len()) {
        let values = vec![one_row.as_str(); size].join(",");
        let text = AssertSqlSafe(format!("INSERT INTO {target} VALUES {values} {tail}"));
        chunks.push(bound(text, rows.by_ref().take(size).flatten()));
    }
    chunks
}

fn bound<'a, DB: Database>(
    query: impl SqlSafeStr,
    params: impl IntoIterator<Item = Param<'a>>,
) -> Query<'a, DB, DB::Arguments>
where
    Option<bool>: Encode<'a, DB> + Type<DB>,
    Option<i64>: Encode<'a, DB> + Type<DB>,
    Option<f64>: Encode<'a, DB> + Type<DB>,
    Option<String>: Encode<'a, DB> + Type<DB>,
    Option<Vec<u8>>: Encode<'a, DB> + Type<DB>,
{
    params.into_iter().fold(sqlx::query(query), |query, param| match param {
        Param::Bool(value) => query.bind(value),
        Param::Int(value) => query.bind(value),
        Param::Real(value) => query.bind(value),
        Param::Text(value) => query.bind(value.map(Cow::into_owned)),
        Param::Bytes(value) => query.bind(value.map(Cow::into_owned)),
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
