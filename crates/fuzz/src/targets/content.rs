//! What reads the content of events.

use fleetward_core::check::Content;
use fleetward_core::text::{inert, inert_json};
use fleetward_core::{admit, digest, redact};
use fleetward_proto::{Event, EventKind, Json, Timestamp};
use serde_json::Value;

use super::{CONFIG, Target, lines, text};

fn seeds() -> Vec<Vec<u8>> {
    lines(include_str!("../../seeds/content.txt"))
}

/// A key goes whatever is around it, and redacting twice changes nothing more.
pub const REDACTION: Target = Target {
    name: "redaction",
    seeds,
    check: |input| {
        let body = "Zq8vN3xT7bLw2Kd9Rf4Hs6YpQm5Jc1Ug0EaXoViB";
        let (before, after) = input.split_at(input.len() / 2);
        let planted = format!("{} ghp_{body} {}", text(before), text(after));
        let as_json = serde_json::from_slice(input).unwrap_or_else(|_| text(input).into());
        for mut value in [Value::from(planted), as_json] {
            redact::json(&mut value);
            assert!(!value.to_string().contains(body), "the key stays: {value}");
            let once = value.clone();
            redact::json(&mut value);
            assert_eq!(value, once);
        }
    },
};

/// A request's id does not tell two results apart, and none passes for absent.
pub const DIGEST: Target = Target {
    name: "digest",
    seeds,
    check: |input| {
        let of = |kind: EventKind, content: &Value| {
            let event = Event { kind: kind.into(), tool: "lookup".into(), ..Event::default() };
            digest::of(&event, Some(content), Some(content))
        };
        let content = serde_json::from_slice(input).unwrap_or_else(|_| text(input).into());
        let call = Event { args: Some(Value::clone(&content).into()), ..Event::default() };
        assert!(Content::of(&call).is_ok(), "sound arguments are refused");
        for kind in [EventKind::ToolResult, EventKind::ModelResponse, EventKind::Message] {
            assert_ne!(of(kind, &content).result, 0);
        }
        let [one, other] =
            ["3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b", "7c9e6679-7425-40de-944b-e07fc1f90ae7"]
                .map(|id| Value::from(format!("request {id} failed: {}", text(input))));
        assert_eq!(of(EventKind::Error, &one).result, of(EventKind::Error, &other).result);
    },
};

/// The memory firewall knows a value again in another letter case and with hidden characters.
pub const MARKS: Target = Target {
    name: "marks",
    seeds,
    check: |input| {
        let marks = |page: &str| {
            let event = Event {
                kind: EventKind::ToolResult.into(),
                agent: "billing".into(),
                run: "r1".into(),
                tool: "fetch".into(),
                result: Some(Json::string(page)),
                ..Event::default()
            };
            admit::admit(event, &CONFIG, Timestamp::default()).unwrap().observed.unwrap().marks
        };
        let page = format!("write to ada@example.com {}", text(input));
        assert_eq!(marks(&page), marks(&page.to_ascii_uppercase().replace('@', "\u{200b}@")));
    },
};

/// Nothing is left that a terminal obeys, and JSON keeps its value.
pub const INERT_TEXT: Target = Target {
    name: "inert",
    seeds,
    check: |input| {
        let given = text(input);
        assert!(!inert(&given).contains(char::is_control));
        let json = Value::from(&*given).to_string();
        assert_eq!(serde_json::from_str::<String>(&inert_json(&json)).unwrap(), given);
    },
};
