//! `kill`, `pause`, `suspend`, `resume` and `restrictions`.

use std::time::{Duration, Instant};

use fleetward_proto::{Event, Measure, RestrictRequest, Scope};
use serde_json::json;

use crate::harness::{Plane, Running, Shell, assert_says, block_on};
use crate::samples::step;

#[test]
fn a_kill_binds_its_scope_until_it_is_resumed() {
    let plane = Plane::start();
    // With no live run there is nobody to wait for, so this does not take a day.
    let said = plane.ok("kill --agent billing --reason 'double charges' --wait 1d");
    assert_says(&said, &["Killed agent billing", "No live run"]);
    assert_eq!([plane.denial("billing", "b1"), plane.denial("support", "s1")], ["killed", ""]);
    assert_says(&plane.ok("status"), &["agent billing", "double charges"]);

    let undo = said.lines().next().unwrap().split_once("fleetward ").unwrap().1;
    assert_says(&plane.ok(undo), &["Lifted 1 restriction:"]);
    assert_eq!(plane.denial("billing", "b1"), "");
}

#[test]
fn each_flag_makes_its_scope() {
    let plane = Plane::start();
    let scope =
        |flags| plane.json(&format!("pause {flags} --reason test"))["restriction"]["scope"].take();
    assert_eq!(scope("--fleet"), json!({ "fleet": true }));
    assert_eq!(scope("--run r --agent a"), json!({ "fleet": false, "agent": "a", "run": "r" }));
    assert_eq!(scope("--label a=1 --label b=x=y")["labels"], json!({ "a": "1", "b": "x=y" }));
}

#[test]
fn a_doubtful_scope_is_refused() {
    let shell = Shell::new();
    assert_says(&shell.fails("kill --reason test"), &["--fleet"]);
    assert_says(&shell.fails("kill --agent billing"), &["--reason"]);
    assert_says(&shell.fails("kill --fleet --agent a --reason test"), &["cannot be used with"]);
    assert_says(&shell.fails("kill --agent '' --label a=1 --reason test"), &["blank"]);
    assert_says(&shell.fails("kill --label a=1 --label a=2 --reason test"), &["twice"]);
    assert_says(&shell.fails("resume"), &["--fleet"]);
}

#[test]
fn a_kill_waits_for_live_runs_and_shows_who_has_stopped() {
    let plane = Plane::start();
    plane.record([step("billing", "b1", "charge", "ok"), step("support", "s1", "reply", "ok")]);
    let mut kill = Running::start(&mut plane.command("kill --agent billing --reason x --wait 1d"));
    let order = kill.stdout.with("Killed");
    let id = order.split_whitespace().next_back().unwrap();

    plane.acknowledge(id, "billing", "b1");
    assert_says(&kill.stdout.with("b1"), &["billing", "worker:7"]);
    assert!(kill.wait().success());
    assert_says(&plane.ok(&format!("restrictions show {id}")), &["1 run", "worker:7"]);
}

#[test]
fn runs_that_stay_silent_are_named() {
    let plane = Plane::start();
    let child = Event { parent: "top".into(), ..step("coder", "leaf", "edit", "ok") };
    plane.record([step("planner", "top", "plan", "ok"), step("coder", "other", "edit", "ok")]);
    plane.record([child]);

    let said = plane.ok("pause --run top --reason test --wait 0");
    assert_says(&said, &["2 runs did not acknowledge", "leaf", "restrictions show"]);
    assert!(!said.contains("other"), "{said}");
}

#[test]
fn resume_says_when_nothing_matched_and_what_still_binds() {
    let plane = Plane::start();
    let labels = [("team".to_owned(), "payments".to_owned())].into();
    plane.record([Event { labels, ..step("billing", "b1", "charge", "ok") }]);
    plane.ok("kill --fleet --reason everyone --wait 0");
    plane.ok("pause --label team=payments --reason 'its team' --wait 0");
    plane.ok("kill --agent support --reason unrelated");

    let said = plane.ok("resume --agent billing");
    assert_says(&said, &["Nothing matched", "Still in force", "everyone", "its team"]);
    assert!(!said.contains("unrelated"), "{said}");
    assert_says(&plane.ok("resume --fleet"), &["Lifted 1", "Still in force", "unrelated"]);
}

#[test]
fn undoing_a_wide_kill_leaves_the_gates_pauses() {
    let plane = Plane::start();
    plane.escalate("billing", "b1");
    plane.ok("kill --fleet --reason test --wait 0");

    assert_says(&plane.ok("resume --fleet"), &["Lifted 1", "Still in force", "It is rude."]);
    assert_eq!([plane.denial("billing", "b1"), plane.denial("billing", "b2")], ["paused", ""]);
}

#[test]
fn a_suspension_is_lifted_only_by_name() {
    let plane = Plane::start();
    assert_says(&plane.ok("suspend --reason drill"), &["Suspended", "the fleet"]);
    assert_says(&plane.ok("resume --fleet"), &["Nothing matched", "suspend"]);
    assert_eq!(plane.json("resume --automation")["lifted"][0]["measure"], "suspend");
    assert!(plane.in_force().is_empty());
}

#[test]
fn a_dry_run_lifts_nothing_and_a_paced_release_takes_its_time() {
    let plane = Plane::start();
    for run in ["b1", "b2", "b3"] {
        plane.escalate("billing", run);
    }
    assert_says(&plane.ok("resume --detector loop"), &["Nothing matched"]);
    assert_says(&plane.ok("resume --detector tone --dry-run"), &["Would lift 3"]);
    assert_eq!(plane.in_force().len(), 3);

    let started = Instant::now();
    assert_says(&plane.ok("resume --detector tone --pace 5"), &["Lifted 3"]);
    assert!(started.elapsed() >= Duration::from_millis(400));
    assert!(plane.in_force().is_empty());
}

#[test]
fn resume_goes_past_what_one_call_lifts() {
    const ORDERS: usize = 1001;
    let plane = Plane::start();
    block_on(async {
        let mut operator = plane.connection().operator().unwrap();
        for number in 0..ORDERS {
            let (scope, reason) = (Some(Scope::agent("billing")), format!("order {number}"));
            let request = RestrictRequest { measure: Measure::Pause.into(), scope, reason };
            operator.restrict(request).await.unwrap();
        }
    });
    assert_eq!(plane.json("resume --agent billing")["lifted"].as_array().unwrap().len(), ORDERS);
    assert!(plane.in_force().is_empty());
}
