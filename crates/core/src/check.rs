//! The verdict on a call that an agent is about to make.

use fleetward_proto::{CheckResponse, Code, Event, OutageRule, Restriction, Verdict};

use crate::config::Mode;

/// The rule of a verdict that a kill or a pause decided. Such an attempt says nothing about the
/// agent's health, so detectors pass over it.
pub const RESTRICTION_RULE: &str = "restriction";
/// The rule of a denial during an outage, which is not the agent's fault either.
pub const OUTAGE_RULE: &str = "outage";

/// Answers by the restrictions on the call's run, which come strictest first.
pub fn decide(call: &Event, restrictions: Vec<Restriction>) -> CheckResponse {
    let denial =
        restrictions.first().and_then(|strictest| Some((strictest, strictest.measure().denial()?)));
    let (verdict, code, rule, reason) = match denial {
        Some((order, code)) => (
            Verdict::Deny,
            code.as_str(),
            RESTRICTION_RULE,
            format!("{code} by {}: {}", order.ordered_by, order.reason),
        ),
        None => (Verdict::Allow, "", "default", "nothing restricts this run".to_owned()),
    };
    CheckResponse {
        verdict: verdict.into(),
        code: code.into(),
        rule: rule.into(),
        reason,
        check: call.id.clone(),
        restrictions,
        ..CheckResponse::default()
    }
}

/// What becomes of `answer` when it cannot be recorded, or a kill may have been missed. A denial
/// stands.
pub fn during_outage(
    answer: CheckResponse,
    call: &Event,
    rule: OutageRule,
    mode: Mode,
) -> CheckResponse {
    if answer.verdict() != Verdict::Allow || mode.outage_rule(rule).permits(call) {
        return answer;
    }
    CheckResponse {
        verdict: Verdict::Deny.into(),
        code: Code::Unavailable.to_string(),
        rule: OUTAGE_RULE.into(),
        reason: "the control plane cannot vouch for this call just now; try again".into(),
        ..answer
    }
}

#[cfg(test)]
mod tests {
    use fleetward_proto::{EventKind, Measure};

    use super::*;

    #[test]
    fn an_outage_lets_reads_and_model_calls_through_but_never_a_killed_run() {
        let write = Event { kind: EventKind::ToolCall.into(), ..Event::default() };
        let read = Event { read_only: true, ..write.clone() };
        let model = Event { kind: EventKind::ModelCall.into(), ..Event::default() };
        let kill = Restriction { measure: Measure::Kill.into(), ..Restriction::default() };
        let code = |call: &Event, orders: &[Restriction], mode| {
            during_outage(decide(call, orders.to_vec()), call, OutageRule::Reads, mode).code
        };

        assert_eq!(code(&read, &[], Mode::Enforce), "");
        assert_eq!(code(&model, &[], Mode::Enforce), "");
        assert_eq!(code(&write, &[], Mode::Enforce), "unavailable");
        assert_eq!(code(&write, &[], Mode::Observe), "");
        assert_eq!(code(&read, &[kill], Mode::Observe), "killed");
    }
}
