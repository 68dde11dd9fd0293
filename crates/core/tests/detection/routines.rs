//! Steps that recur around each piece of work, and the loops that look like them.

use serde_json::json;

use crate::plane::*;

#[test]
fn fs_keys_pressed_again_and_again() {
    let presses = [
        ok("press", json!({"key": "Down"}), "ok"),
        ok("computer", json!({"action": "key", "text": "Tab"}), "done"),
        shell("adb shell input keyevent 20", ""),
    ];
    for press in presses {
        assert_left_alone(rounds(8, |n| {
            std::iter::repeat_n(press.clone(), 15).chain([ok("screenshot", json!({}), word(n))])
        }));
    }
}

#[test]
fn ml_keys_that_move_nothing() {
    let press = || ok("press", json!({"key": "Enter"}), "ok");
    assert_stopped_by(33, rounds(60, |_| [press()]));
    assert_stopped_by(12, rounds(30, |_| [press(), ok("screenshot", json!({}), "Log in")]));
}

#[test]
fn fs_a_long_routine_for_each_item() {
    let routine =
        ["make fmt", "make", "make lint", "make check", "git add -A", "git commit --amend"];
    assert_left_alone(rounds(30, |n| {
        std::iter::once(edit(n)).chain(routine.map(|it| shell(it, "")))
    }));
}

#[test]
fn fs_edit_test_on_a_measurement() {
    let outputs: [fn(usize) -> String; 3] = [
        |left| format!("FAIL: p95 {left}ms exceeds 200ms"),
        |left| format!("AssertionError: took {left}s, expected under 2s"),
        |left| format!("{}the bundle is {left} kB, limit 200 kB", "built a chunk\n".repeat(60)),
    ];
    for output in outputs {
        assert_left_alone(rounds(20, |n| {
            [edit(n), failed_shell("make perf", output(900 - n * 30))]
        }));
    }
}

#[test]
fn ml_edits_that_show_in_the_file_and_not_in_the_failure() {
    assert_stopped_by(
        30,
        rounds(20, |n| {
            [edit(n), shell("cat cart.rs", word(n)), failed_shell("make", "type mismatch")]
        }),
    );
}

#[test]
fn ml_notes_between_the_repeats() {
    let notes: [fn(String) -> fleetward_proto::Event; 3] = [
        |text| ok("todo", json!({"item": text}), format!("Saved: {text}")),
        |text| ok("update_plan", json!({"plan": [text], "explanation": text}), "Updated."),
        |text| ok("trim_history", json!({"keep": text}), "ok"),
    ];
    for note in notes {
        assert_stopped_by(18, rounds(30, |n| [note(word(n)), shell("cat a.txt", "same")]));
    }
}

#[test]
fn ml_failures_that_differ_only_in_what_they_quote() {
    assert_stopped_by(
        10,
        rounds(30, |n| {
            [failed_shell("python job.py", format!("/tmp/tmpqx{}z/job.py: KeyError", word(n)))]
        }),
    );
    assert_stopped_by(
        10,
        rounds(30, |n| {
            let command = format!("deploy --{}", word(n));
            [failed_shell(&command, format!("`{command}` was blocked by policy (violation {n})"))]
        }),
    );
}
