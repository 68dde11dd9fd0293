//! One connection, and the few ways to run a query on it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::SqliteRow;
use sqlx::{
    AssertSqlSafe, Database, Decode, Encode, PgConnection, Postgres, Row as _, SqlSafeStr, Sqlite,
    SqliteConnection, Transaction, Type,
};

use super::pool::in_time;
use super::query::{Param, Select};
use crate::Result;

const KEYS_PER_QUERY: usize = 512;

pub enum Session {
    Postgres(PoolConnection<Postgres>),
    PostgresTransaction(Transaction<'static, Postgres>),
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
}

pub(super) enum Connection<'a> {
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

    /// A transaction of SQLite has the whole database to itself from its start.
    pub(super) fn may_wait_for_locks(&self) -> bool {
        !matches!(self, Self::SqliteTransaction(_))
    }

    pub(super) fn connection(&mut self) -> Connection<'_> {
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
}

pub(super) fn bound<'a, DB: Database>(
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
