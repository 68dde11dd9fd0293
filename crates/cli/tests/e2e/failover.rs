//! Postgres loses commits under running replicas.

use serde_json::json;

use crate::harness::*;

const TABLES: &str = "SELECT relname FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition";

#[tokio::test]
#[ignore = "needs services"]
async fn lost_orders_are_put_back_and_lost_rulings_made_again() {
    let mut plane = Plane::start(Backend::Cluster, "").await;
    let [early, late, spender, healthy] =
        ["early", "late", "spender", "healthy"].map(|name| run(name, name));
    plane.restrict("kill", json!({ "agent": "early" })).await;
    let mut tables = plane.sql(TABLES).await;
    // A replica holds the counter first, so taking it first avoids most deadlocks.
    tables.sort_by_key(|table| table != "counters");
    let at_once = |each: fn(&String) -> String| {
        format!("LOCK {}; {}", tables.join(", "), String::from_iter(tables.iter().map(each)))
    };
    plane.sql("CREATE SCHEMA standby").await;
    commit(&plane, &at_once(|it| format!("CREATE TABLE standby.{it} AS TABLE {it};"))).await;

    plane.restrict("kill", json!({ "agent": "late" })).await;
    plane.emit(&runaway(&spender)).await;
    plane.sql_becomes("SELECT run FROM findings", &["spender"]).await;
    let fail_over = at_once(|it| format!("DELETE FROM {it}; INSERT INTO {it} TABLE standby.{it};"));
    commit(&plane, &fail_over).await;

    let kills = "SELECT agent FROM decisions WHERE verdict = 'restrict' ORDER BY agent";
    plane.sql_becomes(kills, &["early", "late"]).await;
    plane.emit(&[healthy_step(&spender, 1)]).await;
    plane.sql_becomes("SELECT run FROM decisions WHERE decided_by = 'gate'", &["spender"]).await;
    let write = with(&healthy, json!({ "tool": "note" }));
    eventually("checks no longer go by the outage rule", async || {
        let answer = plane.call("check", write.clone()).await;
        (answer["verdict"] == "allow" && answer["detectors_behind"] != true).then_some(())
    })
    .await;

    plane.crash_and_restart().await;
    for (who, code) in [(early, "killed"), (late, "killed"), (spender, "paused")] {
        assert_eq!(plane.may_act(&who).await, code);
    }
    plane.cli(&["ledger", "verify"]).await;
}

/// Tries again after a deadlock with a replica.
async fn commit(plane: &Plane, statements: &str) {
    let database = fleetward_testkit::Database::Postgres(plane.stores.cluster().1.to_owned());
    eventually(statements, async || database.rows(statements).await.ok()).await;
}
