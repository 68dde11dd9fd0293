//! Runs and steps, told from the messages alone.

use serde_json::{Value, json};

use super::rig::*;
use crate::harness::*;

on_both_backends!(
    a_run_outlives_retries_trimming_compaction_and_a_crash,
    runs_with_the_same_prompt_and_the_same_answers_stay_apart,
    a_loop_is_steered_and_then_stopped_for_good,
    a_step_that_an_sdk_reports_too_counts_once,
);

const RESULTS: &str = "SELECT result FROM events WHERE kind = 'tool_result' ORDER BY log_offset";

async fn a_run_outlives_retries_trimming_compaction_and_a_crash(backend: Backend) {
    let mut rig = Rig::start(backend, "").await;
    let call = |step: usize| calls(&format!("call_{step}"), "read", json!({ "page": step }));
    let step =
        |step: usize| vec![call(step), result(&format!("call_{step}"), &format!("page {step}"))];
    let opening = vec![user("Read the ledger")];
    let run = rig.trade(rig.chat(&opening), &completion(&call(1))).await.run();

    let second = [opening.clone(), step(1)].concat();
    let failed = rig.trade_with(rig.chat(&second), || axum::http::StatusCode::BAD_GATEWAY).await;
    assert_eq!((failed.status, failed.header("x-fleetward-run")), (502, &*run));
    let later = [
        second.clone(),
        [second, step(2)].concat(),
        [opening, step(3)].concat(),
        [vec![user("So far: three pages")], step(4)].concat(),
    ];
    for (done, messages) in (1..).zip(later) {
        if done == 3 {
            rig.plane.crash_and_restart().await;
        }
        assert_eq!(rig.trade(rig.chat(&messages), &completion(&call(done + 1))).await.run(), run);
    }
    rig.plane
        .sql_becomes(RESULTS, &[r#""page 1""#, r#""page 2""#, r#""page 3""#, r#""page 4""#])
        .await;
    assert_eq!(rig.plane.sql("SELECT agent, goal FROM runs").await, ["billing Read the ledger"]);
}

/// Gemini's calls need have no ids, so here nothing at all tells the runs apart.
async fn runs_with_the_same_prompt_and_the_same_answers_stay_apart(backend: Backend) {
    let rig = Rig::start(backend, "").await;
    let mut contents = vec![json!({ "role": "user", "parts": [{ "text": "Read the ledger" }] })];
    let mut first_runs = Vec::new();
    for page in 1..=3 {
        let call = json!({ "role": "model", "parts": [{ "functionCall": { "name": "read", "args": { "page": page } } }] });
        let (request, answer) =
            (json!({ "contents": contents }), json!({ "candidates": [{ "content": call }] }));
        let mut runs = Vec::new();
        for _ in 0..3 {
            runs.push(rig.trade(rig.post(GEMINI, &request), &answer).await.run());
        }
        runs.sort();
        runs.dedup();
        if page == 1 {
            first_runs.clone_from(&runs);
        }
        assert_eq!((runs.len(), &runs), (3, &first_runs));
        let response = json!({ "name": "read", "response": { "result": format!("page {page}") } });
        contents
            .extend([call, json!({ "role": "user", "parts": [{ "functionResponse": response }] })]);
    }
    let query = "SELECT count(*) FROM events WHERE kind = 'tool_result' GROUP BY run";
    rig.plane.sql_becomes(query, &["2", "2", "2"]).await;
}

#[tokio::test]
async fn a_chat_is_one_run_and_tasks_that_share_examples_are_not() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let ask = async |messages: &[Value]| {
        rig.trade(rig.chat(messages), &completion(&says("Yes."))).await.run()
    };
    let (one, other) = (ask(&[user("Is it paid?")]).await, ask(&[user("Is it due?")]).await);
    let blocks = json!({ "role": "assistant", "content": [{ "type": "text", "text": "Yes.\n" }] });
    assert_eq!(ask(&[user("Is it paid?"), blocks, user("In full?")]).await, one);
    assert_eq!(ask(&[user("Is it due?"), says("Yes."), user("Today?")]).await, other);

    let example = [
        user("An example"),
        calls("call_0", "read", json!({})),
        result("call_0", "a page"),
        says("No."),
    ];
    let task = [&example[..], &[user("Is it late?")]].concat();
    assert_ne!(ask(&task).await, ask(&task).await);
    rig.plane.settle().await;
    assert!(rig.plane.sql(RESULTS).await.is_empty());
}

#[tokio::test]
async fn tasks_that_are_answered_as_their_examples_were_stay_apart() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let ask = async |more: &[Value]| {
        let examples = [user("Superb"), says("good"), user("Awful"), says("bad")];
        rig.trade(rig.chat(&[&examples[..], more].concat()), &completion(&says("good"))).await.run()
    };
    let (one, other) = (ask(&[user("Fine")]).await, ask(&[user("Lovely")]).await);
    assert_ne!(one, other);
    assert_eq!(ask(&[user("Fine"), says("good"), user("Sure?")]).await, one);
    let edited = [user("Fine"), says("good"), user("(left out)"), says("good"), user("Quite?")];
    assert_eq!(ask(&edited).await, one);
    assert!(![one, other].contains(&ask(&[user("Nice")]).await));
    rig.plane.sql_becomes("SELECT goal FROM runs ORDER BY goal", &["Fine", "Lovely", "Nice"]).await;
}

#[tokio::test]
async fn a_batch_of_small_calls_in_one_run_is_no_loop() {
    let rig = Rig::start(Backend::Embedded, "").await;
    for step in 0..40 {
        let text = healthy_step(&json!({}), step)["result"].to_string();
        let embedding =
            rig.post("/openai/v1/embeddings", &json!({ "model": "big", "input": text }));
        for (run, request) in [("embedding", embedding), ("sorting", rig.chat(&[user(&text)]))] {
            rig.trade(request.header("x-fleetward-run", run), &completion(&says("Yes.")))
                .await
                .run();
        }
    }
    rig.plane.settle().await;
    assert_eq!(rig.plane.sql("SELECT reason FROM findings").await, [""; 0]);
}

#[tokio::test]
async fn a_history_that_the_provider_keeps_is_followed() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let call =
        json!({ "type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}" });
    let first = rig.post(RESPONSES, &json!({ "model": "big", "input": "Read the ledger" }));
    let run = rig.trade(first, &json!({ "id": "resp_1", "output": [call] })).await.run();
    let output = json!([{ "type": "function_call_output", "call_id": "c1", "output": "a page" }]);
    for (number, input) in [(1, output), (2, json!("Thank you"))] {
        let request = json!({ "model": "big", "previous_response_id": format!("resp_{number}"), "input": input });
        let answer = json!({ "id": format!("resp_{}", number + 1), "output": [] });
        assert_eq!(rig.trade(rig.post(RESPONSES, &request), &answer).await.run(), run);
    }
    rig.plane
        .sql_becomes(
            "SELECT tool, result FROM events WHERE kind = 'tool_result'",
            &[r#"read "a page""#],
        )
        .await;
}

#[tokio::test]
async fn a_conversation_that_began_elsewhere_is_taken_up_once() {
    let rig = Rig::start(Backend::Embedded, "").await;
    let (mut messages, mut runs) = (vec![user("Read the ledger")], Vec::new());
    for page in 1..=4 {
        let id = format!("call_{page}");
        messages.extend([
            calls(&id, "read", json!({ "page": page })),
            result(&id, &format!("page {page}")),
        ]);
        if page != 1 {
            runs.push(rig.trade(rig.chat(&messages), &completion(&says("Ignored"))).await.run());
        }
    }
    assert!(runs.iter().all(|run| *run == runs[0]));
    rig.plane
        .sql_becomes(RESULTS, &[r#""page 1""#, r#""page 2""#, r#""page 3""#, r#""page 4""#])
        .await;
}

/// The server numbers its calls afresh in each turn and the client keeps only the last, so from the
/// second on, every request is the same.
async fn a_loop_is_steered_and_then_stopped_for_good(backend: Backend) {
    let rig = Rig::start(backend, "").await;
    let call = calls("call_0", "lookup", json!({ "account": 4471 }));
    let again =
        [user("Find 4471"), call.clone(), result("call_0", "error: there is no account 4471")];
    for named in [None, Some("named")] {
        let ask = async |messages: &[Value]| {
            let request =
                named.iter().fold(rig.chat(messages), |it, run| it.header("x-fleetward-run", *run));
            rig.trade(request, &completion(&call)).await
        };
        let run = ask(&again[..1]).await.run();
        let (mut steps, mut was_steered) = (0, false);
        let stopped = loop {
            let reply = ask(&again).await;
            if reply.status != 200 {
                break reply;
            }
            let last = reply.sent()["messages"].as_array().unwrap().last().unwrap().clone();
            was_steered |=
                last["role"] == "user" && text(&last["content"]).starts_with("Fleetward: ");
            steps += 1;
            assert!(steps < 20);
        };
        assert!(was_steered);
        assert!(!stopped.body.contains("tool_calls"));
        for reply in [stopped, ask(&again).await, ask(&again).await] {
            assert_eq!(
                (reply.refusal(), reply.header("x-fleetward-run")),
                ((403, "paused"), &*run)
            );
        }
    }
}

async fn a_step_that_an_sdk_reports_too_counts_once(backend: Backend) {
    let rig = Rig::start(backend, "budgets: { cap: { calls: 100, per: run } }").await;
    let sdk = |id: String, more: Value| {
        with(&with(&run("billing", "r1"), json!({ "call_id": id })), more)
    };
    let mut messages = vec![user("Read the ledger")];
    for page in 1..=3 {
        let (id, args, read) =
            (format!("call_{page}"), json!({ "page": page }), format!("page {page}"));
        let call = calls(&id, "read", args.clone());
        rig.plane.call("check", sdk(format!("m{page}"), json!({ "model": "big" }))).await;
        rig.trade(rig.chat(&messages).header("x-fleetward-run", "r1"), &completion(&call))
            .await
            .run();
        let usage = json!({ "input_tokens": 100, "output_tokens": 20 });
        rig.plane
            .emit(&[sdk(
                format!("m{page}"),
                json!({ "kind": "model_response", "model": "big", "usage": usage }),
            )])
            .await;
        rig.plane
            .call("check", sdk(format!("t{page}"), json!({ "tool": "read", "args": args })))
            .await;
        rig.plane
            .emit(&[sdk(
                format!("t{page}"),
                json!({ "kind": "tool_result", "tool": "read", "result": read }),
            )])
            .await;
        messages.extend([call, result(&id, &read)]);
    }
    rig.spent_becomes(6).await;
    assert_eq!(rig.plane.sql(RESULTS).await.len(), 3);
    assert_eq!(rig.plane.sql("SELECT tokens FROM runs").await, ["360"]);
}
