//! What passes untouched, and what never passes.

use axum::http::StatusCode;
use serde_json::json;

use super::rig::*;
use crate::harness::*;

const OWN_KEY: &str = "the-key-that-the-caller-brings";

#[test]
fn the_settings_in_the_manual_parse() {
    let page = include_str!("../../../../../docs/llm-proxy.md");
    let example = page.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap();
    assert!(fleetward_core::Config::parse("example", example).unwrap().proxy.redo_below.is_some());
}

#[tokio::test]
async fn bytes_and_headers_pass_and_our_token_does_not() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let body = "{ \"seed\": 123456789012345678901,\r\n\"model\":\"big\", \"novel\": [1.0], \"messages\": [] }\n";
    let answer = "{\"novel\" : 1.0, \"choices\":[]}\n";
    let request =
        rig.bare("POST", &format!("{CHAT}?api-version=7")).body(body).bearer_auth(OWN_KEY);
    let request = request.header("x-fleetward-token", &rig.token).header("x-novel", "in");
    let reply = rig.trade_with(request, || ([("x-novel", "out")], answer)).await;
    assert_eq!((&*reply.body, reply.header("x-novel")), (answer, "out"));
    let Asked { head, body: sent, .. } = reply.asked.unwrap();
    assert_eq!((&*sent, &*head.uri.to_string()), (body, "/v1/chat/completions?api-version=7"));
    assert_eq!(head.headers["authorization"], format!("Bearer {OWN_KEY}"));
    assert_eq!(head.headers["x-novel"], "in");
    assert!(!format!("{head:?}").contains("fleetward"));

    let in_place_of_the_key = [
        (rig.bare("POST", MESSAGES).header("x-api-key", &rig.token), "/v1/messages"),
        (
            rig.bare("POST", GEMINI).header("x-goog-api-key", &rig.token),
            "/v1beta/models/big:generateContent",
        ),
        (
            rig.bare("GET", &format!("/google/v1beta/models?key={}&pageSize=1", rig.token)),
            "/v1beta/models?pageSize=1",
        ),
        (
            rig.bare("POST", "/upstreams/local/v1/chat/completions").bearer_auth(&rig.token),
            "/local/chat/completions",
        ),
    ];
    for (request, path) in in_place_of_the_key {
        let head = rig.trade(request.body("{}"), &json!({})).await.asked.unwrap().head;
        assert_eq!(head.uri, path);
        assert!(!format!("{head:?}").contains(&rig.token));
        assert_eq!(
            head.headers.get("x-api-key").is_some_and(|key| key == HELD_KEY),
            path == "/v1/messages"
        );
    }
}

#[tokio::test]
async fn a_key_that_an_error_quotes_is_not_stored_logged_or_shown() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let request = rig.post(MESSAGES, &json!({ "model": "big", "messages": [user("hi")] }));
    let error = json!({ "error": { "message": format!("{HELD_KEY} is too busy") } }).to_string();
    let reply = rig
        .trade_with(request, || {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")], error.clone())
        })
        .await;
    assert_eq!((reply.status, reply.header("retry-after")), (429, "7"));
    assert_eq!(reply.body, error.replace(HELD_KEY, "[REDACTED]"));
    let stored = r#""429 Too Many Requests: [REDACTED] is too busy""#;
    rig.plane
        .sql_becomes("SELECT result FROM events WHERE kind = 'model_response'", &[stored])
        .await;
    assert!(!rig.plane.processes[0].log().contains(HELD_KEY));
}

#[tokio::test]
async fn a_bad_request_is_refused_by_name_and_goes_nowhere() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let raw = |body: &'static str| rig.bare("POST", CHAT).bearer_auth(&rig.token).body(body);
    let cases = [
        (rig.bare("POST", CHAT).bearer_auth(OWN_KEY).body("{}"), 401, "token"),
        (rig.chat(&[]).header("x-fleetward-agent", "another"), 403, "`another`"),
        (rig.chat(&[]).header("x-fleetward-labels", "team"), 400, "x-fleetward-labels"),
        (rig.chat(&[]).header("x-http-method-override", "PUT"), 400, "method"),
        (raw(r#"{"model":"big","#), 400, "column 15"),
        (raw(r#"{"model":"small","model":"big"}"#), 400, "same key twice"),
        (rig.post("/openai/v1/files%2F..%2Fchat/completions", &json!({})), 400, "path"),
    ];
    for (request, status, cause) in cases {
        let reply = rig.trade(request, &json!({})).await;
        assert_eq!((reply.status, reply.asked.is_some()), (status, false), "{}", reply.body);
        assert!(reply.body.contains(cause), "{}", reply.body);
    }
}

#[tokio::test]
async fn no_answer_sends_the_client_past_the_proxy() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let moved = || (StatusCode::TEMPORARY_REDIRECT, [("location", "/elsewhere")]);
    assert_eq!(rig.trade_with(rig.chat(&[]), moved).await.refusal(), (502, "upstream"));

    let theirs = [("x-goog-upload-url", "http://127.0.0.1/upload/v1beta/files?upload_id=7")];
    let reply =
        rig.trade_with(rig.post("/google/upload/v1beta/files", &json!({})), || theirs).await;
    let ours = rig.plane.url().replace("http", "https") + "/google/upload/v1beta/files?upload_id=7";
    assert_eq!(reply.header("x-goog-upload-url"), ours);
}

#[tokio::test]
async fn a_stream_that_breaks_off_ends_in_an_error() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let (mut response, events, _) = rig.stream(rig.post(CHAT, &streamed(&[user("hi")]))).await;
    events.send(&delta(json!({ "content": "Hello" })));
    read_until(&mut response, "Hello").await;
    events.0.send("data: {\"choices\":[{\"delta\":{\"tool_".into()).unwrap();
    drop(events);
    let rest = response.text().await.unwrap();
    assert!(rest.starts_with(r#"data: {"error":{"code":"upstream""#), "{rest}");
}

#[tokio::test]
#[ignore = "needs services"]
async fn a_proxy_alone_serves_only_its_routes_and_drains_its_streams() {
    let mut rig = Rig::start(Backend::Cluster, "").await;
    let url = rig.plane.processes[1].url.clone();
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let status = async |path: &str| http.get(format!("{url}{path}")).send().await.unwrap().status();
    for (path, expected) in [("/readyz", 200), ("/v1/check", 404), ("/", 404), (CHAT, 401)] {
        assert_eq!(status(path).await, expected, "{path}");
    }
    let request = |run| {
        let request = http.post(format!("{url}{CHAT}")).json(&streamed(&[user("hi")]));
        request.bearer_auth(&rig.token).header("x-fleetward-run", run)
    };
    let (healthy, events, _) = rig.stream(request("healthy")).await;
    let (doomed, _open, _) = rig.stream(request("doomed")).await;

    rig.plane.processes[1].terminate();
    eventually("it is not ready", async || (status("/readyz").await == 503).then_some(())).await;
    eventually("it takes no requests", async || (status(CHAT).await == 503).then_some(())).await;
    rig.plane.restrict("kill", json!({ "run": "doomed" })).await;
    assert!(doomed.text().await.unwrap().contains(r#""code":"killed""#));
    events.send(&completion(&says("In good time")));
    drop(events);
    assert!(healthy.text().await.unwrap().contains("In good time"));

    assert!(rig.plane.processes[1].exit().await.success());
    rig.plane.sql_becomes("SELECT tokens FROM runs WHERE run = 'healthy'", &["120"]).await;
}

#[tokio::test]
async fn a_stream_that_outlasts_the_drain_is_cut_and_settled() {
    let mut rig = Rig::start(Backend::Embedded, "proxy: { drain: 100ms }").await;
    let (response, _open, _) = rig.stream(rig.post(CHAT, &streamed(&[user("hi")]))).await;
    rig.plane.processes[0].terminate();
    assert!(response.text().await.unwrap().contains(r#""code":"unavailable""#));
    assert!(rig.plane.processes[0].exit().await.success());
    rig.plane.crash_and_restart().await;
    rig.plane
        .sql_becomes("SELECT count(*) FROM events WHERE kind = 'model_response'", &["1"])
        .await;
}
