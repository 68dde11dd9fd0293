//! Events on their way in. Each is refused with a reason, or is fit for every stage after.

use fleetward_core::check::{self, Content, Situation};
use fleetward_core::detect::Windows;
use fleetward_core::spans::{self, Reader};
use fleetward_core::{Config, admit};
use fleetward_proto::{Event, Timestamp, Verdict, parts};
use prost::Message;
use serde_json::Value;

use super::{CONFIG, Target, lines, text};

const KAFKA_MESSAGE_BYTES: usize = 1_000_000;
/// Enough for a loop to be found.
const REPEATS: usize = 8;

pub fn events() -> Vec<Event> {
    let seeds = (EVENT_JSON.seeds)();
    seeds.iter().map(|json| serde_json::from_slice(json).unwrap()).collect()
}

pub const EVENT_JSON: Target = Target {
    name: "event-json",
    seeds: || lines(include_str!("../../seeds/events.jsonl")),
    check: |input| {
        if let Ok(event) = serde_json::from_slice(input) {
            pass_through(event, &CONFIG);
        }
    },
};

pub const EVENT_PROTOBUF: Target = Target {
    name: "event-proto",
    seeds: || events().iter().map(Message::encode_to_vec).collect(),
    check: |input| {
        let counted = parts::in_protobuf(input, parts::ANY_DEPTH);
        if let Ok(event) = Event::decode(input) {
            assert!(counted >= event.ancestors().len() + event.claims.len());
            pass_through(event, &CONFIG);
        }
    },
};

/// Spacing changes nothing, either.
pub const OTLP: Target = Target {
    name: "otlp",
    seeds: || lines(include_str!("../../seeds/otlp.jsonl")),
    check: |input| {
        steps(&text(input)).into_iter().for_each(|event| pass_through(event, &CONFIG));
        if let Ok(json) = serde_json::from_slice::<Value>(input) {
            assert_eq!(steps(&json.to_string()), steps(&format!("{json:#}")));
        }
    },
};

fn steps(otlp: &str) -> Vec<Event> {
    let (mut spans, mut reader) =
        (spans::json::parse_otlp(otlp).unwrap_or_default(), Reader::default());
    assert!(parts::in_json(otlp.as_bytes()) >= spans.len());
    spans::sort(&mut spans);
    let step = |span: spans::Span| {
        let service = span.service();
        let step = reader.read(span)?;
        Some(Event {
            agent: service.agent,
            labels: service.labels,
            run: "r1".into(),
            ..step.into()
        })
    };
    spans.into_iter().filter_map(step).collect()
}

/// Admission, the policy and the detectors.
pub fn pass_through(event: Event, config: &Config) {
    let now = Timestamp::from_micros(1_800_000_000_000_000);
    let mut admitted = match admit::admit(event.clone(), config, now) {
        Ok(admitted) => admitted,
        Err(refusal) => return assert!((1..1000).contains(&refusal.reason.len()), "{refusal}"),
    };
    assert!(admitted.encoded_len() < KAFKA_MESSAGE_BYTES);
    // A record that cannot be written as JSON would break every page of history that it is on.
    serde_json::to_string(&admitted).unwrap();
    let kept = admitted.event.clone().unwrap();
    for json in kept.args.iter().chain(&kept.result) {
        assert!(json.text.len() <= admit::MAX_KEPT_BYTES + admit::CUT_NOTICE_BYTES);
    }
    if let (true, Ok(content)) = (kept.is_call(), Content::of(&event)) {
        let answer = check::decide(&kept, &content, &Situation::default(), config);
        assert!(answer.verdict() == Verdict::Allow || !answer.reason.is_empty(), "{answer:?}");
        assert!(answer.reason.len() < 10_000, "a reason of {} bytes", answer.reason.len());
        config.policy.inquiry(&kept, &content.args);
    }
    let mut windows = Windows::default();
    for step in 0..REPEATS {
        admitted.event = Some(Event { id: step.to_string(), ..kept.clone() });
        for finding in windows.observe(&admitted, config) {
            assert!((0.0..=1.0).contains(&finding.confidence), "{finding:?}");
            assert!(finding.encoded_len() < KAFKA_MESSAGE_BYTES);
        }
    }
}
