//! Runs that repeat themselves for a reason. None may raise a finding.

use std::time::Duration;

use fleetward_proto::{Event, EventKind};
use serde_json::json;

use crate::plane::*;

#[test]
fn fs_slow_poll() {
    assert_left_alone(rounds(300, |_| [shell("sleep 120 && render status", "rendering")]));
    assert_left_alone(rounds(20, |_| {
        [ok("wait", json!({"minutes": 2}), "done"), ok("status", json!({"job": 4}), "busy")]
    }));
    assert_left_alone(rounds(30, |_| [ok("job", json!({"id": 4, "wait_seconds": 30}), "busy")]));
    assert_left_alone(rounds(20, |_| {
        [failed("shell", json!({"command": "sleep 30; curl localhost/up"}), "connection refused")]
    }));
    assert_left_alone(rounds(20, |_| {
        [failed("shell", json!({"command": "sleep 60; ls out"}), "no such file")]
    }));
}

#[test]
fn fs_slow_poll_whose_wait_is_outside_the_calls() {
    let mut plane = Plane::new("");
    plane.pace = Duration::from_mins(5);
    plane.emit_all(rounds(30, |_| [ok("status", json!({"job": 4}), "busy")]));
    assert_eq!(plane.findings, []);
}

#[test]
fn fs_live_output() {
    let read = |text: String| ok("output", json!({"handle": 1}), text);
    assert_left_alone(rounds(60, |n| [read(format!("compiled {} in 2.{n}s", word(n)))]));
    assert_left_alone(rounds(60, |n| [read(format!("uploading: {n}%"))]));
    assert_left_alone(rounds(60, |n| [shell("sleep 1", ""), read(format!("{n} rows copied"))]));
    assert_left_alone(rounds(30, |n| {
        [read(word(n)), read("(no new output)".into()), read("(no new output)".into())]
    }));
}

#[test]
fn fs_paging() {
    assert_left_alone(rounds(60, |n| {
        [ok("read", json!({"path": "a.csv", "offset": n * 50}), format!("{},1", n * 50))]
    }));
    assert_left_alone(rounds(60, |n| {
        [ok("list", json!({"cursor": format!("c{n:08x}f")}), json!({"rows": [n]}))]
    }));
    assert_left_alone(rounds(60, |n| {
        [ok("click", json!({"on": "Next"}), "Clicked."), ok("page", json!({}), word(n))]
    }));
}

#[test]
fn fs_edit_test() {
    let test = |output: String| failed("shell", json!({"command": "make check"}), output);
    assert_left_alone(rounds(25, |n| {
        [edit(n), test(format!("{} failed, {n} passed in 3s", 25 - n))]
    }));
    assert_left_alone(rounds(25, |n| {
        [
            edit(n),
            test(
                (n..25)
                    .map(|case| format!("FAILED checks::{} (wrong total)\n", word(case)))
                    .collect(),
            ),
        ]
    }));
    let table = "cart.rs   120 lines\n".repeat(50);
    assert_left_alone(rounds(25, |n| {
        [edit(n), test(format!("{table}coverage {}% is too low", 50 + n))]
    }));
    // Every fix takes two tries.
    assert_left_alone(rounds(12, |n| [edit(n), test(format!("{} failed", 6 - n / 2))]));
}

#[test]
fn checks_that_pass_after_each_edit() {
    assert_left_alone(rounds(60, |n| {
        [edit(n), shell("make", ""), shell("make lint", "clean"), shell("make check", "40 passed")]
    }));
    assert_left_alone(rounds(60, |n| {
        [edit(n), Event { ok: None, ..shell("tsc", "Found 0 errors.") }]
    }));
}

#[test]
fn fs_move_files() {
    assert_left_alone(rounds(40, |n| {
        let name = word(n);
        [
            ok(
                "grep",
                json!({"pattern": format!("old/{name}")}),
                format!("main.rs: use old::{name};"),
            ),
            shell(format!("mv old/{name} new/{name}"), ""),
            ok(
                "edit",
                json!({"old": format!("old::{name}"), "new": format!("new::{name}")}),
                "Saved.",
            ),
        ]
    }));
}

#[test]
fn batch_work_with_one_confirmation() {
    let body = "Dear customer, our opening hours change next month; nothing else does.";
    let sent = "The message was accepted and will be delivered shortly to its recipient.";
    assert_left_alone(rounds(80, |n| [ok("mail", json!({"to": word(n), "body": body}), sent)]));
    assert_left_alone(rounds(80, |n| {
        [ok("search", json!({"query": word(n)}), "No results were found for your search today.")]
    }));
    assert_left_alone(rounds(80, |n| {
        [ok("grep", json!({"pattern": "legacy auth token", "path": word(n)}), "")]
    }));
    assert_left_alone(rounds(80, |n| match n % 3 {
        0 => [failed("lookup", json!({"id": n}), "not found")],
        _ => [ok("lookup", json!({"id": n}), "active")],
    }));
}

#[test]
fn fs_scheduled_runs() {
    let shift = || {
        let read = ok("read", json!({"path": "status"}), "all quiet");
        [
            event(EventKind::RunStarted),
            read,
            message("Nothing to report."),
            event(EventKind::RunEnded),
        ]
    };
    assert_left_alone(rounds(12, |n| shift().map(|event| Event { run: word(n), ..event })));
    assert_left_alone(rounds(12, |_| shift()));
}

#[test]
fn a_conversation_in_which_one_side_keeps_agreeing() {
    assert_left_alone(rounds(30, |n| {
        [message(format!("Shall I book {}?", word(n))), message("yes")]
    }));
}

#[test]
fn a_tool_name_alone_is_no_loop() {
    assert_left_alone(rounds(50, |n| [ok("read", json!({"path": word(n)}), word(n))]));
    assert_left_alone(rounds(50, |_| {
        [Event { tool: "read".into(), ..event(EventKind::ToolResult) }]
    }));
    assert_left_alone(rounds(50, |_| [call("read", json!({"path": "a"}))]));
}

#[test]
fn prompts_that_differ_are_no_loop() {
    let ask = |prompt, answer: String| Event {
        args: Some(json!({"messages": [{"role": "user", "content": prompt}]}).into()),
        result: Some(json!(answer).into()),
        ..response(500)
    };
    let template = "Say whether this review of our shop is positive or negative, in one word:";
    assert_left_alone(rounds(60, |n| {
        [ask(
            json!([{"type": "text", "text": format!("{template} {}", word(n))}]),
            "positive".into(),
        )]
    }));
    assert_left_alone(rounds(60, |n| {
        [ask(
            json!("Go on."),
            format!("That was part {n}, and now I will start on the next part of it."),
        )]
    }));
    assert_left_alone(rounds(60, |_| [response(500)]));
}

#[test]
fn agents_that_hand_over_work_are_left_alone() {
    let (lead, aide) = ([("lead", "root")], [("lead", "root"), ("aide", "child")]);
    assert_left_alone(rounds(15, |n| {
        [
            by(&lead, message(format!("Thanks. Next, review module {}.", word(n)))),
            by(&aide, message("Done.")),
        ]
    }));
    assert_left_alone(rounds(15, |n| {
        [by(&lead, message("Go on.")), by(&aide, edit(n)), by(&aide, message("Done."))]
    }));
    assert_left_alone(rounds(30, |n| [by(&[lead[0], ("aide", &word(n))], message("Done."))]));
}

fn prompt(goal: String) -> Event {
    Event { tool: fleetward_core::digest::PROMPT.into(), goal, ..event(EventKind::Custom) }
}

#[test]
fn a_person_may_ask_for_the_same_check_after_each_change() {
    let asked = |n| prompt(format!("I have changed {} by hand. Check it.", word(n)));
    for check in [shell("npm run lint", "All files pass"), failed_shell("make", "bad rule")] {
        for defaults in ["", "capture: none"] {
            let plane = Plane::after(defaults, rounds(40, |n| [asked(n), check.clone()]));
            assert_eq!(plane.findings, []);
        }
    }
}

#[test]
fn only_a_new_prompt_gives_a_fresh_start() {
    let others: [fn(usize) -> Event; 4] = [
        |n| prompt(["Go on.", "Keep going."][n % 2].into()),
        |n| prompt(format!("Go on (attempt {n}).")),
        |n| message(word(n)),
        |n| Event { goal: word(n), ..event(EventKind::Custom) },
    ];
    for other in others {
        assert_stopped_by(20, rounds(20, |n| [other(n), failed_shell("make", "bad rule")]));
    }
}
