//! Who may do what.

use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    each_role_can_do_just_its_own,
    an_agent_cannot_shed_its_labels,
    revoking_a_token_ends_its_streams
);

async fn secret(plane: &Plane, token: Value) -> String {
    text(&plane.call("create_token", token).await["secret"])
}

async fn each_role_can_do_just_its_own(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let tokens = [
        "not-a-token".to_owned(),
        secret(&plane, json!({ "name": "a", "role": "agent", "agents": ["billing"] })).await,
        secret(&plane, json!({ "name": "v", "role": "viewer" })).await,
        secret(&plane, json!({ "name": "o", "role": "operator" })).await,
    ];
    let call_by = |agent| with(&run(agent, "r1"), json!({ "tool": "note" }));
    for (call, body, expected) in [
        ("check", call_by("billing"), [401, 200, 403, 403]),
        ("check", call_by("support"), [401, 403, 403, 403]),
        ("emit", json!({ "events": [started(&run("support", "r1"))] }), [401, 422, 422, 422]),
        ("list_decisions", json!({}), [401, 403, 200, 200]),
        (
            "restrict",
            json!({ "measure": "pause", "scope": { "agent": "x" }, "reason": "x" }),
            [401, 403, 403, 200],
        ),
        ("resume", json!({ "scope": { "agent": "x" } }), [401, 403, 403, 200]),
        ("list_tokens", json!({}), [401, 403, 403, 403]),
    ] {
        for (token, expected) in tokens.iter().zip(expected) {
            assert_eq!(plane.call_as(token, call, body.clone()).await.0, expected, "{call} {body}");
        }
    }
    plane.settle().await;
    assert_eq!(plane.sql("SELECT agent FROM events").await, ["billing"]);
    assert_eq!(
        plane
            .call_as(ADMIN_TOKEN, "create_token", json!({ "name": "gate", "role": "viewer" }))
            .await
            .0,
        409
    );
}

async fn an_agent_cannot_shed_its_labels(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let token = secret(
        &plane,
        json!({ "name": "a", "role": "agent", "agents": ["billing"], "labels": { "team": "pay" } }),
    )
    .await;
    plane.restrict("kill", json!({ "labels": { "team": "pay" } })).await;
    let call = with(
        &run("billing", "r1"),
        json!({ "tool": "note", "labels": { "team": "other" }, "lineage": {} }),
    );
    assert_eq!(plane.call_as(&token, "check", call).await.1["code"], "killed");
}

async fn revoking_a_token_ends_its_streams(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let token = secret(&plane, json!({ "name": "v", "role": "viewer" })).await;
    let tail = plane.request(&token, "tail").send().await.unwrap().error_for_status().unwrap();
    plane.call("revoke_token", json!({ "name": "v" })).await;

    assert!(tail.text().await.unwrap().lines().last().unwrap().contains("unauthenticated"));
    eventually("the token is refused", async || {
        (plane.call_as(&token, "status", json!({})).await.0 == 401).then_some(())
    })
    .await;
}

#[cfg(unix)]
#[tokio::test]
async fn the_first_start_leaves_private_tokens_that_keep_working() {
    use std::os::unix::fs::PermissionsExt;

    let mut plane = Plane::start(Backend::Embedded, "").await;
    let [admin, agent, _database] = ["admin.token", "agent.token", "fleetward.db"].map(|name| {
        let path = plane.folder.path().join("data").join(name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{name}");
        std::fs::read_to_string(path).unwrap_or_default()
    });
    plane.crash_and_restart().await;
    assert_eq!(
        plane.call_as(admin.trim(), "list_tokens", json!({})).await.1["tokens"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        plane
            .call_as(agent.trim(), "check", with(&run("a", "r"), json!({ "tool": "note" })))
            .await
            .0,
        200
    );
    assert_eq!(plane.call_as(agent.trim(), "status", json!({})).await.0, 403);
}
