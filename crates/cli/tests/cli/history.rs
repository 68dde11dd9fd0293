//! `runs`, `timeline`, `decisions` and `tail`.

use fleetward_proto::Event;
use rustix::process::Signal;

use crate::harness::{Plane, Ran, Running, assert_says, eventually};
use crate::samples::step;

#[test]
fn runs_are_filtered_and_a_cut_list_says_so() {
    let plane = Plane::start();
    let costly = Event { cost_micros: Some(1_250_000), ..step("billing", "b1", "charge", "ok") };
    plane.record([costly, step("support", "s1", "reply", "ok")]);

    let billing = plane.ok("runs --agent billing --since 1h");
    assert_says(&billing, &["b1", "running", "$1.25"]);
    assert!(!billing.contains("s1"), "{billing}");
    assert_says(&plane.ok("runs --since 2999-01-01T00:00:00Z"), &["No runs"]);
    assert_says(&Ran::of(&mut plane.command("runs -n 1")).stderr, &["--limit"]);
}

#[test]
fn a_timeline_comes_whole_and_in_order() {
    let plane = Plane::start();
    let results: Vec<_> = (0..1200).map(|number| format!("row {number}")).collect();
    plane.record(results.iter().map(|result| step("etl", "long", "read", result)));

    let entries = plane.json_lines("timeline long");
    let shown: Vec<_> = entries.iter().filter_map(|it| it["event"]["result"].as_str()).collect();
    assert_eq!(shown, results);
}

#[test]
fn a_denied_call_shows_in_the_decisions_and_the_timeline() {
    let plane = Plane::start();
    plane.ok("kill --agent billing --reason 'double charges'");
    plane.denial("billing", "b1");
    plane.denial("support", "s1");

    let denied = eventually("the denial", || {
        Some(plane.ok("decisions --verdict deny,hold")).filter(|said| said.contains("b1"))
    });
    assert_says(&denied, &["deny", "search", "double charges"]);
    assert!(!denied.contains("s1"), "{denied}");
    assert_says(&plane.ok("timeline b1"), &["tool_call", "> deny"]);
}

#[test]
fn agents_that_share_a_run_id_are_kept_apart() {
    let plane = Plane::start();
    let steps = [("billing", "one"), ("support", "two"), ("billing", "three")];
    plane.record(steps.map(|(agent, result)| step(agent, "job-1", "search", result)));
    assert_says(&plane.ok("timeline job-1"), &["billing job-1", "support job-1"]);
    let steps = |flags: &str| {
        let reports = plane.json_lines(&format!("replay --since 1h {flags}"));
        Vec::from_iter(reports.iter().filter_map(|report| report["steps"].as_u64()))
    };
    assert_eq!(steps(""), [2, 1]);
    assert_eq!(steps("--agent support"), [1]);
}

#[test]
fn a_global_flag_may_stand_before_any_subcommand() {
    let plane = Plane::start();
    for command in ["approvals", "beliefs", "budgets", "escalations", "notifications"] {
        assert_eq!(
            plane.ok(&format!("{command} --json list")),
            plane.ok(&format!("{command} --json"))
        );
    }
}

#[test]
fn tail_follows_one_agent_until_the_plane_goes() {
    let mut plane = Plane::start();
    let mut tail = Running::start(&mut plane.command("tail --agent billing"));
    tail.stderr.with("Following");

    plane.record([step("support", "s1", "reply", "sent")]);
    plane.record([step("billing", "b1", "charge", "paid")]);
    assert_says(&tail.stdout.with("tool_result"), &["billing b1", "charge", "paid"]);

    plane.server.signal(Signal::TERM);
    assert!(plane.server.wait().success());
    assert_eq!(tail.wait().code(), Some(1));
}

#[test]
fn an_agents_text_cannot_drive_the_terminal() {
    const HOSTILE: &str = "x\x1b[2J\r\nforged\u{9b}\u{202e}";
    let plane = Plane::start();
    plane.record([Event { goal: HOSTILE.into(), ..step(HOSTILE, "r", HOSTILE, HOSTILE) }]);

    let lines = ["runs", "runs --json", "timeline r", "export", "kill --run r --reason x --wait 0"];
    for line in lines {
        let said = plane.ok(line);
        assert_says(&said, &["forged"]);
        assert!(!said.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{line}: {said:?}");
        assert!(!said.contains("\nforged"), "{line}: {said:?}");
    }
    assert_eq!(plane.json("runs")["runs"][0]["goal"], HOSTILE);
}
