//! Look-ups for people who are finding their way from one record to the next.

use fleetward_proto::{Decision, Named, Run, Scope, Timestamp, Verdict};

use super::query::{Select, unless_empty};
use super::{Session, params};
use crate::Result;

/// Every field that is set must match.
#[derive(Clone, Debug, Default)]
pub struct DecisionFilter {
    pub agent: String,
    pub run: String,
    pub verdict: Option<Verdict>,
    /// Leave out the checks that were allowed.
    pub interventions: bool,
    pub dimension: String,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// The time and id of the last decision on the page before.
    pub after: Option<(Timestamp, String)>,
}

/// How a call to a remediator is getting on.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub remediator: String,
    pub status: String,
    pub attempts: u64,
    pub note: String,
}

impl Session {
    pub async fn decision(&mut self, id: &str) -> Result<Option<Decision>> {
        Ok(self
            .messages("SELECT body FROM decision_records WHERE id = $1", params![id])
            .await?
            .pop())
    }

    /// Newest first.
    pub async fn find_decisions(
        &mut self,
        filter: &DecisionFilter,
        limit: u32,
    ) -> Result<Vec<Decision>> {
        let is_rare = filter.interventions
            || !filter.dimension.is_empty()
            || filter.verdict.is_some_and(|verdict| verdict != Verdict::Allow);
        let mut select = Select::new("SELECT body FROM decision_records")
            // Said even where it follows from the rest, so that the small indexes are used.
            .only_if(is_rare, "verdict <> 'allow'")
            .and("verdict =", filter.verdict.map(Named::name))
            .and("agent =", unless_empty(&filter.agent))
            .and("run =", unless_empty(&filter.run))
            .and("dimension =", unless_empty(&filter.dimension))
            .and("decided_at >=", filter.since)
            .and("decided_at <", filter.until);
        if let Some((at, id)) = &filter.after {
            select = select.and("decided_at <=", Some(*at)).and("(decided_at <", Some(*at));
            select = select.push("OR id <").bind(id).push(")");
        }
        self.select_messages(select.page("decided_at DESC, id DESC", limit)).await
    }

    /// Oldest first: the decisions on these events of a run, and the rulings and acts that are on
    /// none of its events. A long run has far too many others to read for each page.
    pub async fn decisions_on(
        &mut self,
        agent: &str,
        run: &str,
        events: &[&str],
    ) -> Result<Vec<Decision>> {
        let select = Select { params: params![run, agent], ..Select::new("SELECT body FROM decision_records") }
            .push(
                "AND run = $1 AND (agent IS NULL OR agent = $2) AND (control IS NOT NULL AND
                     (event IS NULL OR event NOT IN (SELECT id FROM event_records WHERE run = $1 AND agent = $2)) OR",
            )
            .push(if events.is_empty() { "FALSE" } else { "TRUE" })
            .and_in("event", events.iter().copied())
            .push(") ORDER BY decided_at, step");
        self.select_messages(select).await
    }

    /// The unfinished runs heard from `since` that `scope` might bind, and whether each has
    /// acknowledged `restriction`. They have only their identity and lineage.
    pub async fn live_runs_near(
        &mut self,
        scope: &Scope,
        since: Timestamp,
        restriction: &str,
        limit: u32,
    ) -> Result<Vec<(Run, bool)>> {
        let select = Select::new(
            "SELECT body, EXISTS (SELECT 1 FROM acknowledgements a WHERE a.restriction = $1 AND a.agent = r.agent AND a.run = r.run)
             FROM run_records r",
        );
        let mut select = Select { params: params![restriction], ..select }
            .push("AND ended_at IS NULL")
            .and("last_seen_at >=", Some(since));
        if !scope.run.is_empty() {
            // A root that has sent nothing itself is known only from its descendants.
            select = select
                .push("AND root IN (SELECT root FROM run_records WHERE run =")
                .bind(&scope.run);
            select = select.push("UNION SELECT CAST(").bind(&scope.run).push("AS text))");
        } else if !scope.agent.is_empty() {
            select = select.push("AND root IN (SELECT root FROM run_records WHERE agent =");
            select = select.bind(&scope.agent).push(")");
        }
        let rows = self.select(select.page("last_seen_at DESC", limit)).await?;
        rows.iter().map(|row| Ok((row.message(0)?, row.get(1)?))).collect()
    }

    /// The runs that these dependencies have failed lately: agent, run and how often.
    pub async fn runs_failed_by(
        &mut self,
        dependencies: &[String],
        limit: u32,
    ) -> Result<Vec<(String, String, u64)>> {
        if dependencies.is_empty() {
            return Ok(Vec::new());
        }
        let select = Select::new("SELECT agent, run, failures FROM dependency_failures")
            .and_in("dependency", dependencies)
            .page("failed_at DESC", limit);
        let rows = self.select(select).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?, row.count(2)?))).collect()
    }

    pub async fn delivery_of(&mut self, restriction: &str) -> Result<Option<Delivery>> {
        let query = "SELECT remediator, status, attempts, coalesce(note, '') FROM remediation_records WHERE id = $1";
        let Some(row) = self.rows(query, params![restriction]).await?.pop() else {
            return Ok(None);
        };
        Ok(Some(Delivery {
            remediator: row.get(0)?,
            status: row.get(1)?,
            attempts: row.count(2)?,
            note: row.get(3)?,
        }))
    }
}
