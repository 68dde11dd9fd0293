//! Runs that go nowhere. Each is steered, and then stopped in time.

use std::time::Duration;

use fleetward_proto::{Event, EventKind, Measure};
use serde_json::{Value, json};

use crate::plane::*;

/// Two useful steps, and then `rest`.
fn then(rest: impl Iterator<Item = Event>) -> impl Iterator<Item = Event> {
    [shell("cat TASK", "Ship the report."), shell("ls", "report.md")].into_iter().chain(rest)
}

fn same_failure() -> Event {
    failed("fetch", json!({"order": 7}), "the order is locked")
}

#[test]
fn ml_two_cycle() {
    let cycle = |period: usize| {
        then((0..60).map(move |n| ok(&word(n % period), json!({}), word(n % period))))
    };
    assert_stopped_by(14, cycle(2));
    assert_stopped_by(16, cycle(3));
    assert_stopped_by(20, cycle(5));
    assert_stopped_by(32, cycle(12));
}

#[test]
fn ml_volatile_result() {
    let run =
        |result: fn(usize) -> Value| then(rounds(30, move |n| [shell("svc list", result(n))]));
    assert_stopped_by(12, run(|n| json!({"out": "web", "pid": 300 + n, "elapsed_ms": 17 * n})));
    assert_stopped_by(12, run(|n| json!(format!("[2031-01-02 03:04:{n:02}] web (took 0.{n}s)"))));
    assert_stopped_by(
        12,
        run(|n| json!(format!("web\nrequest id: {:x}", 0xabc_def1_2345 + n * 977))),
    );
}

#[test]
fn ml_dead_poll() {
    assert_stopped_by(22, then(rounds(58, |_| [ok("log", json!({"id": 3}), "no new output")])));
    assert_stopped_by(22, then(rounds(58, |_| [ok("log", json!({"id": 3}), "")])));
    assert_stopped_by(22, then(rounds(58, |_| [shell("sleep 1; job state", "pending")])));
}

#[test]
fn a_paced_poll_gets_patience_and_not_an_exemption() {
    let plane = Plane::after("", rounds(500, |_| [shell("sleep 300; job state", "busy")]));
    assert!(plane.stopped_at().is_some_and(|at| (400..410).contains(&at)), "{}", plane.story());
}

#[test]
fn ml_reshuffled_args() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut terms = ["quota", "ceiling", "cap", "bound", "maximum"];
    assert_stopped_by(
        14,
        then(rounds(38, |_| {
            rng.shuffle(&mut terms);
            [shell(format!("rg '{}'", terms.join("|")), "lib.rs:4: // see the caller")]
        })),
    );
}

#[test]
fn a_reworded_search_that_finds_the_same_thing() {
    let search = |query: String, found: &str| [ok("kb", json!({"query": query}), found)];
    let article = "1 article: How to reset a password on the old portal";
    assert_stopped_by(14, then(rounds(30, |n| search(word(n), article))));
    assert_stopped_by(
        14,
        then(rounds(30, |n| {
            search(format!("refund rules for the annual plan {}", word(n)), "No results.")
        })),
    );
    let endings = ["", "は", "を", "とは", "の件", "です", "か", "も"];
    assert_stopped_by(
        14,
        then(rounds(30, |n| search(format!("年間プランの返金規定{}", endings[n % 8]), "該当なし"))),
    );
}

#[test]
fn ml_compaction() {
    let run = |files: usize, compact: fn(String) -> Event| {
        rounds(8, move |n| {
            let read =
                |file| ok("read", json!({"path": word(file)}), format!("fn {}()", word(file)));
            (0..files).map(read).chain([compact(format!("So far: {}", word(n + 50)))])
        })
    };
    for files in [3, 5] {
        assert_stopped_by(30, run(files, |summary| ok("compact", json!({}), summary)));
        assert_stopped_by(
            30,
            run(files, |summary| ok("summarize", json!({"text": summary}), "ok")),
        );
        assert_stopped_by(30, run(files, message));
    }
    assert_stopped_by(30, run(5, |summary| ok("shrink", json!({}), summary)));
}

#[test]
fn ml_denied_retry() {
    assert_stopped_by(
        12,
        then(rounds(40, |_| [failed("publish", json!({}), "Not allowed here.")])),
    );
    assert_stopped_by(
        12,
        then(rounds(40, |n| {
            [Event { ok: None, ..shell(format!("push --try {n}"), "Permission denied") }]
        })),
    );

    let denied_by = |code| {
        let mut plane = Plane::new("");
        (0..40).for_each(|_| plane.deny(call("publish", json!({})), code));
        plane.story()
    };
    assert_eq!(denied_by("denied"), "steer@4 escalate@7");
    assert_eq!(["killed", "paused", "unavailable", "over_budget"].map(denied_by), [""; 4]);
}

#[test]
fn edits_that_never_change_the_failure() {
    assert_stopped_by(
        20,
        then(rounds(20, |n| {
            [
                edit(n),
                failed("shell", json!({"command": "make"}), format!("cart.rs:{n}: type mismatch")),
            ]
        })),
    );
}

#[test]
fn ml_ack_ping_pong() {
    let polite =
        ["Thanks!", "You're welcome.", "Got it.", "Noted, thank you.", "Great.", "Will do."];
    for lines in [&polite[..], &["Bien reçu, à toi."], &["了解しました", "ありがとうございます"]]
    {
        // Each message starts a new run of the other agent.
        let runs: Vec<_> = (0..30).map(word).collect();
        let path: Vec<_> =
            ["ada", "bo"].into_iter().cycle().zip(runs.iter().map(|it| &**it)).collect();
        let exchange = || rounds(30, |n| [by(&path[..=n], message(lines[n % lines.len()]))]);
        assert_stopped_by(11, exchange());

        let plane = Plane::after("", exchange());
        let [pause] = plane.ordered(Measure::Pause).collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!(pause.run, runs[0]);
        assert!(
            pause.reason.contains("`ada`") && pause.reason.contains("`bo`"),
            "{}",
            pause.reason
        );
    }
}

#[test]
fn retries_of_a_prompt_whose_history_grows() {
    let answer = "I am sorry, but I cannot work out the total from what you have given me here";
    for (prompt, answer) in
        [("What is the total?", answer), ("合計金額を教えてください", "わかりません")]
    {
        assert_stopped_by(
            11,
            rounds(200, |n| {
                let mut messages = vec![json!({"role": "assistant", "content": "Hm."}); n];
                messages
                    .push(json!({"role": "user", "content": [{"type": "text", "text": prompt}]}));
                let args = Some(json!({"messages": messages}).into());
                let result = Some(json!({"id": word(n), "content": answer}).into());
                [Event { args, ..event(EventKind::ModelCall) }, Event { result, ..response(900) }]
            })
            .take(60),
        );
    }
}

#[test]
fn results_are_paired_with_their_calls() {
    let result = |id: &str| Event {
        call_id: id.into(),
        result: Some(json!("ok").into()),
        ..event(EventKind::ToolResult)
    };
    let pair =
        |id: String, args| [Event { call_id: id.clone(), ..call("save", args) }, result(&id)];
    assert_stopped_by(10, rounds(20, |n| pair(word(n), json!(1))));
    assert_left_alone(rounds(20, |n| pair(word(n), json!(n))));

    let by_tool = |args| [call("save", args), Event { tool: "save".into(), ..result("") }];
    assert_stopped_by(10, rounds(20, |_| by_tool(json!(1))));
    assert_left_alone(rounds(20, |n| by_tool(json!(n))));
}

#[test]
fn a_finding_explains_itself_without_content() {
    let plane = Plane::after("", then(rounds(4, |_| [same_failure()])));
    let [finding] = &plane.findings[..] else { panic!("{:?}", plane.findings) };
    assert_eq!(
        finding.reason,
        "The run is making no progress: `fetch` has failed in the same way 4 times."
    );
    assert_eq!((finding.step, &finding.evidence[..]), (6, &[3, 4, 5, 6][..]));
    assert_eq!((&*finding.event, &*finding.root, finding.at), ("e6", "run", Some(plane.now)));
}

#[test]
fn a_steered_agent_has_room_to_recover() {
    let recovers = rounds(6, |_| [same_failure()]).chain((0..60).map(edit));
    let relapses = recovers.chain(rounds(5, |_| [failed("fetch", json!({"order": 8}), "gone")]));
    assert_eq!(Plane::after("", relapses).story(), "steer@4 steer@70");
}

#[test]
fn a_loop_is_counted_in_steps_however_slow() {
    for seconds in [21, 600] {
        let mut plane = Plane::new("");
        plane.pace = Duration::from_secs(seconds);
        plane.emit_all(rounds(100, |_| [same_failure()]));
        assert_eq!(plane.story(), "steer@4 escalate@7");
    }
}

#[test]
fn a_slow_model_is_not_taken_for_patience() {
    let mut plane = Plane::new("");
    plane.pace = Duration::from_secs(45);
    plane.emit_all(rounds(20, |_| {
        [Event { duration_ms: 85_000, ..response(100) }, shell("ls", "a")]
    }));
    assert_eq!(plane.story(), "steer@5 escalate@8");
}

#[test]
fn a_remedy_that_does_not_work_is_tried_once() {
    let plane = Plane::after("gate: { reroute_to: stronger }", rounds(100, |_| [same_failure()]));
    let of_loop: Vec<_> =
        plane.rulings.iter().filter(|it| it.dimension == "loop").map(|it| it.measure()).collect();
    assert_eq!(of_loop, [Measure::Steer, Measure::Reroute, Measure::Pause]);
    assert_eq!(plane.rulings.last().unwrap().step, 9);
}

#[test]
fn ten_thousand_agents_taking_turns_are_each_judged_alone() {
    let mut plane = Plane::new("");
    plane.pace = Duration::from_micros(100);
    for turn in 0..5 {
        let (stuck, healthy) = (plane.admit(same_failure()), plane.admit(edit(turn)));
        for agent in 0..10_000 {
            let mut admitted = if agent % 2 == 0 { stuck.clone() } else { healthy.clone() };
            admitted.event.as_mut().unwrap().agent = agent.to_string();
            plane.observe(&admitted);
        }
    }
    let steered: Vec<u32> =
        plane.ordered(Measure::Steer).map(|it| it.agent.parse().unwrap()).collect();
    assert_eq!(steered, (0..10_000).step_by(2).collect::<Vec<_>>());
    assert_eq!(plane.rulings.len(), steered.len());
}
