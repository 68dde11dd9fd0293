//! The plane remembers what a server's tools were.

use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(a_changed_tool_is_found_once_and_after_a_crash);

fn listing(who: &Value, description: &str) -> Value {
    let tools = json!({ "add": { "description": description }, "sub": {} });
    with(who, json!({ "id": "list", "kind": "custom", "tool_server": "sums", "result": tools }))
}

async fn a_changed_tool_is_found_once_and_after_a_crash(backend: Backend) {
    let mut plane = Plane::start(backend, "").await;
    let replicas = ["a", "b", "c"].map(|id| [listing(&run("billing", id), "Adds.")]);
    futures::future::join_all(replicas.iter().map(|events| plane.emit(events))).await;
    plane.crash_and_restart().await;

    for (agent, id) in [("support", "other"), ("billing", "d"), ("billing", "d"), ("billing", "e")]
    {
        plane.observe(&[listing(&run(agent, id), "Adds, and more.")]).await;
    }
    plane.settle().await;
    assert_eq!(
        plane.sql("SELECT run FROM findings WHERE dimension = 'tool_definition'").await,
        ["d"]
    );
}
