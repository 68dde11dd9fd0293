//! Policy, kills and remedies, for a client that knows of none.

use serde_json::{Value, json};

use super::rig::*;
use crate::harness::*;

on_both_backends!(ki_live_stream, a_held_call_waits_for_its_person);

const REFUNDS_ARE_HELD: &str =
    r#"policy: { rules: [{ name: refunds, when: 'tool == "refund"', then: hold }] }"#;
/// The first call takes the budget past its step of rerouting.
const REROUTING: &str = "
budgets: { cap: { dollars: 100, per: run, reroute_to: small, ladder: { reroute: 0.000001 } } }
prices: { models: { big: { input: 10, output: 100 }, small: { input: 1, output: 10 } } }";

/// The stream would never end by itself.
async fn ki_live_stream(backend: Backend) {
    let rig = Rig::start(backend, "").await;
    let messages =
        [user("Read the ledger"), calls("call_1", "read", json!({})), result("call_1", "a page")];
    let run = rig.trade(rig.chat(&messages[..1]), &completion(&messages[1])).await.run();
    let (mut response, events, _) = rig.stream(rig.post(CHAT, &streamed(&messages))).await;
    let (mut bystander, other_events, _) =
        rig.stream(rig.post(CHAT, &streamed(&messages[..1]))).await;
    events.send(&delta(json!({ "content": "It says" })));
    read_until(&mut response, "It says").await;

    let kill = rig.plane.restrict("kill", json!({ "run": run })).await;
    let rest = response.text().await.unwrap();
    let error: Value = serde_json::from_str(rest.strip_prefix("data: ").unwrap()).unwrap();
    assert_eq!(error["error"]["code"], "killed");
    assert!(text(&error["error"]["message"]).contains("a drill"));
    tokio::time::timeout(PATIENCE, events.0.closed()).await.unwrap();

    other_events.send(&delta(json!({ "content": "Still here" })));
    read_until(&mut bystander, "Still here").await;
    let retried = rig.trade(rig.post(CHAT, &streamed(&messages)), &json!({})).await;
    assert_eq!((retried.refusal(), retried.asked.is_some()), ((403, "killed"), false));
    eventually("the kill is acknowledged", async || {
        let order = rig.plane.call("get_restriction", json!({ "id": kill["id"] })).await;
        (column(&order["acknowledged"], "run") == [run.clone()]).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_kill_binds_every_endpoint_and_a_call_that_is_not_streamed() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let labelled = |request: reqwest::RequestBuilder| {
        request.header("x-fleetward-labels", " team = payments, env=prod")
    };
    let kill = async {
        let waiting = rig.asked().await;
        rig.plane.restrict("kill", json!({ "labels": { "team": "payments" } })).await;
        waiting
    };
    let (response, _waiting) = tokio::join!(labelled(rig.chat(&[user("hi")])).send(), kill);
    assert_eq!(Reply::of(response.unwrap()).await.refusal(), (403, "killed"));

    for (method, path) in [
        ("GET", "/openai/v1/models"),
        ("POST", "/anthropic/v1/messages/count_tokens"),
        ("POST", "/openai/v1/embeddings"),
        ("POST", "/google/v9/dreams"),
    ] {
        let request = || rig.bare(method, path).bearer_auth(&rig.token).body("{}");
        assert_eq!(rig.trade(request(), &json!({})).await.status, 200, "{path}");
        let reply = rig.trade(labelled(request()), &json!({})).await;
        assert_eq!((reply.refusal(), reply.asked.is_some()), ((403, "killed"), false), "{path}");
    }
}

/// The command is only ever data for a check.
#[tokio::test]
async fn a_denied_call_never_reaches_the_client_and_its_answer_is_still_charged() {
    let rig = Rig::start(Backend::Embedded, "budgets: { cap: { tokens: 100000, per: run } }").await;
    let call = calls("call_1", "bash", json!({ "command": "rm -rf /" }));
    let named = |request: reqwest::RequestBuilder| request.header("x-fleetward-run", "r1");
    let mut second_choice = completion(&says("Harmless"));
    second_choice["choices"].as_array_mut().unwrap().push(json!({ "index": 1, "message": call }));
    for answer in [completion(&call), second_choice] {
        let reply = rig.trade(named(rig.chat(&[user("Tidy up")])), &answer).await;
        assert_eq!(reply.refusal(), (403, "denied"));
        assert!(!reply.body.contains("call_1"));
    }

    let (mut response, events, _) =
        rig.stream(named(rig.post(CHAT, &streamed(&[user("Tidy up")])))).await;
    events.send(&delta(json!({ "content": "At once." })));
    read_until(&mut response, "At once.").await;
    events.send(&with(&completion(&call), delta(call.clone())));
    drop(events);
    let rest = response.text().await.unwrap();
    assert!(
        rest.starts_with(r#"data: {"error":{"code":"denied""#) && !rest.contains("call_1"),
        "{rest}"
    );
    rig.spent_becomes(360).await;

    // Anthropic's client runs the first, and others mend the second.
    let malformed = [
        (r#"{"command": "rm -rf /"#, (403, "denied")),
        ("{'command': 'rm -rf /'}", (502, "upstream")),
    ];
    for (args, refusal) in malformed {
        let mut call = call.clone();
        call["tool_calls"][0]["function"]["arguments"] = args.into();
        assert_eq!(rig.trade(rig.chat(&[]), &completion(&call)).await.refusal(), refusal);
    }
    let later = json!({ "model": "big", "background": true, "tools": [{ "type": "function" }] });
    for stream in [false, true] {
        let request = rig.post(RESPONSES, &with(&later, json!({ "stream": stream })));
        assert_eq!(rig.trade(request, &json!({})).await.refusal(), (403, "denied"));
    }
}

async fn a_held_call_waits_for_its_person(backend: Backend) {
    let rig =
        Rig::start(backend, &format!("{REFUNDS_ARE_HELD}\nproxy: {{ hold_wait: 10m }}")).await;
    let answer = completion(&calls("call_1", "refund", json!({ "amount": 5 })));
    for (state, expected) in [("approved", (200, "")), ("rejected", (403, "rejected"))] {
        let decide = async {
            let pending =
                async || rig.plane.sql("SELECT id FROM holds WHERE state = 'pending'").await.pop();
            let hold = eventually("the call is held", pending).await;
            rig.plane.call("decide_hold", json!({ "id": hold, "state": state })).await;
        };
        let (reply, ()) = tokio::join!(rig.trade(rig.chat(&[user("Refund it")]), &answer), decide);
        assert_eq!(
            (reply.refusal(), reply.body.contains("call_1")),
            (expected, state == "approved")
        );
    }
}

#[tokio::test]
async fn a_hold_that_outlasts_the_wait_is_named_and_its_approval_serves_the_next_try() {
    let rig =
        Rig::start(Backend::Embedded, &format!("{REFUNDS_ARE_HELD}\nproxy: {{ hold_wait: 10ms }}"))
            .await;
    let answer = completion(&calls("call_1", "refund", json!({ "amount": 5 })));
    let ask = async || {
        rig.trade(rig.chat(&[user("Refund it")]).header("x-fleetward-run", "r1"), &answer).await
    };
    let held = ask().await;
    assert_eq!((held.refusal(), held.body.contains("call_1")), ((403, "held"), false));
    rig.plane
        .call("decide_hold", json!({ "id": held.header("x-fleetward-hold"), "state": "approved" }))
        .await;
    assert_eq!([ask().await.status, ask().await.status], [200, 403]);
}

#[tokio::test]
async fn a_reroute_changes_the_model_and_a_poor_answer_is_redone() {
    let rig =
        Rig::start(Backend::Embedded, &format!("{REROUTING}\nproxy: {{ redo_below: 0.5 }}")).await;
    let scored = |text: &str, logprob: f64| {
        let mut answer = completion(&says(text));
        answer["choices"][0]["logprobs"] =
            json!({ "content": vec![json!({ "logprob": logprob }); 8] });
        answer
    };
    let named = |request: reqwest::RequestBuilder| request.header("x-fleetward-run", "r1");
    let ask = |text| named(rig.chat(&[user(text)]));
    let reply =
        rig.trade(ask("One"), &scored("A doubtful answer that the client chose", -5.0)).await;
    assert_eq!(
        (&reply.sent()["model"], reply.header("x-fleetward-cost")),
        (&json!("big"), "0.003000")
    );
    let reply = rig.trade(ask("Two"), &scored("A sure answer", 0.0)).await;
    assert_eq!(
        (&reply.sent()["model"], reply.header("x-fleetward-model")),
        (&json!("small"), "small")
    );

    let mut answers = [scored("Poor", -5.0), scored("Better", 0.0)].into_iter();
    let reply = rig.trade_with(ask("Three"), || axum::Json(answers.next().unwrap())).await;
    assert_eq!(
        (&reply.sent()["model"], reply.header("x-fleetward-cost")),
        (&json!("big"), "0.003300")
    );
    assert!(reply.body.contains("Better"));
    rig.spent_becomes(6600).await;

    let tokens = vec![json!({ "logProbability": 0.0 }); 8];
    let answer = json!({ "candidates": [{ "logprobsResult": { "chosenCandidates": tokens } }] });
    let reply = rig.trade(named(rig.post(GEMINI, &json!({ "contents": [] }))), &answer).await;
    assert_eq!(reply.asked.unwrap().head.uri, "/v1beta/models/small:generateContent");
    let three_sure_of_five = "SELECT CAST(round(quality * 100) AS integer) FROM runs";
    rig.plane.sql_becomes(three_sure_of_five, &["63"]).await;
}
