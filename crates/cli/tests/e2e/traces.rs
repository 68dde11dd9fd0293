//! One trace runs from the agent's span to the remediator, and exporting it never costs the plane.

mod collector;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use fleetward_proto::gateway_client::GatewayClient;
use fleetward_proto::{CheckRequest, Event};
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use self::collector::{Collector, attribute, own, parent};
use crate::harness::Backend::{Cluster, Embedded};
use crate::harness::*;

on_both_backends!(an_unsampled_intervention_arrives_with_all_its_parents);

const SAMPLED: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const UNSAMPLED: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00";
const CONFIG: &str = "remediation: { backoff: 10ms }\n\
                      overrides: [{ match: { agent: research }, set: { remediator: ops } }]";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

async fn start(backend: Backend, variables: &[(&'static str, &str)]) -> (Plane, Arc<Collector>) {
    let (mut plane, collector) = (Plane::prepare(backend, CONFIG).await, Collector::start().await);
    let usual = [(ENDPOINT, &*collector.url), ("OTEL_BSP_SCHEDULE_DELAY", "10")];
    plane.environment.extend(usual.iter().chain(variables).map(|(name, it)| (*name, (*it).into())));
    plane.environment.push(("FLEETWARD_REMEDIATORS", format!("ops={}", collector.url)));
    if backend == Cluster {
        for role in ["gateway,recorder", "detector", "gate"] {
            plane.spawn(role).await;
        }
    } else {
        plane.spawn("").await;
    }
    (plane, collector)
}

fn under(traceparent: &str, agent: &str, id: &str) -> Value {
    with(&run(agent, id), json!({ "traceparent": traceparent }))
}

fn names(chain: &[Span]) -> Vec<&str> {
    chain.iter().map(|span| span.name.as_str()).collect()
}

/// The context of the run's latest decision.
async fn decided(plane: &Plane, run: &str) -> String {
    eventually("the decision is recorded", async || {
        let listed = plane.call("list_decisions", json!({ "run": run })).await;
        listed["decisions"].get(0).map(|decision| text(&decision["traceparent"]))
    })
    .await
}

async fn spans(plane: &Plane, outcome: &str) -> f64 {
    let series = format!("fleetward_spans_total{{outcome=\"{outcome}\"}}");
    plane.processes[0].metric(&series).await.unwrap()
}

async fn an_unsampled_intervention_arrives_with_all_its_parents(backend: Backend) {
    let variables = [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
        ("OTEL_TRACES_SAMPLER_ARG", "0"),
    ];
    let (plane, collector) = start(backend, &variables).await;
    let who = with(&under(UNSAMPLED, "research", "r1"), json!({ "end_user": "private" }));
    plane.emit(&[with(&started(&who), json!({ "goal": "a private goal" }))]).await;
    assert_eq!(plane.observe(&stuck(&who, 1..=4)).await, ["steer"]);

    let retry = eventually("it is retried", async || collector.calls.lock().get(1).cloned()).await;
    let chain = collector.chain(&retry, 5).await;
    let (system, topic) = match backend {
        Cluster => ("kafka", format!("{}.events", plane.stores.cluster().0)),
        Embedded => ("sqlite", "events".into()),
    };
    let (send, call) = (format!("send {topic}"), "fleetward.v1.Remediator/Remediate");
    assert_eq!(names(&chain), ["emit tool_result", &send, "detect", "rule remediate", call]);
    assert_eq!(parent(&chain[0]), SAMPLED);
    assert!(chain.is_sorted_by_key(|span| span.start_time_unix_nano), "{chain:?}");
    for (span, key, value) in [
        (0, "gen_ai.agent.name", "research"),
        (0, "gen_ai.conversation.id", "r1"),
        (0, "gen_ai.operation.name", "execute_tool"),
        (0, "gen_ai.tool.name", "lookup"),
        (1, "messaging.system", system),
        (3, "fleetward.verdict", "remediate"),
        (3, "fleetward.measure", "steer"),
        (4, "fleetward.attempt", "2"),
    ] {
        assert_eq!(attribute(&chain[span].attributes, key), value);
    }
    assert_eq!(attribute(&chain[2].events[0].attributes, "fleetward.dimension"), "loop");
    assert_eq!(decided(&plane, "r1").await, own(&chain[3]));

    let first = collector.calls.lock()[0].clone();
    let failed = collector.chain(&first, 5).await.remove(4);
    assert_eq!(parent(&failed), own(&chain[3]));
    assert_eq!(failed.status.unwrap().message, "Internal");
    assert_eq!(collector.spans().len(), 6, "the steps that led to nothing are not kept");

    let args = json!({ "command": "rm -rf /srv/private" });
    plane.call("check", with(&run("support", "s1"), json!({ "tool": "bash", "args": args }))).await;
    let refusal = collector.chain(&decided(&plane, "s1").await, 1).await;
    assert_eq!(names(&refusal), ["check bash"]);
    assert!(refusal[0].parent_span_id.is_empty());
    assert_ne!(attribute(&refusal[0].attributes, "fleetward.verdict"), "allow");

    let exported = format!("{:?}", collector.exports.lock());
    assert!(!exported.contains("private") && !exported.contains("no account"), "{exported}");
}

#[tokio::test]
async fn the_callers_header_is_the_parent_over_http_and_grpc() {
    let (plane, collector) = start(Embedded, &[("OTEL_SERVICE_NAME", "Wardens")]).await;
    let call = with(&run("support", "http"), json!({ "tool": "note" }));
    let request = plane.request(ADMIN_TOKEN, "check").header("traceparent", SAMPLED);
    request.json(&call).send().await.unwrap();

    let event = Event { run: "grpc".into(), ..serde_json::from_value(call).unwrap() };
    let mut request = tonic::Request::new(CheckRequest { event: Some(event), pending: Vec::new() });
    request.metadata_mut().insert("traceparent", SAMPLED.parse().unwrap());
    request
        .metadata_mut()
        .insert("authorization", format!("Bearer {ADMIN_TOKEN}").parse().unwrap());
    GatewayClient::connect(plane.url().to_owned()).await.unwrap().check(request).await.unwrap();

    for run in ["http", "grpc"] {
        let check = collector.chain(&decided(&plane, run).await, 1).await.remove(0);
        assert_eq!(parent(&check), SAMPLED);
        assert_eq!(attribute(&check.attributes, "fleetward.verdict"), "allow");
    }
    let resource = collector.exports.lock()[0].resource_spans[0].resource.clone().unwrap();
    assert_eq!(attribute(&resource.attributes, "service.name"), "Wardens");
}

#[tokio::test]
async fn a_reported_finding_joins_its_reporters_trace() {
    let (plane, collector) = start(Embedded, &[]).await;
    let subject = run("support", "s1");
    plane.observe(&[started(&subject)]).await;
    plane.settle().await;
    let finding = json!({
        "subject": subject, "dimension": "tone", "status": "failing", "confidence": 1,
        "reason": "It is rude.", "traceparent": UNSAMPLED,
    });
    plane.call("report_finding", finding).await;
    let chain = collector.chain(&decided(&plane, "s1").await, 4).await;
    assert_eq!(names(&chain)[..3], ["report finding", "send events", "detect"]);
    assert_eq!(parent(&chain[0]), SAMPLED);
}

#[tokio::test]
async fn a_check_that_the_log_cannot_take_is_traced_by_its_gateway() {
    let (plane, collector) = start(Embedded, &[]).await;
    let full = "SELECT raise(ABORT, 'the disk is full')";
    plane
        .sql(&format!("CREATE TRIGGER no_room BEFORE INSERT ON log_segments BEGIN {full}; END"))
        .await;
    assert_eq!(plane.may_act(&under(UNSAMPLED, "support", "s1")).await, "unavailable");
    let check = eventually("the span comes", async || collector.spans().pop()).await;
    assert_eq!(parent(&check), SAMPLED);
    assert_eq!(attribute(&check.attributes, "fleetward.code"), "unavailable");
    assert_eq!(attribute(&check.attributes, "fleetward.unrecorded"), "true");
}

#[tokio::test]
async fn an_event_that_comes_twice_has_the_same_spans() {
    let (plane, collector) = start(Embedded, &[]).await;
    let step = healthy_step(&run("support", "s1"), 1);
    plane.emit(&[step.clone(), step]).await;
    eventually("the spans come", async || collector.spans().get(5).cloned()).await;
    let ids: Vec<_> = collector.spans().iter().map(own).collect();
    assert_eq!(ids[..3], ids[3..]);
}

#[tokio::test]
async fn with_no_exporter_the_agents_context_is_passed_on() {
    let (plane, collector) = start(Embedded, &[(ENDPOINT, "")]).await;
    plane.observe(&runaway(&under(&SAMPLED.to_uppercase(), "research", "r1"))).await;
    let call = eventually("the call is made", async || collector.calls.lock().pop()).await;
    assert_eq!([call, decided(&plane, "r1").await], [SAMPLED; 2]);
    assert!(!plane.processes[0].log().contains("traces are exported"));
}

#[tokio::test]
async fn an_intervention_outlasts_the_collectors_restart() {
    let (plane, collector) = start(Embedded, &[]).await;
    collector.is_down.store(true, Ordering::Relaxed);
    let who = run("support", "s1");
    plane.observe(&[vec![started(&who)], runaway(&who)].concat()).await;
    eventually("drops are counted", async || (spans(&plane, "failed").await > 0.0).then_some(()))
        .await;
    collector.is_down.store(false, Ordering::Relaxed);
    let chain = collector.chain(&decided(&plane, "s1").await, 4).await;
    assert_eq!(chain[0].name, "emit model_response");
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_nothing() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let variables = [
        (ENDPOINT, &*url),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "30"),
    ];
    let (mut plane, _) = start(Embedded, &variables).await;
    let healthy: Vec<_> = (0..300).map(|n| started(&run("support", &format!("s{n}")))).collect();
    plane.observe(&healthy).await;
    assert_eq!(plane.observe(&runaway(&run("support", "s1"))).await, ["pause"]);
    assert!(spans(&plane, "overflowed").await > 0.0);
    plane.processes.remove(0).stop().await;
}

#[tokio::test]
async fn a_drain_sends_what_is_waiting() {
    let (mut plane, collector) = start(Embedded, &[("OTEL_BSP_SCHEDULE_DELAY", "3600000")]).await;
    plane.observe(&[started(&run("support", "s1"))]).await;
    plane.processes.remove(0).stop().await;
    collector.chain(&own(&collector.spans()[2]), 3).await;
}

#[tokio::test]
async fn our_own_spans_are_never_taken_for_an_agents() {
    let (mut plane, collector) = start(Embedded, &[]).await;
    plane.observe(&[healthy_step(&under(SAMPLED, "support", "s1"), 1)]).await;
    eventually("the spans come", async || collector.spans().get(2).cloned()).await;

    let exports = std::mem::take(&mut *collector.exports.lock());
    for export in exports {
        let request =
            plane.request(ADMIN_TOKEN, "traces").header("content-type", "application/x-protobuf");
        let answer = request.body(prost::Message::encode_to_vec(&export)).send().await.unwrap();
        assert_eq!(answer.status(), 200);
    }
    plane.settle().await;
    assert_eq!(plane.sql("SELECT count(*) FROM events").await, ["1"]);
    plane.processes.remove(0).stop().await;
    assert!(collector.spans().is_empty());
}
