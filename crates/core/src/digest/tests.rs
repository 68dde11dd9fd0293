use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn event(kind: EventKind, tool: &str, ok: Option<bool>) -> Event {
    Event { kind: kind.into(), tool: tool.into(), ok, ..Event::default() }
}

fn call(tool: &str, args: Value) -> Digest {
    of(&event(EventKind::ToolCall, tool, None), Some(&args), None)
}

fn result(ok: Option<bool>, result: impl Into<Value>) -> Digest {
    of(&event(EventKind::ToolResult, "tool", ok), None, Some(&result.into()))
}

fn message(text: &str) -> Digest {
    of(&event(EventKind::Message, "", None), None, Some(&text.into()))
}

#[test]
fn hashes_do_not_change_between_versions() {
    let (args, result) = (json!({"path": "a.txt", "line": 3}), json!({"text": "héllo", "n": [1]}));
    let digest = of(&event(EventKind::ToolResult, "read", None), Some(&args), Some(&result));
    assert_eq!((digest.args, digest.result), (4237918212483473185, 9371908404546622494));
}

#[test]
fn ids_clocks_and_timings_are_left_out_of_a_result() {
    let same = [
        (json!("done in 1.52s"), json!("done in 12.07s")),
        (json!("took 340 ms (pid 4411)"), json!("took 9 ms (pid 51)")),
        (json!("at 2031-05-06T07:08:09.123Z: idle"), json!("at 2031-05-07T11:00:00.9Z: idle")),
        (json!("<Job at 0x7f3a2c10>"), json!("<Job at 0x7f3a99f0>")),
        (
            json!("ref 123e4567-e89b-12d3-a456-426614174000"),
            json!("ref a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ),
        (json!("request_id=8812 attempt 2"), json!("request_id=17 attempt 3")),
        (
            json!({"out": "x", "durationMs": 31, "pid": 7}),
            json!({"pid": 8, "durationMs": 5, "out": "x"}),
        ),
        (json!({"seen": 1_900_000_000}), json!({"seen": 1_900_000_060})),
    ];
    for (a, b) in same {
        assert_eq!(result(Some(true), a.clone()).result, result(Some(true), b).result, "{a}");
    }
}

#[test]
fn numbers_that_measure_progress_are_kept() {
    let different = [
        ("copied 41%", "copied 42%"),
        ("3 failed in 1s", "2 failed in 1s"),
        ("row 17 of 90", "row 18 of 90"),
        ("loss 0.31", "loss 0.29"),
        ("{\"id\": 7}", "{\"id\": 8}"),
    ];
    let padding = "and so on\n".repeat(100);
    for (a, b) in different {
        assert_ne!(result(Some(true), a).result, result(Some(true), b).result, "{a}");
        assert_ne!(result(Some(false), a).result, result(Some(false), b).result, "{a}");
    }
    for (a, b) in
        [("71%", "74%"), ("3 failed", "2 failed"), ("errors=9", "errors=4"), ("case_1", "case_2")]
    {
        let long = |text| result(Some(false), format!("{padding}{text}")).result;
        assert_ne!(long(a), long(b), "{a}");
    }
}

#[test]
fn a_failure_that_only_moved_is_the_same_failure() {
    let (a, b) = ("app.py:12: boom, see line 40", "app.py:19: boom, see line 47");
    assert_eq!(result(Some(false), a).result, result(Some(false), b).result);
    assert_ne!(result(Some(true), a).result, result(Some(true), b).result);
}

#[test]
fn arguments_are_a_bag_of_words_for_each_field() {
    let args = |args| call("tool", args).args;
    assert_eq!(args(json!({"q": "Red  green blue"})), args(json!({"q": "blue red green"})));
    assert_eq!(args(json!({"q": "x", "nonce": 1})), args(json!({"q": "x", "nonce": 2})));
    let run = |command, why| args(json!({"command": command, "description": why}));
    assert_eq!(run("ls -l", "List it"), run("ls -l", "Look again"));
    assert_ne!(run("create", "A ticket"), run("create", "Another"));
    assert_ne!(args(json!({"from": "a", "to": "b"})), args(json!({"from": "b", "to": "a"})));
    assert_ne!(args(json!({"offset": 1})), args(json!({"offset": 61})));
    assert_ne!(args(json!("a + b")), args(json!("a - b")));
    assert_ne!(args(json!({})), 0);
}

#[test]
fn only_a_service_that_is_down_is_unavailable() {
    let down = [
        "connect ECONNREFUSED 127.0.0.1:5432",
        "HTTP 503",
        "502 Bad Gateway",
        "upstream request timed out after 30s",
        "ReadTimeout",
        "Error code: 429 - slow down",
        "the search service is down",
    ];
    let not_down = [
        "FAILED test_retry.py::test_timeout - assert 1 == 2",
        "unknown argument `timeout`",
        "404 Not Found",
        "order 503 does not exist",
        "`find_overloaded_method` is ambiguous",
        "building\nlinking\nrunning\nwarning: connection refused\nexit 1",
    ];
    for text in down {
        assert!(result(Some(false), text).unavailable, "{text}");
        assert!(!result(Some(true), text).unavailable, "{text}");
    }
    assert!(result(Some(false), json!({"status": 500})).unavailable);
    not_down.iter().for_each(|text| assert!(!result(Some(false), *text).unavailable, "{text}"));
    assert!(of(&event(EventKind::ModelResponse, "", Some(false)), None, None).unavailable);
}

#[test]
fn a_result_with_no_verdict_fails_if_it_opens_like_an_error() {
    for failure in [
        json!("Error: no such user"),
        json!("sh: jq: command not found"),
        json!("KeyError: 'a'"),
        json!({"error": "x"}),
    ] {
        assert!(result(None, failure.clone()).failed, "{failure}");
        assert!(!result(Some(true), failure.clone()).failed, "{failure}");
    }
    for fine in [
        json!("0 errors"),
        json!("src/errors.rs"),
        json!("ok\nerror: later"),
        json!({"error": null}),
        json!("{\"error\": null}"),
    ] {
        assert!(!result(None, fine.clone()).failed, "{fine}");
    }
}

#[test]
fn a_call_says_how_long_it_sleeps() {
    assert_eq!(call("bash", json!({"command": "sleep 2m; make status"})).wait_ms, 120_000);
    assert_eq!(call("python", json!({"code": "time.sleep(1.5)"})).wait_ms, 1500);
    assert_eq!(call("wait", json!({"seconds": 45})).wait_ms, 45_000);
    assert_eq!(call("sleep", json!({"duration": "5 minutes"})).wait_ms, 300_000);
    assert_eq!(call("bash", json!({"command": "", "timeout": 60})).wait_ms, 60_000);
    assert_eq!(call("job", json!({"waitMs": 20_000})).wait_ms, 20_000);
    assert_eq!(call("bash", json!({"command": "ls", "timeout": 600})).wait_ms, 0);
}

#[test]
fn thanks_are_told_from_work() {
    for said in ["Thanks!", "Got it, standing by.", "You're welcome, Ada", "👍", "了解しました。"]
    {
        assert!(message(said).courtesy, "{said}");
    }
    for said in
        ["Thanks! Now fix the login page.", "ok, 12 left", "Deploy", "請求書を作り直してください"]
    {
        assert!(!message(said).courtesy, "{said}");
    }
}

#[test]
fn sketches_find_rewordings_in_any_script() {
    let alike =
        |a, b| Sketch(message(a).result_sketch).resembles(Sketch(message(b).result_sketch), 50);
    assert!(alike(
        "where is the retry limit of the client set",
        "where is the client retry limit set"
    ));
    assert!(alike("注文の配送状況を確認してください", "注文の配送状況を確認して下さい"));
    assert!(alike("где задан предел повторов клиента", "Где задан предел повторов у клиента?"));
    assert!(!alike("注文の配送状況を確認してください", "明日の東京の天気を教えて"));
    assert!(!alike("find the invoice for march 2030", "find the invoice for march 2031"));
}

#[test]
fn a_dependency_is_named_by_the_fields_that_the_event_has() {
    let named = |kind, tool: &str, model: &str, provider: &str| {
        dependency(&Event {
            model: model.into(),
            provider: provider.into(),
            ..event(kind, tool, None)
        })
    };
    assert_eq!(named(EventKind::ModelResponse, "", "m", "p").unwrap(), "model:m");
    assert_eq!(named(EventKind::ModelResponse, "", "", "p").unwrap(), "provider:p");
    assert_eq!(named(EventKind::ToolResult, "t", "m", "").unwrap(), "tool:t");
    assert_eq!(named(EventKind::Error, "", "m", "").unwrap(), "model:m");
    assert_eq!(named(EventKind::Error, "", "", ""), None);
    assert_eq!(named(EventKind::ToolCall, "t", "", ""), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_has_a_fingerprint(text in "([0-9a-f:.µ_ \n-]|\\PC){0,80}", repeats in 1..20usize) {
        let text = Value::from(text.repeat(repeats));
        for kind in [EventKind::ToolResult, EventKind::Error, EventKind::Message] {
            let digest = of(&event(kind, "検索", None), Some(&text), Some(&text));
            prop_assert!(digest.args != 0 && digest.result != 0);
        }
    }
}
