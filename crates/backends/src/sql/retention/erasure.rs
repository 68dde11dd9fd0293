//! Erasing one end user's content from their runs and those runs' descendants.

use std::collections::HashSet;

use fleetward_core::ledger::{self, entry_hash};
use fleetward_core::retention::REMOVED;
use fleetward_proto::{Admitted, Decision, EraseResponse, LedgerEdit};
use prost::Message;
use sqlx::AssertSqlSafe;

use super::STEP;
use super::tables::{GO_WITH_END_USER, QUOTING, strip};
use crate::Result;
use crate::sql::session::Row;
use crate::sql::{Sql, params};

/// One run's share of an erasure.
struct Erasure<'a> {
    sql: &'a Sql,
    end_user: &'a str,
    run: &'a str,
    agent: &'a str,
    /// The ids of the run's events that name another end user.
    spared: HashSet<String>,
}

impl Sql {
    /// `act` makes the decisions that account for what is erased from the ledger.
    pub async fn erase(
        &self,
        end_user: &str,
        act: &(impl Fn() -> Decision + Sync),
    ) -> Result<EraseResponse> {
        let roots = "SELECT DISTINCT root FROM run_users u JOIN run_records USING (run, agent) WHERE u.end_user = $1";
        let roots = self.read().await?.rows(roots, params![end_user]).await?;
        for row in &roots {
            let root: &str = row.get(0)?;
            let tree = self.read().await?.tree(root).await?;
            self.autocommit().await?.hand_down_end_users(root, &tree).await?;
        }
        let runs = "SELECT run, agent FROM run_users WHERE end_user = $1";
        let runs = self.read().await?.rows(runs, params![end_user]).await?;
        let mut erased = EraseResponse { runs: runs.len() as u64, ..EraseResponse::default() };
        let runs = runs.iter().map(|row| Ok((row.get(0)?, row.get(1)?)));
        let runs: HashSet<(&str, &str)> = runs.collect::<Result<_>>()?;
        let (ids, agents): (HashSet<&str>, HashSet<&str>) = runs.iter().copied().unzip();
        for &(run, agent) in &runs {
            let mut erasure = Erasure { sql: self, end_user, run, agent, spared: HashSet::new() };
            erased.events += erasure.events("event_records").await?;
            erasure.events("replay_events").await?;
            erasure.quotes().await?;
            erased.decisions += erasure.decisions(act).await?;
        }
        self.erase_notifications(&runs).await?;
        for table in GO_WITH_END_USER {
            let delete = format!("DELETE FROM {table} WHERE end_user = $1");
            self.autocommit().await?.execute(AssertSqlSafe(delete), params![end_user]).await?;
        }
        for row in &roots {
            self.erase_sightings(row.get(0)?, &ids).await?;
        }
        for agent in agents {
            self.erase_shared_beliefs(agent, &ids).await?;
        }
        Ok(erased)
    }
}

impl Erasure<'_> {
    /// Returns how many had content.
    async fn events(&mut self, table: &str) -> Result<u64> {
        let of_run = "run = $1 AND agent = $2";
        let page = format!(
            "SELECT log_offset, id, body, args IS NOT NULL OR result IS NOT NULL FROM {table}
             WHERE {of_run} AND log_offset >= $3 ORDER BY log_offset LIMIT {STEP}"
        );
        let update = format!(
            "UPDATE {table} SET args = NULL, result = NULL, body = $5 WHERE {of_run} AND log_offset = $3 AND id = $4"
        );
        let (mut from, mut erased) = (0_i64, 0);
        loop {
            let wanted = params![self.run, self.agent, from];
            let rows = self.sql.read().await?.rows(AssertSqlSafe(&*page), wanted).await?;
            if rows.is_empty() {
                return Ok(erased);
            }
            let mut control = self.sql.control().await?;
            for row in &rows {
                let (id, body): (&str, &[u8]) = (row.get(1)?, row.get(2)?);
                // The next page starts with this one's last offset, which two partitions may share.
                from = row.get(0)?;
                let Some(stripped) = strip::<Admitted>(body, Some(self.end_user))? else {
                    self.spared.insert(id.to_owned());
                    continue;
                };
                if stripped != body || row.get::<bool>(3)? {
                    let values = params![self.run, self.agent, from, id, stripped];
                    erased += control.execute(AssertSqlSafe(&*update), values).await?;
                }
            }
            control.commit().await?;
            if (rows.len() as u64) < STEP {
                return Ok(erased);
            }
        }
    }

    async fn quotes(&self) -> Result<()> {
        let mut control = self.sql.control().await?;
        let goal = "UPDATE run_records SET goal = NULL WHERE run = $1 AND agent = $2";
        control.execute(goal, params![self.run, self.agent]).await?;
        for quoting in QUOTING {
            let all = format!("SELECT id, body FROM {} WHERE {}", quoting.table, quoting.of_run);
            loop {
                let rows =
                    control.rows(AssertSqlSafe(&*all), params![self.run, self.agent]).await?;
                if control.strip(quoting, &rows, Some(self.end_user)).await? {
                    break;
                }
            }
        }
        control.commit().await.map(drop)
    }

    /// Removes the reasons of verdicts and rulings. What operators wrote is theirs, and stays.
    async fn decisions(&self, act: &(impl Fn() -> Decision + Sync)) -> Result<u64> {
        let ids = "SELECT id, event FROM decision_records WHERE run = $1 AND agent = $2 AND reason NOT IN ('', $3)
                       AND verdict IN ('allow', 'hold', 'deny', 'warn', 'remediate', 'escalate')";
        let ids = self.sql.read().await?.rows(ids, params![self.run, self.agent, REMOVED]).await?;
        let mut count = 0;
        for page in ids.chunks(STEP as usize) {
            let mut control = self.sql.control().await?;
            let mut erased = Vec::new();
            for row in page {
                let (id, event): (&str, Option<&str>) = (row.get(0)?, row.get(1)?);
                if event.is_some_and(|event| self.spared.contains(event)) {
                    continue;
                }
                let entry = "SELECT chain, entry, hash, body FROM decision_records WHERE id = $1";
                let Some(entry) = control.rows(entry, params![id]).await?.pop() else { continue };
                let Some(body) = without_reason(&entry)? else { continue };
                erased.push(ledger::erased(entry.get(0)?, entry.count(1)?, &body));
                let update = "UPDATE decision_records SET reason = $2, body = $3 WHERE id = $1";
                control.execute(update, params![id, REMOVED, body]).await?;
            }
            if erased.is_empty() {
                continue;
            }
            count += erased.len() as u64;
            let decision = Decision {
                agent: self.agent.into(),
                run: self.run.into(),
                ledger_edit: Some(LedgerEdit { erased, ..LedgerEdit::default() }),
                ..act()
            };
            control.decide(&[decision]).await?;
            control.count_up("ledger_edits").await?;
            control.commit().await?;
        }
        Ok(count)
    }
}

/// `None` if the body is not the one that was hashed. Signing for it would cover up tampering.
fn without_reason(entry: &Row) -> Result<Option<Vec<u8>>> {
    let (hash, body): (&[u8], &[u8]) = (entry.get(2)?, entry.get(3)?);
    if *hash != entry_hash(entry.count(1)?, body) {
        return Ok(None);
    }
    Ok(Some(Decision { reason: REMOVED.into(), ..Decision::decode(body)? }.encode_to_vec()))
}
