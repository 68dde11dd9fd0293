//! What is reserved, and what is charged on each way out. Amounts are in millionths of a dollar.

use axum::http::StatusCode;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};

use super::rig::*;
use crate::harness::*;

on_both_backends!(bu_concurrent, bu_disconnect);

/// Per run, so that no test can straddle two periods.
async fn capped(backend: Backend, dollars: f64, price_of_big: &str) -> Rig {
    let budgets = format!("budgets: {{ cap: {{ dollars: {dollars}, per: run }} }}");
    Rig::start(
        backend,
        &format!(
            "{budgets}\nprices: {{ models: {{ big: {price_of_big}, big-4-1: {price_of_big} }} }}"
        ),
    )
    .await
}

fn post(rig: &Rig, path: &str, more: Value) -> reqwest::RequestBuilder {
    let body = with(&json!({ "model": "big", "messages": [user("Write it up")] }), more);
    rig.post(path, &body).header("x-fleetward-run", "r1")
}

fn billed(input: u64, output: u64) -> Value {
    json!({ "choices": [], "usage": { "prompt_tokens": input, "completion_tokens": output } })
}

async fn bu_concurrent(backend: Backend) {
    let rig = capped(backend, 1.0, "{ input: 0, output: 100 }").await;
    let ask = async |_| {
        Reply::of(post(&rig, CHAT, json!({ "max_tokens": 3000 })).send().await.unwrap()).await
    };
    let mut replies: FuturesUnordered<_> = (0..20).map(ask).collect();
    for _ in 0..17 {
        assert_eq!(replies.next().await.unwrap().refusal(), (403, "over_budget"));
    }
    let answer = async {
        for _ in 0..3 {
            rig.asked().await.reply(axum::Json(billed(10, 3000)));
        }
    };
    let (statuses, ()) =
        tokio::join!(replies.map(|reply| reply.status).collect::<Vec<_>>(), answer);
    assert_eq!(statuses, [200; 3]);
    rig.spent_becomes(900_000).await;
}

#[tokio::test]
async fn bu_over_reserve() {
    let rig = capped(Backend::Embedded, 2000.0, "{ input: 0, output: 100 }").await;
    rig.trade(post(&rig, CHAT, json!({})), &billed(10, 1400)).await.run();
    let (unlimited, events, _) = rig.stream(post(&rig, CHAT, json!({ "stream": true }))).await;
    assert_eq!(rig.plane.call("list_budgets", json!({})).await["budgets"][0]["reserved"], 200_000);
    rig.trade(post(&rig, CHAT, json!({ "max_tokens": 10 })), &billed(10, 10)).await.run();
    events.send(&billed(10, 90));
    drop(events);
    unlimited.text().await.unwrap();
    rig.spent_becomes(150_000).await;
}

#[tokio::test]
async fn bu_stream_usage() {
    let rig = capped(Backend::Embedded, 1.0, "{ input: 0, output: 1 }").await;
    let (response, events, asked) = rig.stream(post(&rig, CHAT, json!({ "stream": true }))).await;
    assert_eq!(asked.json()["stream_options"], json!({ "include_usage": true }));
    let visible = delta(json!({ "content": "word ".repeat(150) }));
    events.send(&visible);
    events.send(&billed(10, 2000));
    events.0.send("data: [DONE]\n\n".into()).unwrap();
    assert_eq!(response.text().await.unwrap(), format!("data: {visible}\n\ndata: [DONE]\n\n"));
    rig.spent_becomes(2000).await;

    // This server cannot be asked for usage.
    let mut answers =
        [(422, "`stream_options` is unknown".to_owned()), (200, format!("data: {visible}\n\n"))]
            .into_iter();
    let answer = || {
        answers.next().map(|(status, body)| (StatusCode::from_u16(status).unwrap(), body)).unwrap()
    };
    let reply = rig.trade_with(post(&rig, CHAT, json!({ "stream": true })), answer).await;
    assert_eq!((reply.status, reply.sent().get("stream_options")), (200, None));
    rig.spent_becomes(2188).await;
}

async fn bu_disconnect(backend: Backend) {
    let rig = capped(backend, 1.0, "{ input: 1, output: 1 }").await;
    let (mut response, events, _) =
        rig.stream(post(&rig, MESSAGES, json!({ "stream": true, "max_tokens": 9000 }))).await;
    events.send(&json!({ "type": "message_start", "message": { "usage": { "input_tokens": 25, "output_tokens": 1 } } }));
    for token in [" the"; 399].into_iter().chain([" end"]) {
        events.send(&json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": token } }));
    }
    read_until(&mut response, " end").await;
    drop(response);
    tokio::time::timeout(PATIENCE, events.0.closed()).await.unwrap();

    rig.spent_becomes(425).await;
    let timeline = rig.plane.call("timeline", run("billing", "r1")).await;
    let [_, charge] = &timeline["entries"].as_array().unwrap()[..] else { panic!("{timeline}") };
    let (usage, is_marked) = (&charge["event"]["usage"], &charge["event"]["usage_estimated"]);
    assert_eq!(
        json!([usage["input_tokens"], usage["output_tokens"], is_marked]),
        json!([25, 400, true])
    );
}

#[tokio::test]
async fn bu_cache_write() {
    let rig = capped(Backend::Embedded, 1.0, "{ input: 3, cache_write: 3.75, output: 15 }").await;
    let usage =
        json!({ "input_tokens": 3, "cache_creation_input_tokens": 12_304, "output_tokens": 550 });
    let reply = rig.trade(post(&rig, MESSAGES, json!({})), &json!({ "usage": usage })).await;
    assert_eq!(reply.header("x-fleetward-cost"), "0.054399");
    rig.spent_becomes(54_399).await;
}

#[tokio::test]
async fn bu_reasoning_subset() {
    let rig = capped(Backend::Embedded, 1.0, "{ input: 30, output: 180 }").await;
    let usage = json!({ "input_tokens": 14_746, "output_tokens": 1944, "output_tokens_details": { "reasoning_tokens": 1360 } });
    let reply = rig.trade(post(&rig, RESPONSES, json!({})), &json!({ "usage": usage })).await;
    assert_eq!(reply.header("x-fleetward-cost"), "0.792300");
    rig.spent_becomes(792_300).await;
}

#[tokio::test]
async fn bu_unknown_model() {
    let rig = capped(Backend::Embedded, 0.02, "{ input: 1, output: 1 }").await;
    let reply = rig.trade(post(&rig, CHAT, json!({ "model": "big-4.1" })), &billed(10, 10)).await;
    assert_eq!(reply.refusal(), (403, "over_budget"));
    assert!(reply.body.contains("`big-4.1` has no price"), "{}", reply.body);

    let small = post(&rig, CHAT, json!({ "model": "big-4.1", "max_tokens": 10 }));
    let reply = rig.trade(small, &billed(10, 10)).await;
    assert_eq!((reply.status, reply.header("x-fleetward-cost")), (200, ""));
    rig.spent_becomes(2100).await;
}

#[tokio::test]
async fn a_failure_is_free_and_no_other_endpoint_escapes() {
    let rig = capped(Backend::Embedded, 1.0, "{ input: 1, output: 1 }").await;
    let failed =
        rig.trade_with(post(&rig, CHAT, json!({})), || StatusCode::SERVICE_UNAVAILABLE).await;
    assert_eq!(failed.status, 503);
    rig.trade(
        post(&rig, "/openai/v1/embeddings", json!({})),
        &json!({ "usage": { "prompt_tokens": 70 } }),
    )
    .await
    .run();
    rig.spent_becomes(70).await;

    // Nothing says what this cost, so its estimate stands.
    let form = "--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nbig\r\n--b";
    let speech =
        rig.bare("POST", "/openai/v1/audio/transcriptions").bearer_auth(&rig.token).body(form);
    let reply = rig.trade_with(speech.header("x-fleetward-run", "r1"), || "spoken words").await;
    assert_eq!(reply.body, "spoken words");
    rig.spent_becomes(70 + form.len().div_ceil(4) as u64 + 2000).await;

    for (path, more) in [
        ("/openai/v1/batches", json!({})),
        (RESPONSES, json!({ "background": true, "stream": true })),
        ("/google/v1beta/interactions", json!({ "background": true })),
    ] {
        let later = rig.trade(post(&rig, path, more), &json!({})).await;
        assert_eq!((later.refusal(), later.asked.is_some()), ((403, "denied"), false), "{path}");
    }
}
