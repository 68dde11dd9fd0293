//! The worst values for each field of each call. The calls come from the API's own descriptors, so
//! a new one is covered when it is added.

use fleetward_proto::DESCRIPTORS;
use futures::StreamExt;
use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{FieldDescriptorProto, FileDescriptorSet};
use serde_json::{Value, json};

use super::ways_in::refusal_or_success;
use crate::harness::*;

const AT_ONCE: usize = 8;
/// Far enough for the labels of an ancestor of an event in a batch.
const DEPTH: usize = 5;

pub async fn try_each(plane: &Plane) {
    plane.emit(&[started(&run("judged", "judged"))]).await;
    plane.settle().await;
    let api = FileDescriptorSet::decode(DESCRIPTORS).unwrap();
    let services = api.file.iter().flat_map(|file| &file.service);
    let served = services.filter(|service| ["Gateway", "Operator"].contains(&service.name()));
    let mut calls = Vec::new();
    for method in served.flat_map(|service| &service.method) {
        let name = snake_case(method.name());
        let message = match &*name {
            "emit_stream" | "check_stream" | "observe" => continue,
            "check" => ".fleetward.v1.Event",
            _ => method.input_type(),
        };
        for change in changes(&api, message, DEPTH) {
            calls.push((name.clone(), merged(sound(&name, calls.len()), change)));
        }
    }
    assert!(calls.len() > 500, "{}", calls.len());

    let send = async |(name, body): (String, Value)| {
        let request = plane.request(ADMIN_TOKEN, &name).json(&body);
        (refusal_or_success(request).await, name, body)
    };
    let answers: Vec<_> =
        futures::stream::iter(calls).map(send).buffer_unordered(AT_ONCE).collect().await;
    let failed = answers.iter().filter(|((status, _), ..)| *status >= 500);
    let failed = Vec::from_iter(
        failed.map(|(answer, name, body)| format!("{answer:?} {name} {:.300}", body.to_string())),
    );
    assert!(failed.is_empty(), "{}", failed.join("\n"));
    for writer in ["emit", "check", "learn", "recall", "restrict", "report_finding", "create_token"]
    {
        assert!(
            answers.iter().any(|((status, _), name, _)| *status == 200 && name == writer),
            "{writer}"
        );
    }
}

/// A request that would get as far as the stores.
fn sound(call: &str, number: usize) -> Value {
    let who = run(&format!("agent-{number}"), &format!("run-{number}"));
    let claim = json!({ "subject": "Acme", "relation": "city", "object": "Oslo" });
    let result = json!({ "kind": "tool_result", "tool": "fetch", "result": "Acme, Oslo, ada@example.com", "claims": [claim] });
    let order = json!({ "scope": who, "reason": "a drill" });
    match call {
        "emit" => json!({ "events": [with(&who, result)] }),
        "learn" => with(&who, result),
        "check" => with(
            &who,
            json!({ "tool": "bash", "args": { "command": "git push --force origin main" } }),
        ),
        "recall" => who,
        "acknowledge" => json!({ "acknowledgements": [with(&who, json!({ "restriction": "r" }))] }),
        "restrict" => with(&order, json!({ "measure": "kill" })),
        "set_severity" | "raise_severity" => with(&order, json!({ "score": 0.9 })),
        "resume" => order,
        "report_finding" => {
            json!({ "subject": run("judged", "judged"), "dimension": "tone", "status": "failing", "confidence": 1, "reason": "rude" })
        }
        "raise_budget" => {
            json!({ "budget": "tasks", "holder": who["agent"], "amount": 1, "reason": "a drill" })
        }
        "create_silence" => {
            json!({ "filter": { "agent": who["agent"] }, "reason": "a drill", "expires_at": fleetward_proto::Timestamp::now() + std::time::Duration::from_hours(1) })
        }
        "create_token" => json!({ "name": who["agent"], "role": "agent", "agents": ["x"] }),
        _ => json!({}),
    }
}

/// Each sets one field of the message, or of one inside it.
fn changes(api: &FileDescriptorSet, message: &str, depth: usize) -> Vec<Value> {
    let mut messages = api.file.iter().flat_map(|file| &file.message_type);
    let found = messages.find(|it| message.rsplit('.').next() == Some(it.name()));
    let fields = found.filter(|_| depth > 0).into_iter().flat_map(|message| &message.field);
    let of_field = |field: &FieldDescriptorProto| {
        let is_list = field.label() == Label::Repeated && !field.type_name().ends_with("Entry");
        let set = |value| json!({ field.name(): if is_list { json!([value]) } else { value } });
        Vec::from_iter(worst(api, field, depth).into_iter().map(set))
    };
    fields.flat_map(of_field).collect()
}

fn worst(api: &FileDescriptorSet, field: &FieldDescriptorProto, depth: usize) -> Vec<Value> {
    // At the limits on a name and a claim, and past that on a row of a Postgres index.
    let texts = || ["a\0b".to_owned(), noise(256), noise(1024), noise(6000)].into_iter();
    match (field.r#type(), field.type_name().rsplit('.').next().unwrap()) {
        (Type::String, _) => texts().map(Value::from).collect(),
        (Type::Message, "Json" | "LabelsEntry" | "ProbabilitiesEntry") => {
            texts().map(|text| json!({ &text: text })).collect()
        }
        (Type::Message, "Timestamp") => {
            vec![json!("-009999-01-03T00:00:00Z"), json!("9999-12-30T00:00:00Z")]
        }
        (Type::Message, _) => changes(api, field.type_name(), depth - 1),
        (Type::Uint32, _) => vec![json!(u32::MAX)],
        (Type::Uint64, _) => vec![json!(u64::MAX), json!(1_u64 << 40)],
        (Type::Int64, _) => vec![json!(i64::MAX), json!(i64::MIN)],
        (Type::Double | Type::Float, _) => vec![json!(f64::MAX), json!(f64::MIN), json!(5e-324)],
        _ => Vec::new(),
    }
}

/// Text that no database can compress.
fn noise(bytes: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..bytes / 4).map(|_| rng.char('\u{20000}'..'\u{2a000}')).collect()
}

fn merged(mut base: Value, change: Value) -> Value {
    match change {
        Value::Object(fields) if base.is_object() => {
            for (key, value) in fields {
                base[&key] = merged(base[&key].take(), value);
            }
            base
        }
        Value::Array(mut items) if base.is_array() => {
            json!([merged(base[0].take(), items.remove(0))])
        }
        change => change,
    }
}

fn snake_case(name: &str) -> String {
    let words =
        name.chars().flat_map(|it| it.is_uppercase().then_some('_').into_iter().chain([it]));
    words.skip(1).collect::<String>().to_lowercase()
}
