//! Oversized, deeply nested, NUL-laden and malformed input at every way in, under a cap on memory.

use std::time::Duration;

use fleetward_proto::{Claim, Event, EventKind, Json};
use prost::Message;
use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{adapters, fields};
use crate::harness::*;

/// Loose enough for an unoptimised build on a busy machine.
pub const QUICK: Duration = Duration::from_secs(60);
const CONFIG: &str = "
policy:
  tools:
    fetch: { results: untrusted, effect: read }
    mail: { effect: send }
budgets:
  tasks: { calls: 100000, per: day, each: agent }
  users: { tokens: 2000000, per: hour, each: end_user }
";

on_both_backends!(no_input_harms_the_plane);

async fn no_input_harms_the_plane(backend: Backend) {
    let mut plane = Plane::prepare(backend, CONFIG).await;
    let upstream = adapters::upstream().await;
    plane.environment = vec![
        ("FLEETWARD_OPENAI_URL", format!("{upstream}/v1")),
        ("FLEETWARD_OPENAI_API_KEY", "none".into()),
    ];
    plane.spawn("").await;
    cap_memory(plane.processes[0].pid());

    fields::try_each(&plane).await;
    json_bodies(&plane).await;
    grpc(&plane).await;
    otlp(&plane).await;
    litellm(&plane).await;
    console(&plane).await;
    adapters::llm(&plane).await;
    adapters::hook(&plane).await;
    adapters::mcp(&plane, &upstream).await;
    if backend == Backend::Cluster {
        ingest(&plane).await;
    }

    // Enough runs to be behind whatever is in any partition.
    let runs = (0..40).flat_map(|number| stuck(&run("after", &format!("after-{number}")), 1..=1));
    plane.emit(&Vec::from_iter(runs)).await;
    let measures = plane.observe(&stuck(&run("last", "last"), 1..=20)).await;
    assert!(measures.contains(&"pause".into()), "{measures:?}");
    plane.settle().await;
    assert_eq!(plane.sql("SELECT count(*) FROM runs WHERE agent = 'after'").await, ["40"]);
    let whole = plane.sql("SELECT result FROM events WHERE run = 'odd' AND id = 'nul'").await;
    assert_eq!(whole, [r#""a\u0000b""#]);
    for view in ["runs", "events", "decisions", "findings", "escalations", "holds"] {
        assert!(!plane.sql(&format!("SELECT * FROM {view}")).await.is_empty(), "{view}");
    }
    plane.cli(&["export"]).await;
    plane.cli(&["ledger", "verify"]).await;
    assert!(!plane.processes[0].log().contains("panicked"));
}

/// The status and the reason. An answer that may be a stream is not waited for.
pub async fn refusal_or_success(request: RequestBuilder) -> (u16, String) {
    let response = request.timeout(QUICK).send().await.unwrap();
    let status = response.status().as_u16();
    (status, if status == 200 { String::new() } else { response.text().await.unwrap() })
}

pub async fn expect(request: RequestBuilder, status: u16, cause: &str) {
    let (given, reason) = refusal_or_success(request).await;
    assert!(
        given == status && reason.contains(cause),
        "not {status} {cause}: {given} {reason:.300}"
    );
}

pub fn post(plane: &Plane, path: &str, body: impl Into<reqwest::Body>) -> RequestBuilder {
    let client = Client::builder().no_proxy().build().unwrap();
    client.post(format!("{}{path}", plane.url())).bearer_auth(ADMIN_TOKEN).body(body)
}

pub fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

pub fn list(item: &str, count: usize) -> String {
    format!("[{}{item}]", format!("{item},").repeat(count - 1))
}

/// JSON in a string in JSON, and so on. Each layer is within the limit on nesting.
fn layered() -> String {
    (0..200).fold("1".to_owned(), |inner, _| {
        let escaped = inner.replace('\\', r"\u005c").replace('"', r"\u0022");
        format!("{}\"{escaped}\"{}", "[".repeat(120), "]".repeat(120))
    })
}

/// A length-delimited protobuf field.
fn field(tag: u32, content: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    prost::encoding::bytes::encode(tag, &content.to_vec(), &mut encoded);
    encoded
}

fn page(id: &str, json: String) -> Event {
    Event {
        kind: EventKind::ToolResult.into(),
        id: id.into(),
        agent: "odd".into(),
        run: "odd".into(),
        tool: "fetch".into(),
        result: Some(Json { text: json }),
        ..Event::default()
    }
}

async fn json_bodies(plane: &Plane) {
    let call = |name: &str, body: String| post(plane, &format!("/v1/{name}"), body);
    for name in ["emit", "check", "learn", "recall", "restrict"] {
        expect(call(name, " ".repeat((4 << 20) + 1)), 413, "over 4194304 bytes").await;
        for malformed in [nested(100_000), "{\"agent\": \"a".into(), "\0".repeat(100)] {
            expect(call(name, malformed), 400, "cannot be read").await;
        }
    }
    let brackets = format!("SELECT {}1{}", "(".repeat(20_000), ")".repeat(20_000));
    for sql in [brackets, format!("SELECT 1{}", "+1".repeat(20_000)), "SELECT '\0".into()] {
        let (status, reason) =
            refusal_or_success(call("query", json!({ "sql": sql }).to_string())).await;
        assert!([400, 413].contains(&status), "{sql:.20}: {status} {reason:.300}");
    }
    let empty_events = format!(r#"{{"events": {}}}"#, list("{}", 1_390_000));
    expect(call("emit", empty_events), 413, "at most 1000 events").await;

    let check =
        |args| format!(r#"{{"agent": "odd", "run": "odd", "tool": "mail", "args": {args}}}"#);
    expect(call("check", check(nested(100_000))), 400, "127 levels").await;
    expect(call("check", check(layered())), 200, "").await;
    expect(call("learn", serde_json::to_string(&page("layers", layered())).unwrap()), 200, "")
        .await;
}

async fn grpc(plane: &Plane) {
    let (emit, check) = ("fleetward.v1.Gateway/Emit", "fleetward.v1.Gateway/Check");
    let export = "opentelemetry.proto.collector.trace.v1.TraceService/Export";
    let empty = |tag| field(tag, b"").repeat(2_000_000);
    let deep = page("deep", nested(100_000)).encode_to_vec();
    let nul = page("nul", json!("a\0b").to_string()).encode_to_vec();
    let client = Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    for (token, method, message, code) in [
        (ADMIN_TOKEN, emit, field(1, &nul), tonic::Code::Ok),
        (ADMIN_TOKEN, emit, vec![0; (4 << 20) + 1], tonic::Code::OutOfRange),
        (ADMIN_TOKEN, emit, empty(1), tonic::Code::OutOfRange),
        (ADMIN_TOKEN, check, empty(2), tonic::Code::OutOfRange),
        (ADMIN_TOKEN, check, field(1, &deep), tonic::Code::InvalidArgument),
        (ADMIN_TOKEN, emit, vec![0x7b; 100_000], tonic::Code::Internal),
        // A stranger's message is not even read.
        ("wrong", emit, vec![0xff; 10], tonic::Code::Unauthenticated),
        (ADMIN_TOKEN, export, empty(1), tonic::Code::ResourceExhausted),
        (ADMIN_TOKEN, export, vec![0xff; 10], tonic::Code::Internal),
    ] {
        let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
        let request = client.post(format!("{}/{method}", plane.url())).bearer_auth(token);
        let response = request.body(frame).timeout(QUICK).send().await.unwrap();
        let status = tonic::Status::from_header_map(response.headers());
        assert_eq!(
            status.as_ref().map_or(tonic::Code::Ok, tonic::Status::code),
            code,
            "{status:?}"
        );
    }
}

async fn otlp(plane: &Plane) {
    let send = |kind, body: Vec<u8>| post(plane, "/v1/traces", body).header("content-type", kind);
    let json = |body: String| send("application/json", body.into());
    let protobuf = |body| send("application/x-protobuf", body);
    let text = |key: &str, value: &str| json!({ "key": key, "value": { "stringValue": value } });
    let of_service = |name: &str, spans: &str| {
        let resource = json!({ "attributes": [text("service.name", name)] });
        format!(
            r#"{{"resourceSpans": [{{"resource": {resource}, "scopeSpans": [{{"spans": {spans}}}]}}]}}"#
        )
    };
    let attributes = [text("gen_ai.tool.name", "fetch"), text("gen_ai.tool.call.result", "a\0b")];
    let span =
        json!({ "traceId": "ab".repeat(16), "spanId": "cd".repeat(8), "attributes": attributes });
    let span = span.to_string();
    let empty_spans = |count| field(1, &field(2, &field(2, b"").repeat(count)));

    expect(json(of_service("traced", &list(&span, 1))), 200, "").await;
    expect(json(of_service("a\0b", &list(&span, 1))), 200, "").await;
    expect(json(of_service(&"x".repeat(1 << 20), &list(&span, 5000))), 413, "names and labels")
        .await;
    expect(json(of_service("x", &list("{}", 1_000_001))), 413, "objects and lists").await;
    expect(json(of_service("x", &nested(100_000))), 400, "not OTLP").await;
    expect(protobuf(empty_spans(1_000_001)), 413, "objects and lists").await;
    expect(protobuf(empty_spans(100_001)), 413, "100000 spans").await;
    expect(protobuf(vec![0x7b; 100_000]), 400, "not OTLP").await;
    expect(protobuf(vec![0; (32 << 20) + 1]), 413, "over 33554432 bytes").await;
}

async fn litellm(plane: &Plane) {
    let (usage, guardrail) = ("/v1/litellm/usage", "/beta/litellm_basic_guardrail_api");
    for path in [usage, guardrail] {
        expect(post(plane, path, list("{}", 1_000_001)), 413, "objects and lists").await;
        expect(post(plane, path, nested(100_000)), 400, "cannot be read").await;
    }
    expect(post(plane, usage, list("0", 2_000_000)), 413, "100000 entries").await;

    // One large value, and a thousand results that would each get a copy of it.
    let large = "x".repeat(3 << 20);
    let question = |alias: &str, args: &str| {
        let call = json!({ "id": "c", "function": { "name": "fetch", "arguments": args } });
        let mut messages = vec![json!({ "role": "assistant", "tool_calls": [call] })];
        messages.resize(1000, json!({ "role": "tool", "tool_call_id": "c", "content": "a\0b" }));
        json!({ "input_type": "request", "model": "small", "structured_messages": messages, "request_data": { "user_api_key_alias": alias } })
    };
    for (question, action) in [
        (question(&large, ""), "BLOCKED"),
        (question("a\0b", ""), "BLOCKED"),
        (question("keyed", &large), "NONE"),
    ] {
        let answer = post(plane, guardrail, question.to_string()).timeout(QUICK).send().await;
        assert_eq!(answer.unwrap().json::<Value>().await.unwrap()["action"], action);
    }
}

async fn console(plane: &Plane) {
    let console = Console::sign_in(plane, ADMIN_TOKEN).await;
    let pages = "/?q= /agents/ /runs/ /runs/odd?at= /inbox?agent= /escalations/ /holds/ /incidents/ /restrictions/
                 /kill?agent= /decisions?run= /decisions?since= /decisions.csv?agent= /decisions/";
    let forms = [
        ("/sign-in", "token="),
        ("/sign-in", "link="),
        ("/kill?agent=nobody", "measure=kill&reason="),
        ("/budgets", "budget=tasks&amount=1e308&hours=65535&reason=x&holder="),
        ("/holds/x", "state=approved&note="),
        ("/restrictions/x", "note="),
    ];
    for value in ["a%00b".into(), "%ff%".into(), "%5B".repeat(5000)] {
        for page in pages.split_whitespace() {
            let (status, _) = console.get(&format!("{page}{value}")).await;
            assert!(status < 500, "{page}{value:.20}: {status}");
        }
        for (path, form) in forms {
            let (status, _) = console.post(path, format!("{form}{value}")).await;
            assert!(status < 500, "{path} {form}{value:.20}: {status}");
        }
    }
    assert_eq!(console.post("/budgets", "x".repeat((2 << 20) + 1)).await.0, 413);
    for page in ["/", "/inbox", "/decisions", "/budgets", "/kill", "/runs/odd"] {
        console.page(page).await;
    }
}

/// All in one partition, with a sound event last.
async fn ingest(plane: &Plane) {
    let producer: FutureProducer =
        ClientConfig::new().set("bootstrap.servers", service("KAFKA")).create().unwrap();
    let claim = Claim { subject: "a\0b".into(), ..Claim::default() };
    let events = [
        page("deep", nested(100_000)),
        page("layers-again", layered()),
        page("a\0b", "1".into()),
        page("no-json", "\0".into()),
        Event { kind: 99, ..page("kind", "1".into()) },
        Event { claims: vec![claim], ..page("claim", "1".into()) },
        Event { quality: Some(f64::NAN), ..page("nan", "1".into()) },
        Event { logprobs: vec![f32::NAN, f32::INFINITY], ..page("logprobs", "1".into()) },
        page("sound", "1".into()),
    ];
    let malformed = [Vec::new(), vec![0x7b; 900_000], field(8, &field(1, b"").repeat(400_000))];
    let topic = format!("{}.ingest", plane.stores.cluster().0);
    for record in malformed.into_iter().chain(events.iter().map(Message::encode_to_vec)) {
        producer.send(FutureRecord::to(&topic).key("odd").payload(&record), QUICK).await.unwrap();
    }
    plane.sql_becomes("SELECT id FROM events WHERE id = 'sound'", &["sound"]).await;
}
