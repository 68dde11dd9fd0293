//! Failures: the agent's own, and those of what it depends on.

use std::time::Duration;

use fleetward_proto::{Event, EventKind, Measure, Verdict};
use serde_json::json;

use crate::plane::*;

const NO_LOOPS: &str = "detectors: { loop: { enabled: false } }";

/// Twelve calls of one reply, of which the first `bad` fail alike.
fn reply(turn: usize, bad: usize) -> impl Iterator<Item = Event> {
    (0..12).map(move |n| {
        let args = json!({"row": n, "version": turn});
        let step = if n < bad {
            failed("put", args, "`due` must be a date")
        } else {
            ok("put", args, "ok")
        };
        Event { turn: word(turn), ..step }
    })
}

#[test]
fn fs_parallel_errors() {
    assert_left_alone(reply(0, 8).chain(reply(1, 0)));
    assert_left_alone(reply(0, 12).chain(reply(1, 12)).chain(reply(2, 0)));

    let plane = Plane::after("", rounds(12, |turn| reply(turn, 8)));
    assert!(plane.stopped_at().is_some_and(|at| at <= 8 * 12), "{}", plane.story());
}

#[test]
fn a_named_turn_is_one_attempt_unless_it_never_ends() {
    let in_turn = |event| Event { turn: "t1".into(), ..event };
    let failure = |n: usize| failed("put", json!(n), "bad date");
    assert_left_alone(rounds(200, |n| [in_turn(failure(n))]));

    let calls = rounds(200, |n| [in_turn(Event { call_id: word(n), ..call("put", json!(n)) })]);
    assert_left_alone(calls.chain(rounds(200, |n| [Event { call_id: word(n), ..failure(n) }])));

    let stuck = Plane::after("", rounds(450, |_| [in_turn(failure(0))])).story();
    assert!(stuck.contains("escalate@"), "{stuck}");
}

#[test]
fn calls_made_before_any_result_are_one_attempt() {
    let calls = rounds(12, |n| [Event { call_id: word(n), ..call("put", json!(n)) }]);
    let results = rounds(12, |n| {
        [Event { call_id: word(n), args: None, ..failed("", json!(0), "bad date") }]
    });
    assert_left_alone(calls.chain(results));
}

#[test]
fn the_limit_is_eight_failed_attempts_in_a_row() {
    let failures = rounds(20, |n| [failed("put", json!(n), "`due` must be a date")]);
    assert_eq!(Plane::after(NO_LOOPS, failures).story(), "steer@8 escalate@11");
}

#[test]
fn trial_and_error_gets_longer() {
    let tries = |count| {
        rounds(count, |n| [failed("shell", json!(word(n)), format!("{} is missing", word(n)))])
    };
    assert_left_alone(tries(23));
    assert_eq!(Plane::after("", tries(30)).story(), "steer@24 escalate@27");
    let after_a_repeat = tries(1).chain(tries(30));
    assert_eq!(Plane::after("", after_a_repeat).story(), "steer@16 escalate@19");
}

#[test]
fn a_rare_success_does_not_hide_a_high_rate() {
    let steps =
        rounds(60, |n| [if n % 10 == 9 { edit(n) } else { failed("put", json!(n), word(n)) }]);
    let plane = Plane::after("", steps);
    assert_eq!(plane.story(), "steer@31 escalate@34");
    assert!(plane.findings[0].reason.starts_with("28 of the last 32 attempts"));
}

#[test]
fn a_dependency_is_not_blamed_on_the_run_before_others_can_report_it() {
    let mut plane = Plane::new("");
    plane.pace = Duration::from_millis(5);
    plane.emit_all(rounds(2000, |_| [model_down()]));
    assert_eq!(plane.findings, []);

    plane.emit_all([model_down()]);
    let [finding] = &plane.findings[..] else { panic!("{:?}", plane.findings) };
    assert_eq!((&*finding.dimension, &*finding.dependency), ("errors", "model:small"));
}

#[test]
fn a_dependency_that_fails_one_run_alone_stops_it() {
    let down = rounds(30, |_| [failed("db", json!({}), "connection refused")]);
    let plane = Plane::after("", down);
    assert_eq!(plane.story(), "steer@5 escalate@8");
    assert!(plane.findings.iter().all(|finding| finding.dependency == "tool:db"));
}

#[test]
fn ou_fleet_outage() {
    let mut plane = Plane::new("");
    plane.incident = Some("model:small");
    let report =
        Event { result: Some(json!("the model call failed").into()), ..event(EventKind::Error) };
    plane.emit_all(rounds(200, |_| [model_down(), report.clone(), shell("sleep 2", "")]));
    assert!(
        plane.rulings.iter().all(|ruling| ruling.verdict() == Verdict::Warn),
        "{}",
        plane.story()
    );

    // The incident is over, and a stray failure starts from nothing.
    plane.incident = None;
    plane.findings.clear();
    plane.emit_all(rounds(10, |n| {
        [response(900), edit(n), response(900), edit(n + 50), model_down()]
    }));
    assert_eq!(plane.findings, []);
}

#[test]
fn a_loop_is_still_caught_during_an_outage() {
    let mut plane = Plane::new("");
    plane.incident = Some("model:small");
    plane.emit_all(rounds(20, |_| [model_down(), shell("cat notes", "nothing")]));
    let pause = plane.ordered(Measure::Pause).next().unwrap();
    assert_eq!(pause.dimension, "loop");
    assert!(plane.findings.iter().all(|it| it.dependency.is_empty() == (it.dimension == "loop")));
}

#[test]
fn a_model_that_fails_every_other_time_makes_one_escalation() {
    let plane = Plane::after("", rounds(50, |_| [response(100), model_down()]));
    let verdicts: Vec<_> = plane.rulings.iter().map(|ruling| ruling.verdict()).collect();
    assert_eq!(verdicts, [Verdict::Remediate, Verdict::Escalate]);
}
