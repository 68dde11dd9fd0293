//! What may enter the log, and in what form.

use std::time::Duration;

use fleetward_core::admit::{self, CUT_NOTICE_BYTES, MAX_ANCESTORS, MAX_LABELS, MAX_NAME_BYTES};
use fleetward_core::{Config, Refusal};
use fleetward_proto::{
    Admitted, Code, Event, EventKind, Identity, Json, Labels, Lineage, Timestamp, Usage,
};
use prost::Message;
use serde_json::{Value, json};

fn now() -> Timestamp {
    Timestamp::default() + Duration::from_hours(1000)
}

fn admitted(yaml: &str, change: impl FnOnce(&mut Event)) -> Result<Admitted, Refusal> {
    let mut event =
        Event { id: "e".into(), agent: "a".into(), run: "r".into(), ..Event::default() };
    event.set_kind(EventKind::ToolResult);
    change(&mut event);
    admit::admit(event, &Config::parse("test.yaml", yaml).expect("a valid file"), now())
}

fn stored(yaml: &str, change: impl FnOnce(&mut Event)) -> Event {
    admitted(yaml, change).expect("a valid event").event.expect("the event is kept")
}

fn raw(text: impl Into<String>) -> Option<Json> {
    Some(Json { text: text.into() })
}

fn parsed(json: Option<Json>) -> Value {
    serde_json::from_str(&json.expect("content is kept").text).expect("what is kept is JSON")
}

fn long(start: usize, length: usize) -> String {
    format!("{start:x<length$}")
}

fn labels(count: usize) -> Labels {
    (0..count).map(|index| (long(index, MAX_NAME_BYTES), long(0, MAX_NAME_BYTES))).collect()
}

fn lineage(count: usize, labels: &Labels) -> Option<Lineage> {
    let ancestor = |index| {
        let name = long(index, MAX_NAME_BYTES);
        Identity { agent: name.clone(), version: name.clone(), run: name, labels: labels.clone() }
    };
    Some(Lineage { ancestors: (0..count).map(ancestor).collect() })
}

fn nested(levels: usize) -> Option<Json> {
    raw("[".repeat(levels) + &"]".repeat(levels))
}

fn key() -> String {
    ["sk-", "proj-", &"Zq7".repeat(12)].concat()
}

#[test]
fn a_refusal_names_the_field_at_fault() {
    use Code::{Invalid, TooLarge};
    type Change = fn(&mut Event);
    let cases: &[(Change, Code, &str)] = &[
        (|event| event.kind = 99, Invalid, "`kind`"),
        (|event| event.agent = " ".into(), Invalid, "`agent` must not be empty"),
        (|event| event.run.clear(), Invalid, "`run` must not be empty"),
        (|event| event.parent = "r".into(), Invalid, "its own `parent`"),
        (|event| event.tool = long(0, MAX_NAME_BYTES + 1), TooLarge, "`tool` is longer"),
        (|event| event.run = "a\0b".into(), Invalid, "`run` contains a NUL"),
        (|event| event.labels = [("a".into(), "\0".into())].into(), Invalid, "`labels`"),
        (|event| event.labels = [("".into(), "b".into())].into(), Invalid, "`labels`"),
        (|event| event.labels = labels(MAX_LABELS + 1), TooLarge, "32 labels"),
        (|event| event.lineage = lineage(1, &labels(MAX_LABELS + 1)), TooLarge, "32 labels"),
        (|event| event.lineage = lineage(MAX_ANCESTORS + 1, &labels(0)), TooLarge, "ancestors"),
        (|event| event.quality = Some(f64::NAN), Invalid, "`quality`"),
        (|event| event.cost_micros = Some(u64::MAX), Invalid, "`cost_micros`"),
        (
            |event| event.usage = Some(Usage { cache_read_tokens: u64::MAX, ..Usage::default() }),
            Invalid,
            "tokens",
        ),
        (|event| event.args = raw("{'a': 1}"), Invalid, "`args` is not JSON"),
        (|event| event.result = raw(""), Invalid, "`result` is not JSON"),
        (|event| event.args = nested(128), Invalid, "127 levels"),
        (|event| event.args = nested(100_000), Invalid, "127 levels"),
        (|event| event.id = key(), Invalid, "`id` holds a credential"),
        (|event| event.agent = key(), Invalid, "`agent` holds a credential"),
        (|event| event.version = key(), Invalid, "`version` holds a credential"),
        (|event| event.run = format!("chat-{}", key()), Invalid, "`run` holds a credential"),
        (|event| event.parent = key(), Invalid, "`parent` holds a credential"),
    ];
    for (change, code, words) in cases {
        let refusal = admitted("", change).expect_err(words);
        assert_eq!(refusal.code, *code, "{refusal}");
        assert!(refusal.reason.contains(words) && !refusal.reason.contains(&key()), "{refusal}");
    }
}

#[test]
fn the_deepest_json_allowed_is_kept_whole() {
    assert_eq!(stored("", |event| event.args = nested(127)).args, nested(127));
}

#[test]
fn whatever_is_admitted_fits_in_a_kafka_record() {
    let largest = |ancestors| {
        let controls = "\0".repeat(1 << 20);
        admitted("limits: {kept_bytes: 100000000}", |event| {
            event.labels = labels(MAX_LABELS);
            event.lineage = lineage(ancestors, &event.labels);
            event.args = Some(json!([controls]).into());
            event.result = Some(Json::string(&controls));
            event.goal = controls;
        })
    };
    let size = largest(32).unwrap().encoded_len();
    assert!(size < 900_000, "{size} bytes");
    assert_eq!(largest(MAX_ANCESTORS).unwrap_err().code, Code::TooLarge);
}

#[test]
fn long_content_keeps_its_two_ends_and_whole_characters() {
    let content = format!("start {} end", "é東🦀\"\n".repeat(200));
    for limit in 0..120 {
        let event = stored(&format!("limits: {{kept_bytes: {limit}}}"), |event| {
            event.goal.clone_from(&content);
            event.args = Some(json!({ "text": content }).into());
            event.result = Some(Json::string(&content));
        });
        for kept in
            [&event.goal, &event.args.as_ref().unwrap().text, &event.result.as_ref().unwrap().text]
        {
            assert!(kept.len() <= limit + CUT_NOTICE_BYTES, "{limit}: {kept}");
            assert!(kept.contains("bytes cut"), "{kept}");
            assert!(limit < 60 || kept.contains("start") && kept.contains("end"), "{kept}");
        }
        assert!(parsed(event.args).is_string() && parsed(event.result).is_string());
    }
}

#[test]
fn a_secret_is_redacted_before_a_cut_can_disguise_it() {
    let result = format!("{} {}", "filler ".repeat(50), key());
    let event =
        stored("limits: {kept_bytes: 40}", |event| event.result = Some(Json::string(&result)));
    assert!(!event.result.unwrap().text.contains("Zq7"));
}

#[test]
fn text_that_a_database_would_refuse_is_mended() {
    let event = stored("", |event| {
        event.goal = "a\0b".into();
        event.args = raw(r#""a\u0000b""#);
        event.result = raw(r#"["cut \ud83d", "\uDE00", "\ud83d\ude00", "\\ud83d"]"#);
    });
    assert_eq!(event.goal, "a\u{fffd}b");
    assert_eq!(event.args, raw(r#""a\u0000b""#));
    assert_eq!(parsed(event.result), json!(["cut \u{fffd}", "\u{fffd}", "😀", "\\ud83d"]));
    assert_eq!(admit::note(format!("a\0 {}", key())), "a\u{fffd} [REDACTED]");
}

#[test]
fn capture_none_keeps_the_fingerprints_and_no_content() {
    let fill = |event: &mut Event| {
        event.goal = "refund order 7".into();
        event.args = Some(json!({ "order": 7 }).into());
        event.result = Some(Json::string("done"));
    };
    let bare = admitted("overrides: [{match: {agent: a}, set: {capture: none}}]", fill).unwrap();
    assert_eq!(bare.digest, admitted("", fill).unwrap().digest);
    let event = bare.event.unwrap();
    assert_eq!((event.goal.as_str(), event.args, event.result), ("", None, None));
}

#[test]
fn the_time_is_the_gateways_less_the_wait_in_the_buffer() {
    let stamp = |buffered_ms| {
        stored("", |event| {
            event.at = Some(now() + Duration::from_hours(5));
            event.buffered_ms = buffered_ms;
        })
        .at
    };
    assert_eq!(stamp(0), Some(now()));
    assert_eq!(stamp(1500), Some(now() - Duration::from_millis(1500)));
    assert_eq!(stamp(u32::MAX), Some(now() - Duration::from_hours(24)));
}

#[test]
fn no_stored_field_keeps_a_secret() {
    let record = admitted("", |event| {
        let Event { goal, end_user, tool, call_id, turn, model, provider, traceparent, .. } = event;
        for field in [goal, end_user, tool, call_id, turn, model, provider, traceparent] {
            *field = key();
        }
        event.labels = [(key(), key()), ("db_password".into(), "Zq7".into())].into();
        event.lineage = lineage(2, &event.labels);
        event.args = Some(json!({ "password": "Zq7", key(): [key()] }).into());
        event.result = Some(Json::string("error sending request for url (https://h/v1?key=Zq7)"));
    });
    let shown = format!("{:?}", record.unwrap());
    assert!(!shown.contains("Zq7"), "{shown}");
}

#[test]
fn a_check_takes_its_kind_from_what_it_names() {
    let kind = |kind: EventKind, tool: &str, model: &str| {
        let event =
            Event { kind: kind.into(), tool: tool.into(), model: model.into(), ..Event::default() };
        admit::as_call(event).ok().map(|event| event.kind())
    };
    assert_eq!(kind(EventKind::Unspecified, "bash", "m"), Some(EventKind::ToolCall));
    assert_eq!(kind(EventKind::Unspecified, "", "m"), Some(EventKind::ModelCall));
    assert_eq!(kind(EventKind::ToolCall, "", "m"), None);
    assert_eq!(kind(EventKind::Message, "bash", ""), None);
}

#[test]
fn usage_that_is_all_zeros_is_unknown_and_not_free() {
    let event = stored("", |event| {
        event.model = "gpt-5".into();
        event.usage = Some(Usage::default());
    });
    assert_eq!((event.usage, event.cost_micros), (None, None));
}
