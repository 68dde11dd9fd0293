//! What expires and what holds content. One entry here puts a table under retention or erasure.

use fleetward_core::retention::{HasContent, Keep, Retention};
use fleetward_proto::{Escalation, Finding, Hold, RemediateRequest, Restriction};
use prost::Message;

use crate::Result;

/// A table, the columns of its key, how long its rows are kept, and which rows `t` have expired
/// when `$1` is that long ago.
pub(super) struct Expiring(
    pub(super) &'static str,
    pub(super) &'static str,
    pub(super) fn(&Retention) -> Keep,
    pub(super) &'static str,
);

macro_rules! escalated {
    () => {
        "EXISTS (SELECT 1 FROM escalation_records e WHERE e.run = t.run AND e.agent = t.agent)"
    };
}

/// Of a row `t` of `run_users`: nothing is left for an erasure to find through it.
macro_rules! left_no_trace {
    () => {
        concat!(
            "NOT EXISTS (SELECT 1 FROM run_records r WHERE r.run = t.run AND r.agent = t.agent)
             AND NOT EXISTS (SELECT 1 FROM decision_records d WHERE d.run = t.run)
             AND NOT EXISTS (SELECT 1 FROM event_records v WHERE v.run = t.run)
             AND NOT EXISTS (SELECT 1 FROM belief_uses b WHERE b.run = t.run) AND NOT ",
            escalated!()
        )
    };
}

pub(super) const LEFT_NO_TRACE: &str = left_no_trace!();

/// Swept in this order. Events, runs and decisions have files of their own.
#[rustfmt::skip]
pub(super) const EXPIRING: &[Expiring] = &[
    Expiring("escalation_records", "id", |keep| keep.escalations, "resolved_at < $1"),
    Expiring("finding_records", "id", |keep| keep.findings, concat!("at < $1 AND NOT ", escalated!())),
    // A rejection stands for as long as its run may ask again.
    Expiring("hold_records", "id", |keep| keep.holds,
        "asked_at < $1 AND state NOT IN ('pending', 'approved') AND NOT (state = 'rejected'
         AND EXISTS (SELECT 1 FROM run_records r WHERE r.run = t.run AND r.agent = t.agent))"),
    // The call is needed to undo its remedy, for as long as that is in force.
    Expiring("remediation_records", "id", |keep| keep.remediations,
        "due_at < $1 AND status <> 'pending'
         AND NOT EXISTS (SELECT 1 FROM restriction_records r WHERE r.id = t.id AND r.ends_at >= $1)"),
    Expiring("acknowledgements", "restriction, agent, run, instance", Retention::runs,
        "restriction IN (SELECT id FROM restriction_records WHERE ends_at < $1)"),
    // People's orders are few, and a lifted one keeps a provisional copy from coming back.
    Expiring("restriction_records", "id", Retention::runs, "ends_at < $1 AND automatic"),
    Expiring("incident_records", "id", |keep| keep.incidents, "closed_at < $1"),
    Expiring("spend_records", "day, agent, model", |keep| keep.spend, "day + 86400000000 <= $1"),
    Expiring("version_totals", "agent, version", |keep| keep.spend, "last_seen_at < $1"),
    Expiring("agent_watches", "agent", |keep| keep.spend,
        "$1 > 0 AND NOT EXISTS (SELECT 1 FROM version_totals v WHERE v.agent = t.agent)"),
    Expiring("judge_spend", "judge, day", |keep| keep.spend, "(day + 1) * 86400000000 <= $1"),
    // One that an operator has set aside stays, so that no source can make it start afresh.
    Expiring("belief_records", "id", |keep| keep.beliefs,
        "confirmed_at < $1 AND (freshness = 'expired' OR truth = 'superseded')
         AND NOT set_aside AND security = 'clean' AND retrieval IN ('normal', 'restricted')"),
    // What relied on a quarantined belief is what an inquiry needs.
    Expiring("belief_uses", "belief, run, agent, how, event", |keep| keep.beliefs,
        "at < $1 AND NOT EXISTS (SELECT 1 FROM belief_records b WHERE b.id = t.belief AND b.security <> 'clean')"),
    Expiring("belief_topics", "topic", |keep| keep.beliefs, "at < $1"),
    // Those of periods go when their period has long ended. These are of run trees.
    Expiring("budget_counters", "budget, unit, starts_at, ends_at, holder", Retention::runs,
        "ends_at = 9223372036854775807 AND touched_at < $1 AND reserved = 0
         AND NOT EXISTS (SELECT 1 FROM run_records r WHERE r.root = t.holder)"),
    Expiring("replay_events", "run, agent, log_offset", |keep| keep.escalations, concat!("$1 > 0 AND NOT ", escalated!())),
    Expiring("run_users", "run, agent, end_user", |keep| keep.decisions, concat!("$1 > 0 AND ", left_no_trace!())),
];

/// Tables with a `run` and an `agent`, whose rows go when their run is forgotten.
pub(super) const GO_WITH_RUN: &[&str] = &["run_models", "run_memories", "cases"];

/// Tables with an `end_user`, whose rows are deleted when that end user is erased.
pub(super) const GO_WITH_END_USER: &[&str] = &["belief_records"];

/// A table whose rows stay when their content goes. It has a text `id` and a protobuf `body`.
pub(super) struct Quoting {
    pub(super) table: &'static str,
    /// The rows of the run `$1` of the agent `$2`.
    pub(super) of_run: &'static str,
    /// The rows that still have content from before `$1`, if it expires with events.
    pub(super) expired: Option<&'static str>,
    /// What the other columns become.
    pub(super) set: &'static str,
    pub(super) strip: Strip,
}

const OF_RUN: &str = "run = $1 AND agent = $2";

#[rustfmt::skip]
pub(super) const QUOTING: &[Quoting] = &[
    Quoting {
        table: "hold_records", of_run: OF_RUN, strip: strip::<Hold>,
        expired: Some("asked_at < $1 AND reason <> '[removed]' AND state NOT IN ('pending', 'approved')"),
        set: "reason = '[removed]', deadline = CASE state WHEN 'pending' THEN asked_at ELSE deadline END",
    },
    Quoting {
        table: "finding_records", of_run: OF_RUN, strip: strip::<Finding>,
        expired: Some(concat!("at < $1 AND reason <> '[removed]' AND NOT ", escalated!())),
        set: "reason = '[removed]'",
    },
    Quoting {
        table: "escalation_records", of_run: OF_RUN, strip: strip::<Escalation>,
        expired: None,
        set: "reason = '[removed]'",
    },
    Quoting {
        table: "remediation_records", of_run: OF_RUN, strip: strip::<RemediateRequest>,
        expired: Some("due_at < $1 AND status <> 'pending' AND (note IS NULL OR note <> '[removed]')"),
        set: "note = '[removed]'",
    },
    Quoting {
        table: "restriction_records", strip: strip::<Restriction>,
        of_run: "automatic AND id IN (SELECT restriction FROM decision_records WHERE run = $1 AND agent = $2
                                UNION SELECT restriction FROM escalation_records WHERE run = $1 AND agent = $2)",
        expired: None,
        // With a new number, every replica reads it again.
        set: "control = (SELECT value FROM counters WHERE name = 'control')",
    },
];

/// A body less its content, or `None` if it is that of an end user other than the one given.
pub(super) type Strip = fn(&[u8], Option<&str>) -> Result<Option<Vec<u8>>>;

pub(super) fn strip<M: Message + Default + HasContent>(
    body: &[u8],
    end_user: Option<&str>,
) -> Result<Option<Vec<u8>>> {
    let mut record = M::decode(body)?;
    if end_user.is_some_and(|end_user| record.is_anothers(end_user)) {
        return Ok(None);
    }
    record.remove_content();
    Ok(Some(record.encode_to_vec()))
}
