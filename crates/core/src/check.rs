//! The verdict on a call that an agent is about to make.
//!
//! The strictest word wins: restrictions, then the policy, then any approval, then budgets.

use fleetward_proto::{
    CheckResponse, Code, Decision, Event, OutageRule, Restriction, Severity, Timestamp, Verdict,
};

use crate::Config;
use crate::config::{Capture, Mode};
pub use crate::content::Content;
use crate::memory::Concern;
use crate::policy::{Judgement, RunMemory};

/// Who verdicts are from.
pub const GATEWAY: &str = "gateway";
/// The rule of a verdict that a kill or a pause decided.
const RESTRICTION_RULE: &str = "restriction";
const OUTAGE_RULE: &str = "outage";

/// What is known of a call's run when it asks.
#[derive(Debug, Default)]
pub struct Situation {
    /// Strictest first.
    pub restrictions: Vec<Restriction>,
    pub severity: Severity,
    pub memory: RunMemory,
    /// What the memory firewall found, if it was asked.
    pub concern: Option<Concern>,
}

/// Answers by the restrictions and the policy. A `Hold` is not yet tied to a hold.
pub fn decide(
    call: &Event,
    content: &Content,
    situation: &Situation,
    config: &Config,
) -> CheckResponse {
    let settings = config.settings(call.into());
    let answer = CheckResponse {
        check: call.id.clone(),
        outage: settings.mode.outage_rule(settings.outage).into(),
        policy_version: config.version.clone(),
        ..CheckResponse::default()
    };
    let answer = under(&situation.restrictions, answer);
    if answer.verdict() == Verdict::Deny {
        return answer;
    }
    let Judgement { verdict, code, rule, reason, risk } = config
        .policy
        .judge(call, &content.args, situation.severity, &situation.memory)
        .given(situation.concern.as_ref());
    // A reason may quote the call, and it goes on the record.
    let reason = match settings.capture {
        Capture::Content => reason,
        Capture::None => format!("decided by the rule `{rule}`; this agent's content is not kept"),
    };
    let code = code.map(|code| code.to_string()).unwrap_or_default();
    as_mode_says(
        CheckResponse { verdict: verdict.into(), code, rule, reason, risk, ..answer },
        settings.mode,
    )
}

/// `answer` with the restrictions in force, and denied if one of them stops the run.
pub fn under(restrictions: &[Restriction], answer: CheckResponse) -> CheckResponse {
    let answer = CheckResponse { restrictions: restrictions.to_vec(), ..answer };
    match restrictions
        .first()
        .and_then(|strictest| Some((strictest, strictest.measure().denial()?)))
    {
        Some((order, code)) => deny(
            answer,
            code,
            RESTRICTION_RULE,
            format!("{code} by {}: {}", order.ordered_by, order.reason),
        ),
        None => answer,
    }
}

pub fn deny(
    answer: CheckResponse,
    code: Code,
    rule: &str,
    reason: impl Into<String>,
) -> CheckResponse {
    let (verdict, observed) = (Verdict::Deny.into(), Verdict::Unspecified.into());
    CheckResponse {
        verdict,
        observed,
        code: code.to_string(),
        rule: rule.to_owned(),
        reason: reason.into(),
        ..answer
    }
}

/// In observe mode a hold or a denial becomes an allow that says what it would have been.
pub fn as_mode_says(answer: CheckResponse, mode: Mode) -> CheckResponse {
    if mode == Mode::Enforce || answer.verdict() == Verdict::Allow {
        return answer;
    }
    CheckResponse {
        observed: answer.verdict,
        verdict: Verdict::Allow.into(),
        code: String::new(),
        ..answer
    }
}

/// What becomes of `answer` when it cannot be recorded, or a kill may have been missed. A denial
/// or a hold stands.
pub fn during_outage(
    answer: CheckResponse,
    call: &Event,
    rule: OutageRule,
    mode: Mode,
) -> CheckResponse {
    if answer.verdict() != Verdict::Allow || mode.outage_rule(rule).permits(call) {
        answer
    } else {
        unavailable(answer)
    }
}

pub fn unavailable(answer: CheckResponse) -> CheckResponse {
    deny(
        answer,
        Code::Unavailable,
        OUTAGE_RULE,
        "the control plane cannot vouch for this call just now; try again",
    )
}

/// The record of the answer that the agent gets.
pub fn record_of(
    answer: &CheckResponse,
    call: &Event,
    content: &Content,
    asked_by: &str,
    now: Timestamp,
) -> Decision {
    let stop = answer.restrictions.first().filter(|strictest| strictest.stops());
    let observed = answer.observed() != Verdict::Unspecified;
    Decision {
        id: answer.decision.clone(),
        verdict: if observed { answer.observed } else { answer.verdict },
        observed,
        code: answer.code.clone(),
        reason: answer.reason.clone(),
        rule: answer.rule.clone(),
        risk: answer.risk,
        hold: answer.hold.clone(),
        decided_by: GATEWAY.into(),
        decided_at: Some(now),
        asked_by: asked_by.to_owned(),
        agent: call.agent.clone(),
        run: call.run.clone(),
        event: call.id.clone(),
        tool: call.tool.clone(),
        args_digest: content.args_digest.clone(),
        measure: stop.map(|order| order.measure).unwrap_or_default(),
        restriction: stop.map(|order| order.id.clone()).unwrap_or_default(),
        policy_version: answer.policy_version.clone(),
        detectors_behind: answer.detectors_behind,
        ..Decision::default()
    }
}

/// What a model's client is told of a call that was not allowed.
pub fn explain(callee: &str, CheckResponse { code, reason, hold, .. }: &CheckResponse) -> String {
    if *code == Code::Held {
        format!("the call to {callee} waits for approval as {hold}: {reason}")
    } else {
        format!("the call to {callee} is refused ({code}): {reason}")
    }
}

/// Whether the call was refused for what it is, and so counts as a failed attempt. A kill, an
/// outage or a spent budget says nothing about the agent's health.
pub fn is_refusal_of_the_call(check: &Decision) -> bool {
    check.code == Code::Denied || check.code == Code::Rejected
}

#[cfg(test)]
mod tests {
    use fleetward_proto::{EventKind, Measure};

    use super::*;

    #[test]
    fn an_outage_lets_reads_and_model_calls_through_but_never_a_killed_run() {
        let write =
            Event { kind: EventKind::ToolCall.into(), tool: "note".into(), ..Event::default() };
        let read = Event { read_only: true, ..write.clone() };
        let model = Event { kind: EventKind::ModelCall.into(), ..Event::default() };
        let kill = Restriction { measure: Measure::Kill.into(), ..Restriction::default() };
        let code = |call: &Event, orders: &[Restriction], mode| {
            let situation = Situation { restrictions: orders.to_vec(), ..Situation::default() };
            let answer = decide(call, &Content::of(call).unwrap(), &situation, &Config::default());
            during_outage(answer, call, OutageRule::Reads, mode).code
        };

        assert_eq!(code(&read, &[], Mode::Enforce), "");
        assert_eq!(code(&model, &[], Mode::Enforce), "");
        assert_eq!(code(&write, &[], Mode::Enforce), "unavailable");
        assert_eq!(code(&write, &[], Mode::Observe), "");
        assert_eq!(code(&read, &[kill], Mode::Observe), "killed");
    }

    #[test]
    fn no_reason_quotes_a_call_whose_content_is_not_kept() {
        let args = Some(serde_json::json!({ "command": "rm -rf /srv/patients" }).into());
        let call = Event {
            kind: EventKind::ToolCall.into(),
            tool: "bash".into(),
            args,
            ..Event::default()
        };
        let quotes_it = |yaml| {
            let config = Config::parse("test", yaml).unwrap();
            decide(&call, &Content::of(&call).unwrap(), &Situation::default(), &config)
                .reason
                .contains("patients")
        };
        assert_eq!(["", "defaults: { capture: none }"].map(quotes_it), [true, false]);
    }
}
