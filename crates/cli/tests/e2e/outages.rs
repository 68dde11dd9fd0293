//! Corners of an outage that the fault suite's fleet does not reach.

use fleetward_testkit::{Condition, Relay};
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
