//! Decisions, and the findings behind them.

use std::collections::{BTreeMap, HashSet};

use fleetward_core::ledger::{CONTROL_CHAIN, partition_chain};
use fleetward_proto::{Decision, Finding, ListDecisionsRequest, Named};
use prost::Message;

use super::query::{Select, unless_empty, unless_zero};
use super::{Control, Param, Session, params};
use crate::Result;
use crate::keys::Keys;

/// With `decided_at`, the columns of the `decisions` view. An audit compares each with the body.
pub(super) const COPIED_COLUMNS: &str =
    "id, chain, entry, agent, run, verdict, reason, rule, decided_by, event, tool, step, measure, dimension,
     restriction, supersedes, code, risk, hold, asked_by, args_digest, policy_version, observed, trace_id";

pub(super) fn copied_values<'a>(
    chain: &'a str,
    entry: u64,
    decision: &'a Decision,
) -> Vec<Param<'a>> {
    params![
        &decision.id,
        chain,
        entry,
        unless_empty(&decision.agent),
        unless_empty(&decision.run),
        decision.verdict().name(),
        &decision.reason,
        &decision.rule,
        &decision.decided_by,
        unless_empty(&decision.event),
        unless_empty(&decision.tool),
        unless_zero(decision.step),
        unless_empty(decision.measure().name()),
        unless_empty(&decision.dimension),
        unless_empty(&decision.restriction),
        unless_empty(&decision.supersedes),
        unless_empty(&decision.code),
        decision.risk,
        unless_empty(&decision.hold),
        unless_empty(&decision.asked_by),
        unless_empty(&decision.args_digest),
        &decision.policy_version,
        decision.observed,
        trace_id(&decision.traceparent),
    ]
}

fn trace_id(traceparent: &str) -> Option<&str> {
    traceparent.split('-').nth(1)
}

impl Control {
    /// Records rulings and operators' acts.
    pub async fn decide(&mut self, decisions: &[Decision]) -> Result<()> {
        if decisions.is_empty() {
            return Ok(());
        }
        let (signer, number) = (self.keys.signer(), self.number);
        let chain = [(CONTROL_CHAIN.into(), decisions.iter().collect())];
        self.insert_decisions(&signer, chain.into(), Some(number)).await
    }

    /// Returns the ids of the findings that were not stored already.
    pub async fn insert_findings(&mut self, findings: &[&Finding]) -> Result<HashSet<String>> {
        let rows = findings.iter().filter_map(|finding| {
            let subject = finding.subject.as_ref()?;
            Some(params![
                &finding.id,
                &subject.agent,
                &subject.run,
                &finding.source,
                &finding.dimension,
                finding.status().name(),
                finding.confidence,
                &finding.reason,
                unless_empty(&finding.event),
                unless_zero(finding.step),
                finding.at.unwrap_or_default(),
                trace_id(&finding.traceparent),
                finding.encode_to_vec(),
            ])
        });
        let target = "finding_records (id, agent, run, source, dimension, status, confidence, reason, event, step, at, trace_id, body)";
        self.insert(target, rows.collect(), "ON CONFLICT DO NOTHING RETURNING id")
            .await?
            .iter()
            .map(|row| row.get(0))
            .collect()
    }
}

impl Session {
    /// Records decisions that came through the log, each in the chain of its partition. It needs a
    /// transaction.
    pub async fn insert_verdicts(
        &mut self,
        keys: &Keys,
        verdicts: &[(u32, Decision)],
    ) -> Result<()> {
        let mut by_partition = BTreeMap::<_, Vec<_>>::new();
        for (partition, verdict) in verdicts {
            by_partition.entry(*partition).or_default().push(verdict);
        }
        let chains = by_partition.into_iter().map(|(number, all)| (partition_chain(number), all));
        self.insert_decisions(&keys.signer(), chains.collect(), None).await
    }

    pub async fn decisions(&mut self, wanted: &ListDecisionsRequest) -> Result<Vec<Decision>> {
        let select = Select::new("SELECT body FROM decision_records")
            .and("agent =", unless_empty(&wanted.agent))
            .and("run =", unless_empty(&wanted.run))
            .and_in("verdict", wanted.verdicts().map(|verdict| verdict.name()))
            .page("decided_at DESC, step DESC", wanted.limit);
        self.select_messages(select).await
    }

    /// Every decision about a run, oldest first, and whether its event is one of that run's. An
    /// empty `agent` means any.
    pub async fn decisions_of_run(
        &mut self,
        agent: &str,
        run: &str,
    ) -> Result<Vec<(Decision, bool)>> {
        let query = "SELECT body, agent IS NOT NULL AND event IS NOT NULL AND (agent, event) IN (SELECT agent, id FROM event_records WHERE run = $1)
                     FROM decision_records WHERE run = $1 AND ($2 = '' OR agent IS NULL OR agent = $2)
                     ORDER BY decided_at, step";
        self.rows(query, params![run, agent])
            .await?
            .iter()
            .map(|row| Ok((row.message(0)?, row.get(1)?)))
            .collect()
    }

    /// The rulings and operators' acts of the control numbers past `after`, up to `through`.
    pub async fn decisions_between(&mut self, after: i64, through: i64) -> Result<Vec<Decision>> {
        let query = "SELECT body FROM decision_records WHERE control > $1 AND control <= $2 ORDER BY control, step";
        self.messages(query, params![after, through]).await
    }

    /// Oldest first. An empty `agent` means any.
    pub async fn findings_of_run(&mut self, agent: &str, run: &str) -> Result<Vec<Finding>> {
        let query = "SELECT body FROM finding_records WHERE run = $1 AND ($2 = '' OR agent = $2) ORDER BY at, step";
        self.messages(query, params![run, agent]).await
    }
}
