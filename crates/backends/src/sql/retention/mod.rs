//! Removing what has expired, and what an end user has asked to have erased.
//!
//! Both work in small steps that each stand alone, so no writer waits long, and work that was cut
//! short is finished by doing it again.

mod erasure;
mod events;
mod ledger;
mod memory;
mod notifications;
mod runs;
mod tables;

use std::time::{Duration, Instant};

use fleetward_core::retention::Retention;
use fleetward_proto::{Decision, Timestamp};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

use self::tables::{EXPIRING, Expiring, QUOTING, Quoting};
use super::session::Row;
use super::{Engine, Session, Sql, params};
use crate::Result;

/// The most rows in one step.
const STEP: u64 = 500;

impl Sql {
    /// Takes the turn to sweep, unless a replica has taken it since `last_before`.
    pub async fn claim_sweep(&self, last_before: Timestamp, now: Timestamp) -> Result<bool> {
        if self.read().await?.counter("swept_at").await? > last_before.micros() {
            return Ok(false);
        }
        let claim = "UPDATE counters SET value = $2 WHERE name = 'swept_at' AND value <= $1";
        Ok(self.autocommit().await?.execute(claim, params![last_before, now]).await? == 1)
    }

    /// Removes all that has expired by `now`. If decisions have, `act` is signed to say so.
    pub async fn expire(&self, keep: &Retention, now: Timestamp, act: Decision) -> Result<()> {
        // One part that keeps failing must not let the others grow.
        let outcomes = [
            self.expire_events(keep.events, now).await,
            self.expire_quotes(keep.events.cutoff(now)).await,
            self.expire_decisions(keep.decisions.daily_cutoff(now), act).await,
            self.forget_runs(keep.runs().cutoff(now), now).await,
            self.expire_rows(keep, now).await,
        ];
        outcomes.into_iter().collect()
    }

    async fn expire_rows(&self, keep: &Retention, now: Timestamp) -> Result<()> {
        for Expiring(table, key, period, expired) in EXPIRING {
            let delete = format!("DELETE FROM {table} AS t");
            self.in_steps(&delete, table, key, expired, period(keep).cutoff(now)).await?;
        }
        Ok(())
    }

    /// Runs `statement` on the rows that are `expired`, which it must delete or make otherwise.
    async fn in_steps(
        &self,
        statement: &str,
        table: &str,
        key: &str,
        expired: &str,
        cutoff: Option<Timestamp>,
    ) -> Result<()> {
        let Some(cutoff) = cutoff else { return Ok(()) };
        let some = format!("SELECT {key} FROM {table} AS t WHERE {expired} LIMIT {STEP}");
        // The search may be long, and most often finds nothing, so it does not hold the writer.
        if self.read().await?.rows(AssertSqlSafe(&*some), params![cutoff]).await?.is_empty() {
            return Ok(());
        }
        // The outer test is made again on a row that has changed meanwhile. As an operand of `IS`
        // it does not tempt the planner away from the key.
        let step = format!("{statement} WHERE ({key}) IN ({some}) AND ({expired}) IS TRUE");
        loop {
            let started = Instant::now();
            let mut session = self.autocommit().await?;
            if session.execute(AssertSqlSafe(&*step), params![cutoff]).await? < STEP {
                return Ok(());
            }
            drop(session);
            // Half the time is left to those who are waiting for an answer.
            tokio::time::sleep(started.elapsed()).await;
        }
    }

    async fn expire_quotes(&self, cutoff: Option<Timestamp>) -> Result<()> {
        let (blank, expired) =
            ("UPDATE run_records AS t SET goal = NULL", "goal IS NOT NULL AND last_seen_at < $1");
        self.in_steps(blank, "run_records", "run, agent", expired, cutoff).await?;
        for quoting in QUOTING {
            let Some((expired, cutoff)) = quoting.expired.zip(cutoff) else { continue };
            let some =
                format!("SELECT id, body FROM {} AS t WHERE {expired} LIMIT {STEP}", quoting.table);
            loop {
                let rows = self.read().await?.rows(AssertSqlSafe(&*some), params![cutoff]).await?;
                if rows.is_empty() {
                    break;
                }
                let mut session = self.transaction().await?;
                session.strip(quoting, &rows, None).await?;
                session.commit().await?;
            }
        }
        Ok(())
    }

    /// Empties SQLite's journal, which still has the old forms of changed pages. It returns false
    /// if a reader is in the way. Postgres has no journal of ours.
    pub async fn flush_journal(&self) -> Result<bool> {
        let Engine::Sqlite { writer, .. } = &self.engine else { return Ok(true) };
        // No check is answered while this waits.
        let impatient = (*writer.connect_options()).clone().busy_timeout(Duration::from_millis(20));
        let mut connection = impatient.connect().await?;
        let turn = writer.acquire().await?;
        let flush = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        let busy: bool = flush.fetch_one(&mut connection).await?;
        drop(turn);
        connection.close().await?;
        Ok(!busy)
    }
}

impl Session {
    /// Takes the content out of these ids and bodies. Returns false if a row has changed since it
    /// was read, and so was left as it is.
    async fn strip(
        &mut self,
        Quoting { table, set, strip, .. }: &Quoting,
        rows: &[Row],
        end_user: Option<&str>,
    ) -> Result<bool> {
        let update = format!("UPDATE {table} SET {set}, body = $1 WHERE id = $2 AND body = $3");
        let mut all = true;
        for row in rows {
            let (id, body): (&str, &[u8]) = (row.get(0)?, row.get(1)?);
            if let Some(stripped) = strip(body, end_user)? {
                let changed = self.execute(AssertSqlSafe(&*update), params![stripped, id, body]);
                all &= changed.await? == 1;
            }
        }
        Ok(all)
    }
}
