use fleetward_proto::{FindingStatus, Identity};

use super::*;

fn finding(dimension: &str, confidence: f64, step: u32) -> Finding {
    Finding {
        id: format!("{dimension}-{step}"),
        dimension: dimension.into(),
        status: FindingStatus::Failing.into(),
        confidence,
        step,
        reason: "It is stuck.".into(),
        subject: Some(Identity { agent: "a".into(), run: "r".into(), ..Identity::default() }),
        ..Finding::default()
    }
}

fn config(defaults: &str) -> Config {
    Config::parse("test", &format!("defaults: {{ {defaults} }}")).unwrap()
}

fn describe(ruling: Option<Ruling>) -> String {
    let Some(Ruling { decision, restriction, escalation }) = ruling else { return "-".into() };
    assert_eq!(restriction.is_some(), !decision.observed && decision.verdict() != Verdict::Warn);
    assert_eq!(escalation.is_some(), !decision.observed && decision.verdict() == Verdict::Escalate);
    let words = match decision.verdict() {
        Verdict::Remediate => decision.measure().to_string(),
        verdict => verdict.to_string(),
    };
    if decision.observed { format!("({words})") } else { words }
}

/// The rulings on one run's findings, which come one at a time.
fn rulings_when(around: &Circumstances, defaults: &str, findings: &[(&str, f64, u32)]) -> String {
    let (config, mut case) = (config(defaults), Case::default());
    let rule = |&(dimension, confidence, step): &(&str, f64, u32)| {
        describe(case.rule(
            &[finding(dimension, confidence, step)],
            &config,
            |_| around.clone(),
            Timestamp::default(),
        ))
    };
    findings.iter().map(rule).collect::<Vec<_>>().join(" ")
}

fn rulings(defaults: &str, findings: &[(&str, f64, u32)]) -> String {
    rulings_when(&Circumstances::default(), defaults, findings)
}

const LOOPING: &[(&str, f64, u32)] =
    &[("loop", 0.9, 4), ("loop", 0.9, 7), ("loop", 0.9, 10), ("loop", 0.9, 13)];

#[test]
fn confidence_chooses_between_warning_escalation_and_remedy() {
    assert_eq!(rulings("", &[("cost", 0.49, 1), ("cost", 0.49, 2)]), "warn -");
    assert_eq!(rulings("", &[("cost", 0.5, 1)]), "escalate");
    assert_eq!(rulings("", &[("cost", 0.79, 1)]), "escalate");
    assert_eq!(rulings("", &[("cost", 0.8, 1)]), "pause");
}

#[test]
fn the_ladder_is_climbed_and_ends_in_one_escalation() {
    assert_eq!(rulings("gate: { reroute_to: big }", LOOPING), "steer reroute escalate -");
}

#[test]
fn rungs_without_means_are_skipped() {
    assert_eq!(rulings("", LOOPING), "steer escalate - -");
    let rollback = "gate: { allow: [rollback], loop: { remedies: [rollback] } }";
    assert_eq!(rulings(rollback, LOOPING), "escalate - - -");
    assert_eq!(rulings(&format!("remediator: ops, {rollback}"), LOOPING), "rollback escalate - -");
}

#[test]
fn a_remedy_off_the_allow_list_escalates() {
    assert_eq!(
        rulings("remediator: ops, gate: { loop: { remedies: [rollback] } }", LOOPING),
        "escalate - - -"
    );
}

#[test]
fn a_remedy_that_does_not_work_is_not_repeated_for_ever() {
    assert_eq!(
        rulings("gate: { reroute_to: big, loop: { remedies: [reroute] } }", LOOPING),
        "reroute escalate - -"
    );
}

#[test]
fn a_run_that_recovered_starts_at_the_bottom() {
    assert_eq!(
        rulings("", &[("loop", 0.9, 4), ("loop", 0.9, 25), ("loop", 0.9, 28)]),
        "steer steer escalate"
    );
}

#[test]
fn a_paused_run_gets_no_second_ruling_from_another_detector() {
    assert_eq!(rulings("", &[("cost", 0.9, 1), ("drift", 0.6, 2)]), "pause -");
}

#[test]
fn observing_one_detector_leaves_the_others_in_force() {
    let findings = [LOOPING, &[("cost", 0.9, 14)]].concat();
    assert_eq!(
        rulings("gate: { loop: { mode: observe } }", &findings),
        "(steer) (escalate) - - pause"
    );
    assert_eq!(rulings("mode: observe", &findings), "(steer) (escalate) - - -");
}

#[test]
fn a_run_that_was_only_observed_is_stopped_once_enforcement_begins() {
    let mut case = Case::default();
    let mut rule = |defaults, step| {
        describe(case.rule(
            &[finding("cost", 0.9, step)],
            &config(defaults),
            |_| Circumstances::default(),
            Timestamp::default(),
        ))
    };
    assert_eq!([rule("mode: observe", 1), rule("", 2)], ["(pause)", "pause"]);
}

#[test]
fn incidents_and_the_cap_hold_the_gate_back() {
    let incident = Circumstances { incident: Some("inc_1".into()), ..Circumstances::default() };
    assert_eq!(rulings_when(&incident, "", LOOPING), "warn - - -");
    let capped = Circumstances { pauses_capped: true, ..Circumstances::default() };
    assert_eq!(rulings_when(&capped, "", LOOPING), "steer warn - -");
}

#[test]
fn the_worst_finding_wins_in_any_order() {
    let degraded = Finding { status: FindingStatus::Degraded.into(), ..finding("drift", 0.95, 1) };
    let mut findings = vec![finding("loop", 0.3, 1), degraded, finding("cost", 0.9, 1)];
    for _ in 0..findings.len() {
        findings.rotate_left(1);
        let ruling = Case::default().rule(
            &findings,
            &config(""),
            |_| Circumstances::default(),
            Timestamp::default(),
        );
        let decision = ruling.unwrap().decision;
        assert_eq!((decision.dimension.as_str(), decision.findings.len()), ("cost", 3));
    }
}
