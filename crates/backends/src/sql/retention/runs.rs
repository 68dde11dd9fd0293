//! Forgetting run trees that have long been quiet, each as a whole.

use fleetward_core::Restrictions;
use fleetward_core::retention::end_users;
use fleetward_proto::{Run, Timestamp};
use sqlx::AssertSqlSafe;

use super::STEP;
use super::tables::{GO_WITH_RUN, LEFT_NO_TRACE};
use crate::Result;
use crate::sql::{Session, Sql, params};

/// Each takes a dozen statements.
const TREES_PER_STEP: usize = 16;

impl Sql {
    pub(super) async fn forget_runs(
        &self,
        quiet_since: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<()> {
        let Some(quiet_since) = quiet_since else { return Ok(()) };
        let query = "SELECT last_seen_at, root FROM run_records r
                     WHERE last_seen_at >= $2 AND last_seen_at < $1 AND (last_seen_at > $2 OR root > $3)
                         AND NOT EXISTS (SELECT 1 FROM run_records kin WHERE kin.root = r.root AND kin.last_seen_at >= $1)
                     ORDER BY last_seen_at, root LIMIT $4";
        let mut after = (i64::MIN, String::new());
        loop {
            let mut session = self.read().await?;
            let page = session.rows(query, params![quiet_since, after.0, &after.1, STEP]).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after = (last.get(0)?, last.get(1)?);
            let mut in_force = Restrictions::default();
            session.restrictions_in_force(now).await?.into_iter().for_each(|it| in_force.apply(it));
            drop(session);

            // A run that was forgotten could come back without its parent or its labels, and so
            // step out from under an order.
            let is_bound = |run: &Run| {
                let ancestors = run.ancestors();
                run.identity.iter().any(|own| !in_force.on(own.into(), ancestors, now).is_empty())
            };
            let is_quiet = |run: &Run| run.last_seen_at < Some(quiet_since);
            for roots in page.chunks(TREES_PER_STEP) {
                let mut session = self.transaction().await?;
                for row in roots {
                    let root: &str = row.get(1)?;
                    let tree = session.tree(root).await?;
                    if tree.iter().all(|run| is_quiet(run) && !is_bound(run))
                        && !session.awaits_a_person(root).await?
                    {
                        session.forget_tree(root, &tree, quiet_since).await?;
                    }
                }
                session.commit().await?;
            }
        }
    }
}

impl Session {
    async fn awaits_a_person(&mut self, root: &str) -> Result<bool> {
        let query = "SELECT count(*) FROM run_records r WHERE root = $1 AND (
                         EXISTS (SELECT 1 FROM hold_records h WHERE h.run = r.run AND h.agent = r.agent AND state IN ('pending', 'approved'))
                         OR EXISTS (SELECT 1 FROM escalation_records e WHERE e.run = r.run AND e.agent = r.agent AND resolved_at IS NULL))";
        Ok(self.number(query, params![root]).await? > 0)
    }

    /// Puts down the end users that a tree's runs have from their ancestors as their own.
    pub(super) async fn hand_down_end_users(&mut self, root: &str, tree: &[Run]) -> Result<()> {
        let query = "SELECT u.end_user, run, agent FROM run_users u JOIN run_records USING (run, agent) WHERE root = $1";
        let rows = self.rows(query, params![root]).await?;
        let named = rows.iter().map(|row| Ok([row.get(0)?, row.get(1)?, row.get(2)?]));
        let named: Vec<[String; 3]> = named.collect::<Result<_>>()?;
        self.note_end_users(end_users(tree, &named).collect()).await
    }

    async fn forget_tree(
        &mut self,
        root: &str,
        tree: &[Run],
        quiet_since: Timestamp,
    ) -> Result<()> {
        // Decisions outlive the tree, and an erasure must still find them.
        self.hand_down_end_users(root, tree).await?;
        let runs =
            "DELETE FROM run_records WHERE root = $1 AND last_seen_at < $2 RETURNING run, agent";
        let forgotten = self.rows(runs, params![root, quiet_since]).await?;
        let sightings = "DELETE FROM sightings WHERE root = $1 AND NOT EXISTS (SELECT 1 FROM run_records WHERE root = $1)";
        self.execute(sightings, params![root]).await?;
        for row in forgotten {
            let (run, agent): (&str, &str) = (row.get(0)?, row.get(1)?);
            for table in GO_WITH_RUN {
                let delete = format!("DELETE FROM {table} WHERE run = $1 AND agent = $2");
                self.execute(AssertSqlSafe(delete), params![run, agent]).await?;
            }
            let keys = "DELETE FROM event_keys WHERE run = $1 AND NOT EXISTS (SELECT 1 FROM run_records WHERE run = $1)";
            self.execute(keys, params![run]).await?;
            let users = format!(
                "DELETE FROM run_users AS t WHERE run = $1 AND agent = $2 AND {LEFT_NO_TRACE}"
            );
            self.execute(AssertSqlSafe(users), params![run, agent]).await?;
        }
        Ok(())
    }
}
