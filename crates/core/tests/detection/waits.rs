//! Polls: those that wait, those that see movement, and those that do neither.

use serde_json::json;

use crate::plane::*;

#[test]
fn fs_one_sleep_for_several_jobs() {
    let jobs = || (0..5).map(|job| ok("job", json!({"id": job}), "building"));
    assert_left_alone(rounds(20, |_| std::iter::once(shell("sleep 60", "")).chain(jobs())));
}

#[test]
fn fs_calls_that_block() {
    assert_left_alone(rounds(20, |_| {
        [ok("output", json!({"block": true, "timeout": 120}), "busy")]
    }));
    assert_left_alone(rounds(20, |_| {
        [failed_shell("kubectl wait pod/db --timeout=120s", "timed out waiting")]
    }));
}

#[test]
fn a_short_sleep_earns_a_little_patience() {
    let poll = |_| [shell("sleep 5", ""), shell("db health", "starting")];
    assert_left_alone(rounds(15, poll));
    assert_stopped_by(65, rounds(60, poll));
}

#[test]
fn fs_countdown() {
    assert_left_alone(rounds(30, |n| [shell("restore status", format!("ETA {}s", 600 - n * 20))]));
}

#[test]
fn fs_probing_while_a_log_moves() {
    assert_left_alone(rounds(30, |n| {
        [failed_shell("ls out/done", "No such file"), shell("tail -1 log", word(n))]
    }));
}

#[test]
fn ml_dead_poll_that_counts() {
    let answers: [fn(usize) -> serde_json::Value; 4] = [
        |n| json!(format!("No new messages (check #{n})")),
        |n| json!(format!("The queue is empty, checked {n} times")),
        |n| json!(format!("Still running ({n}m elapsed)")),
        |n| json!({"messages": [], "poll_count": n}),
    ];
    for answer in answers {
        assert_stopped_by(14, rounds(58, |n| [ok("inbox", json!({}), answer(n))]));
    }
    assert_stopped_by(14, rounds(58, |n| [ok("log", json!({"tail": 50 + n}), "no new output")]));
    assert_left_alone(rounds(58, |n| {
        [ok("inbox", json!({}), format!("No new errors in {n} rows"))]
    }));
}
