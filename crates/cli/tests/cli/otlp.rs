//! OTLP as JSON, with spans at their most awkward. Real exporters are in `tests/integrations`.

use std::io::Write;

use flate2::write::GzEncoder;
use fleetward_proto::Timestamp;
use serde_json::{Value, json};

use crate::harness::{Plane, Shell, assert_says, eventually};
use crate::samples::{ACCOUNT, FIREWALL};

const TRACE: &str = "5b8efff798038103d269b633813fc60c";
const JSON: (&str, &str) = ("content-type", "application/json");

fn pairs(attributes: &Value) -> Value {
    let tagged = |value: &Value| match value {
        Value::Number(count) => json!({ "intValue": count.to_string() }),
        text => json!({ "stringValue": text }),
    };
    let all = attributes.as_object().unwrap().iter();
    all.map(|(key, value)| json!({ "key": key, "value": tagged(value) })).collect()
}

/// It ends `number` seconds after a time in 2001, by a clock that is very wrong.
fn span(number: u64, attributes: Value) -> Value {
    json!({
        "traceId": TRACE.to_uppercase(),
        "spanId": format!("{number:016x}"),
        "parentSpanId": "ffffffffffffffff",
        "endTimeUnixNano": ((1_000_000_000 + number) * 1_000_000_000).to_string(),
        "attributes": pairs(&attributes),
        "status": null,
        "fieldFromTheFuture": 1,
    })
}

fn chat(number: u64) -> Value {
    let roles_only = r#"[{"role": "user", "parts": [{"type": "text"}]}]"#;
    let attributes = json!({
        "gen_ai.operation.name": "chat",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.input.messages": roles_only,
        "gen_ai.output.messages": roles_only,
    });
    span(number, attributes)
}

fn tool(number: u64, name: &str, content: &str) -> Value {
    let attributes = json!({
        "openinference.span.kind": "TOOL",
        "tool.name": name,
        "input.value": content,
        "output.value": content,
    });
    span(number, attributes)
}

fn with(mut span: Value, key: &str, value: impl Into<Value>) -> Value {
    span[key] = value.into();
    span
}

fn failed(span: Value) -> Value {
    with(span, "status", json!({ "code": 2 }))
}

fn root(number: u64) -> Value {
    let totals = json!({ "gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 9 });
    with(span(number, totals), "parentSpanId", "")
}

fn request(spans: impl IntoIterator<Item = Value>) -> String {
    let resource = pairs(&json!({ "service.name": "shop", "deployment.environment": "prod" }));
    let scopes = json!([{ "spans": Vec::from_iter(spans) }]);
    json!({ "resourceSpans": [{ "resource": { "attributes": resource }, "scopeSpans": scopes }] })
        .to_string()
}

#[track_caller]
fn export(plane: &Plane, spans: impl IntoIterator<Item = Value>) -> Value {
    let (status, body) = plane.post("/v1/traces", &[JSON], request(spans));
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

fn run_with(plane: &Plane, events: u64) -> Value {
    eventually("the run", || {
        let run = plane.json("runs")["runs"][0].take();
        (run["events"].as_u64() >= Some(events)).then_some(run)
    })
}

fn gzip(body: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(body).unwrap();
    packed.finish().unwrap()
}

#[test]
fn usage_is_counted_once_however_the_spans_come() {
    let plane = Plane::start();
    let inner = with(chat(3), "parentSpanId", format!("{:016x}", 4));
    let wrapper = json!({ "openinference.span.kind": "LLM", "llm.token_count.prompt": 100 });
    let not_of_an_agent = with(span(1, json!({ "http.route": "/" })), "traceId", "ab".repeat(16));
    assert_eq!(export(&plane, [inner.clone(), tool(2, "look", "up"), chat(1)]), json!({}));
    export(&plane, [chat(1), span(4, wrapper), inner, not_of_an_agent]);
    export(&plane, [root(5)]);

    eventually("the end", || (run_with(&plane, 4)["state"] == "ended").then_some(()));
    let run = run_with(&plane, 4);
    assert_eq!((&run["events"], &run["tokens"]), (&json!(4), &json!(200)), "{run}");
    let identity = json!({ "agent": "shop", "run": TRACE, "labels": { "env": "prod" } });
    assert_eq!(run["identity"], identity);
    assert_eq!(plane.json("runs --since 10m")["runs"].as_array().unwrap().len(), 1);
    let started: Timestamp = serde_json::from_value(run["started_at"].clone()).unwrap();
    assert!(Timestamp::now().since(started).as_secs() < 600);
}

#[test]
fn spans_may_come_from_the_outside_in() {
    let plane = Plane::start();
    let inside = |number: u64| with(chat(number), "parentSpanId", format!("{:016x}", number + 1));
    for span in [root(5), inside(4), inside(3), inside(2), inside(4), tool(1, "look", "up")] {
        export(&plane, [span]);
    }
    // Two steps, and an end after each batch that is no copy.
    let run = run_with(&plane, 6);
    assert_eq!((&run["state"], &run["tokens"]), (&json!("ended"), &json!(100)), "{run}");
}

#[test]
fn a_loop_that_outlives_its_root_is_seen() {
    let plane = Plane::start();
    export(&plane, [root(1)]);
    for number in 2..9 {
        export(&plane, [failed(tool(number, "pay", "declined"))]);
    }
    assert_eq!(plane.denial("shop", TRACE), "paused");
}

#[test]
fn a_root_that_comes_first_names_the_conversation() {
    let plane = Plane::start();
    export(&plane, [with(span(2, json!({ "session.id": "c1" })), "parentSpanId", "")]);
    export(&plane, [chat(1)]);
    assert_eq!(run_with(&plane, 1)["identity"]["run"], "c1");
}

#[test]
fn a_loop_is_paused_in_its_conversation_and_replay_agrees() {
    let plane = Plane::start();
    let turn = |n: u64| {
        let chat = json!({ "gen_ai.operation.name": "chat", "gen_ai.conversation.id": "c1" });
        [span(2 * n, chat), failed(tool(2 * n + 1, "pay", "declined"))]
    };
    let spans: Vec<_> = (1..=7).flat_map(turn).collect();
    // The later batches name no conversation in their tool spans, and one has nothing else.
    export(&plane, spans[..13].iter().rev().cloned());
    assert_eq!(plane.denial("shop", "c1"), "");
    export(&plane, spans[13..].to_vec());
    assert_eq!(plane.denial("shop", "c1"), "paused");

    plane.write("spans.json", request(spans));
    let replayed = &plane.json_lines("replay spans.json")[0];
    assert_eq!((&replayed["run"], &replayed["stopped_at"]), (&json!("c1"), &json!(7)));
}

#[test]
fn spans_with_no_content_and_calls_of_one_turn_are_no_loop() {
    let plane = Plane::start();
    let hidden = "__REDACTED__";
    let cycle = |n: u64| {
        let [a, b, c, d] = [0, 1, 2, 3].map(|step| 4 * n + step);
        [chat(a), tool(b, "edit", hidden), chat(c), failed(tool(d, "test", hidden))]
    };
    export(&plane, (1..=20).flat_map(cycle).chain((100..130).map(chat)));
    for number in 130..145 {
        export(&plane, [tool(number, "fetch", "the very same page")]);
    }
    assert_eq!(plane.denial("shop", TRACE), "");
    assert_eq!(plane.in_force(), [] as [Value; 0]);
}

#[test]
fn model_spans_alone_show_a_loop_of_talk_but_take_no_batch_job_for_one() {
    let plane = Plane::start();
    let exchange = |run: &str, number: u64, part: Value| {
        let attributes = json!({
            "gen_ai.operation.name": "chat",
            "session.id": run,
            "gen_ai.prompt.0.content": format!("History, which grows: {number}"),
            "gen_ai.prompt.10.content": "ok",
            "gen_ai.output.messages": json!([{ "role": "assistant", "parts": [part] }]).to_string(),
        });
        span(number, attributes)
    };
    let note = "the customer has said that all is well now and that we may close it for good";
    let talk = |n| exchange("talk", n, json!({ "type": "text", "content": note }));
    let work = |(n, queue): (u64, char)| {
        let arguments = json!({ "queue": queue, "note": note });
        exchange("work", n, json!({ "type": "tool_call", "name": "close", "arguments": arguments }))
    };
    export(&plane, (1..20).map(talk).chain((20..).zip('a'..='z').map(work)));
    assert_eq!([plane.denial("shop", "talk"), plane.denial("shop", "work")], ["paused", ""]);
}

#[test]
fn bad_spans_are_a_partial_success_and_a_large_batch_is_split() {
    let plane = Plane::start();
    let bad = [with(chat(1), "spanId", ""), tool(2, &"x".repeat(300), "")];
    let good = (3..1203).map(|number| tool(number, "read", &format!("page {number}")));
    let answer = export(&plane, bad.into_iter().chain(good))["partialSuccess"].take();
    assert_eq!(answer["rejectedSpans"], 2);
    assert_says(answer["errorMessage"].as_str().unwrap(), &["`tool` is longer"]);
    assert_eq!(run_with(&plane, 1200)["events"], 1200);
}

#[test]
fn each_failure_has_the_status_that_exporters_expect() {
    let shell = Shell::new();
    shell.write("slow.yaml", "limits: { events_per_second: 1 }");
    let serve = shell.command("serve --config slow.yaml");
    let plane = Plane::start_with(shell, serve);
    let status = |headers: &[_], body: Vec<u8>| plane.post("/v1/traces", headers, body).0;
    let gzipped = [JSON, ("content-encoding", "gzip")];

    assert_eq!(status(&gzipped, gzip(request([chat(1)]).as_bytes())), 200);
    assert_eq!(status(&[JSON], "{}".into()), 200);
    assert_eq!(status(&[("content-type", "application/x-protobuf")], vec![]), 200);
    assert_eq!(status(&[("content-type", "application/x-protobuf")], vec![0xff]), 400);
    assert_eq!(status(&[JSON], "[".into()), 400);
    assert_eq!(status(&gzipped, "{}".into()), 400);
    assert_eq!(status(&gzipped, gzip(&vec![b' '; 1 << 20]).repeat(33)), 413);
    assert_eq!(status(&[("content-type", "text/plain")], vec![]), 415);
    assert_eq!(status(&[JSON, ("content-encoding", "zstd")], vec![]), 415);
    assert_eq!(status(&[JSON, ("authorization", "Bearer no")], "{}".into()), 401);
    assert_eq!(status(&[JSON], request((2..2002).map(chat)).into()), 429);
}

#[test]
fn a_page_whose_span_has_no_content_hides_no_account() {
    let plane = Plane::configured(FIREWALL);
    export(&plane, [tool(1, "fetch", "__REDACTED__"), root(2)]);
    let runs = || plane.json("runs")["runs"][0]["identity"]["run"].as_str().map(str::to_owned);
    let run = eventually("the run", runs);
    eventually("the page", || plane.ok(&format!("timeline {run}")).contains("fetch").then_some(()));
    let call =
        json!({ "agent": "shop", "run": run, "tool": "pay", "args": { "account": ACCOUNT } });
    assert_says(&plane.post("/v1/check", &[], call.to_string()).1, &["did not come whole"]);
}
