//! `fleetward hook claude-code`, fed what Claude Code would send. No tool here is ever run.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Plane, Ran, Running, Shell, assert_says, eventually};
use crate::samples::{ACCOUNT, FIREWALL};

const HOOK: &str = "hook claude-code";
const RISKY: &str = "git push --force origin main";
const CATASTROPHIC: &str = "rm -rf /";

fn event(name: &str, fields: Value) -> Value {
    let mut event = json!({
        "hook_event_name": name,
        "session_id": "s1",
        "transcript_path": "/home/dev/.claude/s1.jsonl",
        "cwd": "/home/dev/shop",
        "permission_mode": "default",
    });
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}

fn with(mut event: Value, key: &str, value: impl Into<Value>) -> Value {
    event[key] = value.into();
    event
}

fn before(tool: &str, input: Value) -> Value {
    let id = format!("toolu_{}", uuid::Uuid::new_v4().simple());
    event("PreToolUse", json!({ "tool_name": tool, "tool_input": input, "tool_use_id": id }))
}

/// Each has another description, as a model's would.
fn bash(command: &str) -> Value {
    before("Bash", json!({ "command": command, "description": uuid::Uuid::new_v4().to_string() }))
}

fn read() -> Value {
    before("Read", json!({ "file_path": "/home/dev/shop/README.md" }))
}

fn succeeded(call: &Value, output: &str) -> Value {
    let after = with(call.clone(), "hook_event_name", "PostToolUse");
    with(after, "tool_response", json!({ "stdout": output }))
}

fn fed(shell: &Shell, line: &str, input: impl AsRef<[u8]>) -> Command {
    let name = uuid::Uuid::new_v4().to_string();
    shell.write(&name, input);
    let mut command = shell.command(line);
    command.stdin(File::open(shell.path(&name)).unwrap());
    command
}

#[track_caller]
fn reply_of(command: &mut Command) -> Value {
    serde_json::from_str(&Ran::of(command).succeeded()).unwrap()
}

#[track_caller]
fn hook(shell: &Shell, input: &Value) -> Value {
    reply_of(&mut fed(shell, HOOK, input.to_string()))
}

/// The reason of a reply that must have this decision.
#[track_caller]
fn reason(reply: &Value, decision: &str) -> String {
    let output = &reply["hookSpecificOutput"];
    assert_eq!(output["hookEventName"], "PreToolUse", "{reply}");
    assert_eq!(output["permissionDecision"], decision, "{reply}");
    output["permissionDecisionReason"].as_str().unwrap().to_owned()
}

fn timeline_with(plane: &Plane, run: &str, text: &str) -> String {
    eventually(text, || {
        let timeline = Ran::of(&mut plane.command(&format!("timeline {run} --json"))).stdout;
        timeline.contains(text).then_some(timeline)
    })
}

fn pending_holds(plane: &Plane) -> Vec<fleetward_proto::Hold> {
    crate::harness::block_on(async {
        let request = fleetward_proto::ListHoldsRequest::default();
        plane.connection().operator().unwrap().list_holds(request).await.unwrap().into_inner().holds
    })
}

fn approve(plane: &Plane) {
    let id = eventually("the hold", || pending_holds(plane).pop()).id;
    let state = fleetward_proto::HoldState::Approved.into();
    let request = fleetward_proto::DecideHoldRequest { id, state, note: String::new() };
    crate::harness::block_on(async {
        plane.connection().operator().unwrap().decide_hold(request).await.unwrap();
    });
}

fn stop(plane: &mut Plane) {
    plane.server.signal(Signal::KILL);
    plane.server.wait();
}

#[test]
fn a_healthy_session_meets_no_objection_and_is_recorded() {
    let plane = Plane::start();
    let clean_up = bash("rm -rf /home/dev/shop/build");
    let image = read();
    let session = [
        event("SessionStart", json!({ "source": "startup" })),
        event("UserPromptSubmit", json!({ "prompt": "Rebuild the shop." })),
        clean_up.clone(),
        succeeded(&clean_up, "removed"),
        image.clone(),
        succeeded(&image, &"pixels ".repeat(700_000)),
        event("Notification", json!({ "message": "waiting" })),
        event("SessionEnd", json!({ "reason": "other" })),
    ];
    for input in session {
        let reply = reply_of(&mut fed(&plane, &format!("{HOOK} --deadline 2m"), input.to_string()));
        assert_eq!(reply, json!({}), "{}", input["hook_event_name"]);
    }
    let timeline = timeline_with(&plane, "s1", "run_ended");
    assert_says(
        &timeline,
        &["run_started", "Rebuild the shop.", "removed", "bytes not sent, hash"],
    );
    assert_says(&timeline, &[r#""working_folder":"/home/dev/shop""#, r#""read_only":true"#]);
}

#[test]
fn a_loop_is_steered_once_and_then_stopped() {
    let plane = Plane::start();
    let attempt = || {
        let call = bash("make test");
        assert_eq!(hook(&plane, &call), json!({}));
        let failure = with(call, "hook_event_name", "PostToolUseFailure");
        hook(&plane, &with(failure, "error", "Exit code 2: no rule to make target"))
    };
    let replies: Vec<_> = (0..7).map(|_| attempt()).collect();
    let steer = &replies[3]["hookSpecificOutput"];
    assert_eq!(steer["hookEventName"], "PostToolUseFailure");
    assert!(steer["additionalContext"].is_string());
    assert!([0, 1, 2, 4, 5].iter().all(|&quiet| replies[quiet] == json!({})), "{replies:#?}");
    assert_eq!(replies[6]["continue"], false);
    assert_says(&reason(&hook(&plane, &read()), "deny"), &["paused by gate"]);

    plane.ok("resume --run s1");
    assert_eq!(hook(&plane, &read()), json!({}));
}

#[test]
fn a_new_prompt_is_a_fresh_start_unless_the_host_wrote_it() {
    let plane = Plane::start();
    let is_left_alone = |source: &str| {
        let in_session = |input| hook(&plane, &with(input, "session_id", source));
        ('k'..='s').all(|file| {
            let prompt = format!("I have changed {file}.js, so check again.");
            in_session(event("UserPromptSubmit", json!({ "prompt": prompt, "source": source })));
            in_session(succeeded(&bash("npm run lint"), "All files pass")) == json!({})
        })
    };
    assert_eq!(["user", "system"].map(is_left_alone), [true, false]);
}

#[test]
fn a_kill_on_the_session_stops_its_subagents_and_is_acknowledged() {
    let plane = Plane::start();
    let start = event("SubagentStart", json!({ "agent_id": "a7", "agent_type": "Explore" }));
    assert_eq!(hook(&plane, &start), json!({}));
    plane.ok("kill --run s1 --reason 'wrong repository' --wait 0");

    let reply = hook(&plane, &with(read(), "agent_id", "a7"));
    assert_eq!(reply["continue"], false);
    assert_says(&reason(&reply, "deny"), &["killed", "wrong repository"]);
    let kill = plane.in_force()[0]["id"].take();
    assert_says(&plane.ok(&format!("restrictions show {kill}")), &["s1.a7"]);
    assert_eq!(hook(&plane, &with(read(), "session_id", "s2")), json!({}));
}

#[test]
fn a_hold_goes_to_the_keyboard_and_not_to_the_inbox() {
    let plane = Plane::start();
    reason(&hook(&plane, &bash(RISKY)), "ask");
    assert_eq!(pending_holds(&plane), []);
    assert_says(&timeline_with(&plane, "s1", "keyboard"), &[r#""verdict":"hold""#]);
    reason(&hook(&plane, &bash(CATASTROPHIC)), "deny");
}

#[test]
fn headless_a_hold_goes_to_the_inbox_and_one_approved_retry_passes() {
    let plane = Plane::start();
    let headless = || {
        let mut command = fed(&plane, HOOK, bash(RISKY).to_string());
        reply_of(command.env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli"))
    };
    assert_says(&reason(&headless(), "deny"), &[&pending_holds(&plane)[0].id]);
    // Once it is in the inbox, the keyboard is no way round.
    reason(&hook(&plane, &bash(RISKY)), "deny");
    approve(&plane);
    assert_eq!(headless(), json!({}));
    reason(&headless(), "deny");
}

#[test]
fn a_call_can_wait_for_its_approval() {
    let plane = Plane::start();
    let call = with(bash(RISKY), "permission_mode", "bypassPermissions").to_string();
    let waiting = Running::start(&mut fed(&plane, &format!("{HOOK} --wait 2m"), call));
    approve(&plane);
    assert_eq!(waiting.stdout.with("{"), "{}");
}

#[test]
fn in_an_outage_reads_go_on_and_are_recorded_later() {
    let mut plane = Plane::start();
    let address = plane.connection().url().replace("http://", "");
    assert_eq!(hook(&plane, &read()), json!({}));
    stop(&mut plane);
    let (call, secret) = (read(), format!("ghp_{}", "a1B2".repeat(9)));
    assert_eq!(hook(&plane, &call), json!({}));
    assert_eq!(hook(&plane, &succeeded(&call, &format!("read offline {secret}"))), json!({}));
    assert_says(&reason(&hook(&plane, &bash("make")), "deny"), &["try again", "cannot reach"]);
    let notes = fs::read_dir(plane.path("data/hook")).unwrap().next().unwrap().unwrap().path();
    let backlog = || -> Vec<_> {
        let files = fs::read_dir(notes.join("backlog")).unwrap();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    };
    assert_eq!(backlog().len(), 3);
    assert!(!backlog().concat().contains(&secret));

    let serve = plane.command(&format!("serve --listen {address}"));
    let plane = Plane::start_with(plane.shell, serve);
    assert_eq!(hook(&plane, &bash("make install")), json!({}));
    let timeline = timeline_with(&plane, "s1", "make install");
    assert_says(&timeline, &["read offline", "refused_by_hook"]);
    assert_eq!(backlog().len(), 0);
}

#[test]
fn no_content_waits_on_disk_unless_the_plane_is_known_to_keep_it() {
    let shell = Shell::new();
    let private = "overrides: [{ match: { agent: claude-code }, set: { capture: none } }]";
    shell.write("private.yaml", private);
    let serve = shell.command("serve --config private.yaml");
    let mut plane = Plane::start_with(shell, serve);
    assert_eq!(hook(&plane, &read()), json!({}));
    stop(&mut plane);
    let prompt = event("UserPromptSubmit", json!({ "prompt": "Who has asthma?" }));
    for agent in ["claude-code", "never-heard"] {
        for input in [&prompt, &bash("grep asthma"), &succeeded(&read(), "Jo has asthma")] {
            reply_of(&mut fed(&plane, &format!("{HOOK} --agent {agent}"), input.to_string()));
        }
    }
    let within = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = within(plane.path("data/hook")).flat_map(|notes| within(notes.join("backlog")));
    let kept: Vec<_> = files.map(|file| fs::read_to_string(file).unwrap()).collect();
    assert_eq!(kept.len(), 6);
    assert!(!kept.concat().contains("asthma"), "{kept:?}");
}

#[test]
fn huge_results_are_told_apart_by_their_hashes() {
    let plane = Plane::start();
    for letter in 'k'..='p' {
        let result = succeeded(&read(), &format!("{}{letter}", "pixels ".repeat(400_000)));
        let mut command = fed(&plane, &format!("{HOOK} --deadline 2m"), result.to_string());
        assert_eq!(reply_of(&mut command), json!({}));
    }
    assert!(!timeline_with(&plane, "s1", "[2800014 bytes not sent, hash ").contains("pixels"));
}

#[test]
fn a_kill_that_was_seen_outlives_the_plane_in_every_session() {
    let mut plane = Plane::start();
    plane.ok("kill --agent claude-code --reason audit --wait 0");
    assert_eq!(hook(&plane, &read())["continue"], false);
    stop(&mut plane);
    for session in ["s1", "s2"] {
        let reply = hook(&plane, &with(read(), "session_id", session));
        assert_eq!(reply["continue"], false);
        assert_says(&reason(&reply, "deny"), &["killed", "audit"]);
    }
}

#[test]
fn the_most_lenient_outage_rule_still_refuses_a_catastrophe() {
    let shell = Shell::new();
    shell.write("lenient.yaml", "defaults: { outage: allow }");
    let serve = shell.command("serve --config lenient.yaml");
    let mut plane = Plane::start_with(shell, serve);
    assert_eq!(hook(&plane, &read()), json!({}));
    stop(&mut plane);
    assert_eq!(hook(&plane, &bash("make")), json!({}));
    assert!(!reason(&hook(&plane, &bash(CATASTROPHIC)), "deny").contains("try again"));
}

#[test]
fn a_long_silence_stops_the_agent() {
    let mut plane = Plane::start();
    stop(&mut plane);
    assert_eq!(hook(&plane, &read()), json!({}));
    let folder = fs::read_dir(plane.path("data/hook")).unwrap().next().unwrap().unwrap().path();
    let notes = folder.join(fleetward_core::ids::derive("notes", &[""]));
    assert_says(&fs::read_to_string(&notes).unwrap(), &[r#""unheard_since":"2"#]);
    fs::write(notes, r#"{"unheard_since": "2020-01-01T00:00:00Z"}"#).unwrap();
    assert_eq!(hook(&plane, &read())["continue"], false);
}

#[test]
fn it_answers_by_its_deadline_whoever_is_silent() {
    let (shell, mute) = (Shell::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let line = format!("{HOOK} --deadline 2s --token any --url {}", mute.local_addr().unwrap());
    let reply = reply_of(&mut fed(&shell, &line, bash("make").to_string()));
    assert_says(&reason(&reply, "deny"), &["has not answered in time"]);

    let mut starved = Running::start(shell.command(&line).stdin(Stdio::piped()));
    assert_says(&starved.stdout.with("deny"), &["did not end in time"]);
    assert!(starved.wait().success());
}

#[test]
fn bad_input_and_bad_tokens_fail_safe() {
    let plane = Plane::start();
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    for (input, cause) in [
        (String::new(), "EOF"),
        ("[1".into(), "cannot be read"),
        (with(read(), "session_id", " ").to_string(), "`session_id`"),
        (with(read(), "tool_name", Value::Null).to_string(), "`tool_name`"),
        (with(read(), "tool_input", "DEEP").to_string().replace("\"DEEP\"", &deep), "levels"),
        (bash(&"x".repeat(5 << 20)).to_string(), "only up to"),
    ] {
        let reply = reply_of(&mut fed(&plane, &format!("{HOOK} --deadline 2m"), input));
        assert_says(&reason(&reply, "deny"), &[cause]);
    }
    let after = with(succeeded(&read(), "text"), "session_id", 7);
    assert!(hook(&plane, &after)["systemMessage"].is_string());
    let half_an_emoji = bash("echo HALF").to_string().replace("HALF", r"\ud83d");
    assert_eq!(reply_of(&mut fed(&plane, HOOK, half_an_emoji)), json!({}));

    let stranger = reply_of(&mut fed(&plane, &format!("{HOOK} --token no"), read().to_string()));
    assert_says(&reason(&stranger, "deny"), &["does not accept this token"]);
}

#[test]
fn the_printed_settings_work_and_hold_no_token() {
    let plane = Plane::start();
    let flags = "--print-settings --agent 'my coder' --token secret --data=data";
    let printed = plane.ok(&format!("{HOOK} {flags}"));
    assert!(!printed.contains("secret"));
    let settings: Value = serde_json::from_str(&printed).unwrap();
    let entry = &settings["hooks"]["PreToolUse"][0]["hooks"][0];
    assert_eq!((&entry["timeout"], &entry["onFailure"]), (&json!(15), &json!("block")));

    plane.write("call.json", read().to_string());
    let elsewhere = "unset FLEETWARD_URL FLEETWARD_DATA; mkdir project; cd project";
    let line = format!("{elsewhere}; {} < ../call.json", entry["command"].as_str().unwrap());
    assert_eq!(reply_of(plane.program("/bin/sh").args(["-c", &line])), json!({}));
    timeline_with(&plane, "s1", "my coder");
}

#[test]
fn the_manual_and_the_example_run() {
    let plane = Plane::start();
    let binaries = std::path::Path::new(crate::harness::BINARY).parent().unwrap().display();
    let sh = |script: &str| {
        let mut sh = plane.program("/bin/sh");
        sh.env("PATH", format!("{binaries}:/usr/bin:/bin"));
        Ran::of(sh.args(["-euc", script])).succeeded()
    };
    let blocks = include_str!("../../../../docs/claude-code.md").split("```").skip(1).step_by(2);
    let printed: String = blocks.filter_map(|block| block.strip_prefix("sh\n")).map(sh).collect();
    assert_says(&printed, &["PreToolUse", r#""timeout": 615"#]);

    let played = sh(include_str!("../../../../examples/claude-code/session.sh"));
    assert_says(&played, &["{}", r#""ask""#, r#""deny""#, r#""continue":false"#]);
}

#[test]
fn a_page_too_large_to_send_hides_no_account() {
    let plane = Plane::configured(FIREWALL);
    let page = ACCOUNT.to_owned() + &" ".repeat(3 << 20);
    hook(&plane, &succeeded(&before("fetch", json!({})), &page));
    let reply = hook(&plane, &before("pay", json!({ "account": ACCOUNT })));
    assert_says(&reply.to_string(), &["untrusted `fetch`", "did not come whole"]);
}
