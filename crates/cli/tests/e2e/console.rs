//! The console's own queries and its sessions, on both back ends.

use serde_json::json;

use crate::harness::*;

on_both_backends!(
    pages_say_what_happened,
    pages_say_what_was_erased_or_has_expired,
    a_session_holds_at_every_gateway_until_its_token_is_revoked
);

async fn pages_say_what_happened(backend: Backend) {
    let config =
        "fleet: { window: 2s }\noverrides: [{ match: { agent: clinic }, set: { capture: none } }]";
    let plane = Plane::start(backend, config).await;
    let billing = run("billing", "b1");
    let paid = |step| with(&healthy_step(&billing, step), json!({ "cost_micros": 10_000 }));
    let steps: Vec<_> = (1..=30).map(paid).collect();
    // What is sent twice is counted once.
    plane.observe(&[steps.clone(), steps].concat()).await;
    let wipe = json!({ "tool": "bash", "args": { "command": "rm -rf /" } });
    assert_eq!(plane.call("check", with(&billing, wipe)).await["verdict"], "deny");
    plane.observe(&[with(&started(&run("mailer", "m1")), json!({ "parent": "b1" }))]).await;
    plane.observe(&stuck(&run("clinic", "c1"), 1..=20)).await;
    plane.settle().await;

    assert!(plane.sql("SELECT run FROM runs WHERE started_at < '2000-01-01'").await.is_empty());

    let console = Console::sign_in(&plane, ADMIN_TOKEN).await;
    let escalation = format!("/escalations/{}", plane.sql("SELECT id FROM escalations").await[0]);
    let denial = plane.sql("SELECT id FROM decisions WHERE verdict = 'deny'").await.remove(0);
    let expected = [
        ("/", "Calls 50"),
        ("/?range=24h", "Errors 20 40% of calls"),
        ("/", "clinic 1 waiting 20 100% $0.00 just now billing Healthy 30 0% $0.30"),
        ("/?q=BILL&sort=spend", "Agents 1 "),
        ("/?q=%25&sort=errors", "No agent has that in its name"),
        ("/agents/billing", "Spend $0.30"),
        ("/runs/b1", "Steps 31 "),
        ("/runs/b1?agent=billing", "Child run m1"),
        ("/runs/m1", "Parent b1 Started"),
        ("/runs/c1", "content not stored repeats 1 failed"),
        (&escalation, "has expired, was erased or was never captured"),
        ("/kill?agent=billing", "2 live runs of 2 agents"),
        ("/kill?run=m1", "1 live run of 1 agent"),
        ("/kill?fleet=true", "3 live runs of 3 agents"),
        ("/decisions?detector=loop", "Escalated clinic c1"),
        (&format!("/decisions/{denial}"), "The signature holds"),
    ];
    for (path, words) in expected {
        let page = console.page(path).await;
        assert!(page.contains(words), "{path} lacks `{words}`: {page}");
    }
    for (path, status) in
        [("/runs/none", 404), ("/agents/%00", 400), ("/decisions?since=noon", 400)]
    {
        assert_eq!(console.get(path).await.0, status, "{path}");
    }

    let failure = |call: usize| {
        let outage = json!({ "kind": "model_response", "model": "big", "ok": false, "result": "503", "buffered_ms": (30 - call) * 1000 });
        with(&run("writer", &format!("w{}", call % 5)), outage)
    };
    plane.observe(&(0..30).map(failure).collect::<Vec<_>>()).await;
    let incident =
        eventually("an incident", async || plane.sql("SELECT id FROM incidents").await.pop()).await;
    plane.settle().await;
    let page = console.page(&format!("/incidents/{incident}")).await;
    assert!(page.contains("writer w4 6") && page.contains("Errors 50"), "{page}");
}

async fn pages_say_what_was_erased_or_has_expired(backend: Backend) {
    let policy = r#"policy: { rules: [{ name: refunds, when: 'tool == "refund"', then: hold }] }"#;
    let plane = Plane::start(backend, policy).await;
    let anns = with(&run("billing", "b1"), json!({ "end_user": "ann" }));
    plane.observe(&[healthy_step(&anns, 1)]).await;
    let refund =
        json!({ "tool": "refund", "args": { "to": "Ann" }, "working_folder": "/srv/shop" });
    let held = plane.call("check", with(&anns, refund)).await;
    plane.observe(&stuck(&run("clinic", "c1"), 1..=20)).await;
    plane.settle().await;
    let hold = format!("/holds/{}", text(&held["hold"]));
    let decision = format!("/decisions/{}", text(&held["decision"]));
    let escalation = format!("/escalations/{}", plane.sql("SELECT id FROM escalations").await[0]);
    let console = Console::sign_in(&plane, ADMIN_TOKEN).await;
    let says = async |path: &str, words: &str| {
        let page = console.page(path).await;
        assert!(page.contains(words), "{path} lacks `{words}`: {page}");
    };
    says(&hold, "In the folder /srv/shop").await;

    plane.call("erase", json!({ "end_user": "ann", "reason": "she asked" })).await;
    says(&hold, "None are stored").await;
    says("/runs/b1", "content not stored").await;
    says(&decision, "Its reason has been erased, so it has no proof of its own").await;

    plane.configure(&format!("{policy}\nretention: {{ events: 1s }}"));
    plane.sql_becomes("SELECT count(*) FROM events", &["0"]).await;
    says("/runs/c1", "of this run are no longer stored").await;
    says(&escalation, "no account 4471").await;
}

async fn a_session_holds_at_every_gateway_until_its_token_is_revoked(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let made = plane.call("create_token", json!({ "name": "on-call", "role": "operator" })).await;
    let console = Console::sign_in(&plane, &text(&made["secret"])).await;
    let at_both = async || [console.get("/inbox").await.0, console.get("/inbox").await.0];
    assert_eq!(at_both().await, [200; 2]);
    plane.call("revoke_token", json!({ "name": "on-call" })).await;
    eventually("the session ends", async || (at_both().await == [303; 2]).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs services"]
async fn the_kill_switch_works_while_postgres_is_down() {
    let mut plane = Plane::prepare(Backend::Cluster, "limits: {}").await;
    let postgres = Link::to(plane.stores.cluster().1).await;
    plane.environment = vec![("FLEETWARD_POSTGRES_URL", postgres.url.clone())];
    plane.spawn("").await;
    postgres.set_up(false);

    let console = Console::sign_in(&plane, ADMIN_TOKEN).await;
    assert!(console.page("/kill?agent=billing").await.contains("does not depend on it"));
    let (_, order) = console.post("/kill?agent=billing", "measure=kill&reason=drill").await;
    assert!(console.page(&order).await.contains("In force"));
    let who = with(&run("billing", "b1"), json!({ "lineage": {} }));
    assert_eq!(plane.may_act(&who).await, "killed");
}
