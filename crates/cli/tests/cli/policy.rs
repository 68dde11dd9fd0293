//! `check`, `policy` and `init`, and the examples in `docs/policy.md`.

use std::fs;
use std::path::Path;

use fleetward_proto::Event;
use serde_json::{Value, json};

use crate::harness::{BINARY, Plane, Ran, Shell, assert_says, json_lines};
use crate::samples::{OBSERVE, step};

const MANUAL: &str = include_str!("../../../../docs/policy.md");
const SCENARIOS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/scenarios");
const WIPE: &str = r#"--tool bash --args '{"command":"rm -fr /"}'"#;
const WIRE: &str = r#"--tool wire_transfer --args '{"amount":50000}'"#;

fn plane_under(config: &str) -> Plane {
    let shell = Shell::new();
    shell.write("f.yaml", config);
    let serve = shell.command("serve --config f.yaml");
    Plane::start_with(shell, serve)
}

#[test]
fn offline_gives_the_answer_that_a_plane_gives() {
    let plane =
        plane_under("policy: { rules: [{ name: eu, when: '\"eu\" in labels', then: deny }] }");
    for (call, verdict) in [
        (WIPE, "deny"),
        (WIRE, "hold"),
        ("--tool search", "allow"),
        ("--model m --label eu=1", "deny"),
    ] {
        let mut online = plane.json(&format!("check {call}"));
        assert_eq!(online["verdict"], verdict);
        for recorded in ["check", "decision", "hold", "deadline"] {
            online.as_object_mut().unwrap().remove(recorded);
        }
        assert_eq!(plane.json(&format!("check --offline --config f.yaml {call}")), online);
    }
}

#[test]
fn any_verdict_is_a_success_unless_an_exit_code_is_asked_for() {
    let shell = Shell::new();
    assert_says(&shell.ok(&format!("check --offline {WIPE}")), &["deny", "risk", "100"]);
    let code = |call| {
        let mut command = shell.command(&format!("check --offline --exit-code {call}"));
        command.output().unwrap().status.code().unwrap()
    };
    assert_eq!(["--tool search", WIRE, WIPE, "--tool t --args {"].map(code), [0, 3, 4, 1]);
    assert_says(&shell.fails("check --offline --tool t --args nonsense"), &["`args` is not JSON"]);
}

#[test]
fn observe_mode_says_what_it_would_have_done() {
    let shell = Shell::new();
    shell.write("f.yaml", OBSERVE);
    let answer = shell.json(&format!("check --offline --config f.yaml {WIPE}"));
    assert_eq!((&answer["verdict"], &answer["observed"]), (&json!("allow"), &json!("deny")));
}

#[test]
fn a_plane_remembers_a_run_from_one_check_to_the_next() {
    let plane = plane_under("policy: { safeguards: { repeat_limit: 2 } }");
    let rule = |run| plane.json(&format!("check --tool search --run {run}"))["rule"].take();
    assert_eq!(["a", "a", "b", "a"].map(rule), ["risk", "risk", "risk", "repeat_limit"]);
}

#[test]
fn the_timeline_tells_broken_output_from_a_failure() {
    let plane = plane_under("policy: { tools: { refund: { output: { type: object } } } }");
    plane.record([Event { ok: Some(true), ..step("billing", "r1", "refund", "done") }]);
    let timeline = plane.ok("timeline r1");
    assert_says(&timeline, &["ran, but broke its output schema"]);
    assert!(!timeline.contains("FAILED"), "{timeline}");
}

#[test]
fn init_writes_the_default_policy_and_replaces_nothing() {
    let shell = Shell::new();
    shell.ok("init");
    let written = fs::read_to_string(shell.path("fleetward.yaml")).unwrap();
    assert!(written.ends_with(&shell.ok("policy show")));
    assert_eq!(shell.json("policy show --config fleetward.yaml"), shell.json("policy show"));

    shell.write("fleetward.yaml", OBSERVE);
    assert_says(&shell.fails("init"), &["already exists"]);
    assert_eq!(fs::read_to_string(shell.path("fleetward.yaml")).unwrap(), OBSERVE);
}

#[test]
fn the_policy_in_force_can_be_read_back() {
    let shell = Shell::new();
    shell
        .write("a.yaml", "policy: { risk: { thresholds: { active: { hold: 20, deny: never } } } }");
    shell.write("b.yaml", shell.ok("policy show --config a.yaml"));
    let in_force = shell.json("policy show --config b.yaml");
    assert_eq!(in_force, shell.json("policy show --config a.yaml"));
    assert_eq!(
        in_force["policy"]["risk"]["thresholds"]["observe"],
        json!({ "hold": 20, "deny": 85 })
    );
}

#[test]
fn the_shipped_scenarios_pass() {
    assert_says(
        &Shell::new().ok(&format!("policy test '{SCENARIOS}'")),
        &["6 of 6 scenarios passed"],
    );
}

#[test]
fn a_test_fails_on_any_difference_a_broken_file_or_nothing_to_run() {
    let shell = Shell::new();
    fs::create_dir(shell.path("s")).unwrap();
    assert_says(&shell.fails("policy test s"), &["no scenarios"]);

    let steps = "steps: [{ tool: search }, { tool: drop_database }]";
    for (name, expected) in [
        ("a", "verdict: deny, step: 2"),
        ("b", "verdict: deny, step: 1"),
        ("c", "verdict: hold, step: 2"),
        ("d", "verdict: deny, step: 2, rule: identity"),
        ("e", "verdict: allow"),
        ("f", "verdict: deny"),
    ] {
        shell.write(&format!("s/{name}.yaml"), format!("{steps}\nexpect: {{ {expected} }}"));
    }
    let ran = Ran::of(&mut shell.command("policy test s --json"));
    let passed: Vec<_> =
        json_lines(&ran.stdout).iter().map(|line| line["passed"] == true).collect();
    assert_eq!(passed, [true, false, false, false, false, false]);
    assert_says(&ran.failed(), &["f.yaml:2:", "5 of 6 scenarios failed"]);
}

#[test]
fn a_replay_reports_verdicts_and_goes_on() {
    let shell = Shell::new();
    let steps = ["ls", "git push -f", "rm -fr /", "echo '\n[...cut chars=9 ...]", "git push -f"]
        .map(
            |command| json!({ "tool": "bash", "args": { "command": command }, "result": command }),
        );
    shell.write("run.jsonl", json!({ "id": "r", "steps": steps }).to_string());
    let report = shell.json("replay run.jsonl");
    let fields = ["steps", "stopped_at", "held_at", "denied_at", "unjudged"].map(|it| &report[it]);
    assert_eq!(json!(fields), json!([5, Value::Null, 2, 3, 1]));
    assert_eq!(report["verdicts"].as_array().unwrap().len(), 3);
    assert_says(&shell.ok("replay run.jsonl"), &["Held and denied calls", "`rm` deletes"]);
}

#[test]
fn every_example_in_the_manual_works() {
    let shell = Shell::new();
    fs::create_dir(shell.path("scenarios")).unwrap();
    let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
    let blocks = MANUAL.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let mut printed = String::new();
    for (info, content) in blocks {
        match info.split_once(" title=") {
            Some((_, file)) => shell.write(file, content),
            None if info == "yaml" => {
                shell.write("example.yaml", content);
                shell.ok("config check example.yaml");
            }
            None if info == "sh" => {
                let mut sh = shell.program("/bin/sh");
                printed = Ran::of(sh.env("PATH", &path).args(["-euc", content])).succeeded();
            }
            None => assert_eq!(printed, content),
        }
    }
    assert_says(&printed, &["passed"]);
}
