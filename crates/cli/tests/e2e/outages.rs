//! Corners of an outage that the fault suite's fleet does not reach.

use std::time::Duration;

use fleetward_testkit::{Condition, Relay, Serve};
use serde_json::json;

use crate::harness::*;

/// A cluster whose replicas reach one service through a relay.
async fn behind_relay(variable: &'static str, config: &str) -> (Plane, Relay) {
    let mut plane = Plane::prepare(Backend::Cluster, config).await;
    let environment = plane.stores.environment();
    let (_, url) = environment.iter().find(|(name, _)| *name == variable).unwrap();
    let (relay, url) = Relay::before(url).await.unwrap();
    plane.environment = vec![(variable, url)];
    (plane, relay)
}

#[tokio::test]
#[ignore = "needs services"]
async fn a_rejection_stands_while_postgres_is_down_though_the_policy_has_eased() {
    let holding = r#"policy: { rules: [{ name: all, when: 'tool == "export"', then: hold }] }"#;
    let (mut plane, postgres) = behind_relay("FLEETWARD_POSTGRES_URL", holding).await;
    plane.spawn("gateway").await;
    let export = |table| {
        json!({ "agent": "billing", "run": "r1", "tool": "export", "read_only": true,
                "args": { "table": table } })
    };
    let hold = plane.call("check", export("salaries")).await["hold"].clone();
    plane.call("decide_hold", json!({ "id": hold, "state": "rejected" })).await;
    plane.configure("");
    plane.crash_and_restart().await;

    postgres.set(Condition::Refused);
    assert_eq!(plane.call("check", export("salaries")).await["code"], "unavailable");
    assert_eq!(plane.call("check", export("holidays")).await["verdict"], "allow");
}

#[tokio::test]
#[ignore = "needs services"]
async fn a_plane_that_starts_without_redis_detects_and_takes_it_up_later() {
    let (mut plane, redis) = behind_relay("FLEETWARD_REDIS_URL", "limits: {}").await;
    plane.spawn("gateway").await;
    plane.processes.clear();
    redis.set(Condition::Refused);
    plane.spawn("").await;
    let (spender, looping) = (run("billing", "spender"), run("billing", "looping"));
    plane.emit(&[stuck(&looping, 1..=3), runaway(&spender)].concat()).await;
    eventually("a pause", async || (plane.may_act(&spender).await == "paused").then_some(())).await;

    redis.set(Condition::Clear);
    eventually("Redis is back", async || {
        (plane.call("status", json!({})).await["problems"] == json!([])).then_some(())
    })
    .await;
    plane.emit(&stuck(&looping, 4..=20)).await;
    plane.sql_becomes("SELECT run FROM escalations", &["looping"]).await;
}

/// Otherwise a rollout with a wrong address would replace every good replica.
#[tokio::test]
#[ignore = "needs services"]
async fn a_replica_that_alone_cannot_reach_kafka_does_not_start() {
    let plane = Plane::start(Backend::Cluster, "").await;
    let nowhere = Relay::start().await.unwrap();
    let mut serve = std::process::Command::new(env!("CARGO_BIN_EXE_fleetward"));
    serve.args(["serve", "--listen", "127.0.0.1:0", "--data", "data"]).env_clear();
    serve.envs(plane.stores.environment()).env("FLEETWARD_KAFKA", nowhere.address.to_string());

    let traffic = async {
        for step in 0.. {
            plane.observe(&[healthy_step(&run("billing", "r1"), step)]).await;
        }
    };
    let log = plane.folder.path().join("stray.log");
    tokio::select! {
        started = Serve::start(serve.current_dir(plane.folder.path()), log) => {
            let refusal = started.err().unwrap().to_string();
            assert!(refusal.contains("Kafka cannot be reached"), "{refusal}");
        }
        () = traffic => {}
    }
}

#[tokio::test]
#[ignore = "needs services"]
async fn a_worker_that_cannot_work_is_not_ready_until_it_can() {
    let (mut plane, postgres) = behind_relay("FLEETWARD_POSTGRES_URL", "limits: {}").await;
    plane.spawn("gateway").await;
    plane.spawn("recorder").await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let readiness = async |process: usize| {
        let url = format!("{}/readyz", plane.processes[process].url);
        http.get(url).send().await.unwrap().status().as_u16()
    };

    postgres.set(Condition::Hung);
    plane.emit(&[started(&run("billing", "r1"))]).await;
    eventually("it is not ready", async || (readiness(1).await == 503).then_some(())).await;
    assert_eq!(readiness(0).await, 200, "a gateway can still pass on kills");

    postgres.set(Condition::Clear);
    plane.sql_becomes("SELECT run FROM events", &["r1"]).await;
    eventually("it is ready", async || (readiness(1).await == 200).then_some(())).await;
}

#[tokio::test]
async fn a_role_that_cannot_go_on_ends_its_process() {
    let mut plane = Plane::start(Backend::Embedded, "").await;
    plane.emit(&[started(&run("billing", "r1"))]).await;
    plane.settle().await;
    plane.processes.clear();
    plane.sql("UPDATE positions SET next_offset = 1000 WHERE stage = 'recorder'").await;

    let mut serve = tokio::process::Command::new(env!("CARGO_BIN_EXE_fleetward"));
    serve.args(["serve", "--listen", "127.0.0.1:0", "--data", "data"]).env_clear();
    let ending = serve.current_dir(plane.folder.path()).kill_on_drop(true).output();
    let ended = tokio::time::timeout(Duration::from_mins(1), ending).await.unwrap().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("a part of the server stopped"));
}
