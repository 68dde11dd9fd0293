//! The fleet as a whole, and the limits on what the gate may do by itself.

use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    an_outage_is_one_incident_and_a_loop_within_it_is_still_caught,
    a_slow_outage_blames_nobody,
    a_run_blamed_before_the_outage_was_known_is_freed,
    a_worse_version_proposes_a_rollback,
    the_gate_stops_at_its_cap_and_says_so_once,
    suspension_holds_the_gate_and_not_the_kill_switch,
    false_alarms_withdraw_automatic_action,
    a_silent_run_gets_one_warning,
);

const OPEN: &str = "SELECT cause FROM incidents WHERE closed_at IS NULL";

fn model_failure(who: &Value, error: &str, seconds_ago: usize) -> Value {
    with(
        who,
        json!({ "kind": "model_response", "model": "big", "provider": "acme", "ok": false, "result": error, "buffered_ms": seconds_ago * 1000 }),
    )
}

fn model_answer(who: &Value) -> Value {
    with(
        who,
        json!({ "kind": "model_response", "model": "big", "provider": "acme", "ok": true, "result": "Here is the summary." }),
    )
}

fn agents(count: usize) -> Vec<Value> {
    (0..count).map(|number| run(&format!("agent-{number}"), &format!("r{number}"))).collect()
}

async fn an_outage_is_one_incident_and_a_loop_within_it_is_still_caught(backend: Backend) {
    let plane = Plane::start(backend, "fleet: { window: 2s }").await;
    let agents = agents(1000);
    for attempt in 1..=20 {
        let failures = agents
            .iter()
            .map(|who| model_failure(who, "503 Service Unavailable", (20 - attempt) * 10));
        plane.observe(&failures.chain([stuck_step(&agents[7], attempt)]).collect::<Vec<_>>()).await;
    }
    plane.sql_becomes("SELECT cause, runs FROM incidents", &["provider:acme 1000"]).await;
    assert_eq!(
        plane.sql("SELECT DISTINCT run FROM decisions WHERE measure IS NOT NULL").await,
        ["r7"]
    );
    assert_eq!(plane.sql("SELECT run FROM escalations").await, ["r7"]);

    plane.observe(&agents.iter().map(model_answer).collect::<Vec<_>>()).await;
    plane.sql_becomes(OPEN, &[]).await;
    assert_eq!(
        [plane.may_act(&agents[6]).await, plane.may_act(&agents[7]).await],
        ["allow", "paused"]
    );
    assert_eq!(plane.sql("SELECT count(*) FROM incidents").await, ["1"]);
}

async fn a_slow_outage_blames_nobody(backend: Backend) {
    for error in ["404 page not found", "503 upstream connect error"] {
        let plane = Plane::start(backend, "fleet: { window: 2s }").await;
        let agents = agents(5);
        for call in 0..30 {
            assert!(
                plane
                    .observe(&[model_failure(&agents[call % 5], error, (30 - call) * 50)])
                    .await
                    .is_empty()
            );
        }
        plane.sql_becomes(OPEN, &["provider:acme"]).await;
        for who in &agents {
            assert!(plane.observe(&[model_answer(who), healthy_step(who, 1)]).await.is_empty());
        }
        plane.sql_becomes(OPEN, &[]).await;
        assert_eq!(
            plane.sql("SELECT count(*) FROM decisions WHERE measure IS NOT NULL").await,
            ["0"]
        );
        assert_eq!(plane.sql("SELECT count(*) FROM incidents").await, ["1"]);
    }
}

async fn a_run_blamed_before_the_outage_was_known_is_freed(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let agents = agents(4);
    let alone: Vec<_> =
        (0..40).rev().map(|ago| model_failure(&agents[0], "503", ago * 15)).collect();
    assert_eq!(plane.observe(&alone).await[0], "pause");

    plane
        .emit(&agents[1..].iter().map(|who| model_failure(who, "503", 0)).collect::<Vec<_>>())
        .await;
    plane.sql_becomes("SELECT resolution, resolved_by FROM escalations", &["resumed gate"]).await;
    eventually("the run is free", async || {
        (plane.may_act(&agents[0]).await == "allow").then_some(())
    })
    .await;
}

async fn a_worse_version_proposes_a_rollback(backend: Backend) {
    let plane = Plane::start(backend, "fleet: { window: 5s }").await;
    for (version, fails_one_in) in [("1", 20), ("2", 2)] {
        let step = |at: usize| {
            with(
                &healthy_step(&run("billing", &format!("v{version}-{}", at / 4)), at),
                json!({ "version": version, "ok": !at.is_multiple_of(fails_one_in) }),
            )
        };
        plane.emit(&(0..200).map(step).collect::<Vec<_>>()).await;
    }
    plane.sql_becomes("SELECT cause, runs FROM incidents", &["version:billing@2 50"]).await;
    assert_eq!(
        plane.call("list_incidents", json!({ "all": true })).await["incidents"][0]["proposal"],
        "rollback"
    );
    assert_eq!(plane.sql("SELECT count(*) FROM decisions").await, ["0"]);
}

async fn the_gate_stops_at_its_cap_and_says_so_once(backend: Backend) {
    let plane = Plane::start(backend, "fleet: { pause_cap: { runs: 3, share: 0 } }").await;
    plane.observe(&agents(10).iter().flat_map(runaway).collect::<Vec<_>>()).await;
    assert_eq!(
        plane.sql("SELECT rule, count(*) FROM decisions GROUP BY 1 ORDER BY 1").await,
        ["gate.pause_cap 7", "gate.remedy 3"]
    );
    plane.sql_becomes("SELECT cause FROM incidents", &["pause_cap"]).await;

    let incident = plane.sql("SELECT id FROM incidents").await.remove(0);
    plane.cli(&["resume", "--incident", &incident, "--pace", "50"]).await;
    assert_eq!(plane.call("status", json!({})).await["paused_runs"], 0);
    plane.sql_becomes(OPEN, &[]).await;
}

async fn suspension_holds_the_gate_and_not_the_kill_switch(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let who = run("billing", "r1");
    plane.cli(&["suspend", "--reason", "a bad release of the detectors"]).await;
    assert!(plane.observe(&stuck(&who, 1..=20)).await.is_empty());
    plane.restrict("kill", json!({ "run": "r2" })).await;
    assert_eq!(plane.may_act(&run("billing", "r2")).await, "killed");
    assert_eq!(
        plane.sql("SELECT verdict FROM decisions WHERE observed ORDER BY step").await,
        ["remediate", "escalate"]
    );

    plane.cli(&["resume", "--automation"]).await;
    assert_eq!(plane.observe(&stuck(&who, 21..=60)).await[0], "pause");
}

async fn false_alarms_withdraw_automatic_action(backend: Backend) {
    let plane = Plane::start(backend, "fleet: { autonomy: { false_alarms: 2 } }").await;
    let agents = agents(4);
    plane.observe(&[stuck(&agents[0], 1..=20), stuck(&agents[1], 1..=20)].concat()).await;
    for id in plane.sql("SELECT id FROM escalations").await {
        plane.call("resolve_escalation", json!({ "id": id, "resolution": "false_alarm" })).await;
    }

    plane.observe(&stuck(&agents[2], 1..=20)).await;
    assert_eq!(plane.sql("SELECT count(*) FROM decisions WHERE run = 'r2' AND dimension = 'loop' AND NOT observed").await, ["0"]);
    assert_eq!(
        plane.observe(&runaway(&agents[3])).await,
        ["pause"],
        "other detectors keep their say"
    );
    let records = plane.call("list_track_records", json!({})).await["records"].clone();
    let pauses = records
        .as_array()
        .unwrap()
        .iter()
        .find(|record| record["dimension"] == "loop" && record["measure"] == "pause")
        .unwrap();
    assert_eq!((&pauses["false_alarms"], &pauses["withdrawn"]), (&json!(2), &json!(true)));
    plane.sql_becomes(OPEN, &["withdrawn:loop"]).await;
}

async fn a_silent_run_gets_one_warning(backend: Backend) {
    let plane = Plane::start(backend, "fleet: { window: 1s, silent_after: 10s }").await;
    plane.observe(&[healthy_step(&run("billing", "unannounced"), 1)]).await;
    let done = run("billing", "done");
    plane
        .emit(&[
            started(&done),
            with(&done, json!({ "kind": "run_ended" })),
            started(&run("billing", "silent")),
        ])
        .await;
    plane
        .sql_becomes("SELECT run, verdict, dimension FROM decisions", &["silent warn silence"])
        .await;
}
