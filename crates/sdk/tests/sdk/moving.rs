use fleetward::proto::{Measure, Scope};

use crate::support::{Plane, eventually, soon, write};

#[tokio::test]
async fn an_old_connection_moves_to_a_new_gateway_with_no_error() {
    let old = Plane::configured("limits: { connection_age: 300ms }").await;
    let new = old.twin().await;
    new.order(Measure::Kill, Scope::agent("watching")).await;
    let client = old.client();
    let [asking, watching] = ["asking", "watching"].map(|it| client.agent(it).build());
    asking.check(write()).await.unwrap();
    let cancellation = watching.process_run().cancellation();

    old.balance_to(&new);
    eventually(async || {
        assert!(!asking.check(write()).await.unwrap().guidance().unrecorded());
        let found = new.post("list_decisions", serde_json::json!({ "agent": "asking" })).await;
        found["decisions"].get(0).map(drop)
    })
    .await;
    soon(cancellation.cancelled()).await;
}
