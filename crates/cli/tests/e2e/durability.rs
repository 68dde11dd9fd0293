//! What was acknowledged survives `kill -9`, and is recorded once.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    what_was_answered_survives_a_crash_under_load,
    a_resent_batch_is_recorded_and_detected_once,
    a_loop_is_caught_once_across_a_crash,
);

async fn what_was_answered_survives_a_crash_under_load(backend: Backend) {
    let mut plane = Plane::start(backend, "").await;
    let (events, decisions) = (Mutex::new(BTreeSet::new()), Mutex::new(BTreeSet::new()));
    let requests: Vec<_> =
        (0..8).map(|_| ["emit", "check"].map(|call| plane.request(ADMIN_TOKEN, call))).collect();
    let agent =
        async |(number, [emit, check]): (usize, &[reqwest::RequestBuilder; 2])| -> Option<()> {
            let send = async |request: &reqwest::RequestBuilder, body: Value| {
                request
                    .try_clone()?
                    .json(&body)
                    .send()
                    .await
                    .ok()?
                    .error_for_status()
                    .ok()?
                    .json::<Value>()
                    .await
                    .ok()
            };
            let who = run("billing", &format!("r{number}"));
            for step in 0..5000 {
                send(emit, json!({ "events": [healthy_step(&who, step)] })).await?;
                events.lock().insert(format!("r{number} step-{step}"));
                let answer = send(check, with(&who, json!({ "tool": "note" }))).await?;
                decisions.lock().insert(text(&answer["decision"]));
            }
            panic!("the crash never came");
        };
    let crash = async {
        eventually("the load is under way", async || (decisions.lock().len() >= 200).then_some(()))
            .await;
        plane.crash_and_restart().await;
    };
    tokio::join!(futures::future::join_all(requests.iter().enumerate().map(agent)), crash);

    plane.settle().await;
    for (told, query) in
        [(events, "SELECT run, id FROM events"), (decisions, "SELECT id FROM decisions")]
    {
        let stored = plane.sql(query).await.into_iter().collect();
        assert_eq!(
            told.into_inner().difference(&stored).collect::<Vec<_>>(),
            Vec::<&String>::new()
        );
    }
    assert_eq!(
        plane.sql("SELECT sum(events) FROM runs").await,
        plane.sql("SELECT count(*) FROM events").await
    );
}

async fn a_resent_batch_is_recorded_and_detected_once(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let who = run("billing", "r1");
    let usage = json!({ "usage": { "input_tokens": 7, "output_tokens": 3 } });
    let batch: Vec<_> =
        (0..1000).map(|step| with(&healthy_step(&who, step), usage.clone())).collect();
    for _ in 0..5 {
        assert!(plane.observe(&batch).await.is_empty());
    }
    let check = with(&who, json!({ "id": "asked-twice", "tool": "note" }));
    plane.call("check", check.clone()).await;
    plane.restrict("kill", json!({ "fleet": true })).await;
    plane.call("check", check).await;

    plane.settle().await;
    assert_eq!(plane.sql("SELECT events, tokens FROM runs").await, ["1001 10000"]);
    assert_eq!(plane.sql("SELECT count(*) FROM findings").await, ["0"]);
    assert_eq!(
        plane.sql("SELECT verdict FROM decisions WHERE event = 'asked-twice' ORDER BY id").await,
        ["allow", "deny"]
    );

    let (mut from, mut seen) = (json!(0), Vec::new());
    while !from.is_null() {
        let page = plane.call("timeline", json!({ "run": "r1", "from": from, "limit": 300 })).await;
        seen.extend(
            page["entries"].as_array().unwrap().iter().map(|entry| text(&entry["event"]["id"])),
        );
        from = page["next"].clone();
    }
    assert_eq!(
        seen,
        (0..1000)
            .map(|step| format!("step-{step}"))
            .chain(["asked-twice".into()])
            .collect::<Vec<_>>()
    );
}

async fn a_loop_is_caught_once_across_a_crash(backend: Backend) {
    let mut plane = Plane::start(backend, "").await;
    let (undisturbed, disturbed) = (run("billing", "calm"), run("billing", "rough"));
    plane.observe(&stuck(&undisturbed, 1..=20)).await;
    plane.observe(&stuck(&disturbed, 1..=3)).await;
    plane.crash_and_restart().await;
    plane.emit(&stuck(&disturbed, 4..=6)).await;
    plane.crash_and_restart().await;
    plane.observe(&stuck(&disturbed, 7..=20)).await;

    let rulings = async |run| {
        plane
            .sql(&format!(
                "SELECT step, verdict, reason FROM decisions WHERE run = '{run}' ORDER BY step"
            ))
            .await
    };
    assert_eq!(rulings("rough").await, rulings("calm").await);
    assert_eq!(plane.sql("SELECT run FROM escalations ORDER BY run").await, ["calm", "rough"]);
}
