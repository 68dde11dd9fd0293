//! Content expires or is erased, and neither enforcement nor the ledger is the worse for it.

use fleetward_proto::{Decision, LedgerPage};
use prost::Message;
use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    content_expires_and_an_escalation_keeps_its_replay,
    an_end_user_is_erased_everywhere,
    expired_decisions_verify_and_deleted_ones_do_not,
);

const POLICY: &str =
    r#"policy: { rules: [{ name: refunds, when: 'tool == "refund"', then: hold }] }"#;

/// Whether any table, or any byte of the data folder, has this word.
async fn is_stored(plane: &Plane, word: &str) -> bool {
    if plane.stores.backend() == Backend::Embedded {
        let files = std::fs::read_dir(plane.folder.path().join("data")).unwrap();
        let mut contents = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
        return contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(word));
    }
    let hex: String = word.bytes().map(|byte| format!("{byte:02x}")).collect();
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'";
    let search = |table: &String| format!("SELECT 1 FROM {table} t WHERE t::text ~ '{word}|{hex}'");
    let searches: Vec<_> = plane.sql(tables).await.iter().map(search).collect();
    !plane.sql(&searches.join(" UNION ")).await.is_empty()
}

/// What `ledger verify` prints.
async fn verify(plane: &Plane) -> String {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_fleetward"));
    command.args(["ledger", "verify", "--url", plane.url(), "--token", ADMIN_TOKEN]).env_clear();
    String::from_utf8(command.output().await.unwrap().stdout).unwrap()
}

fn said(who: &Value, id: usize, words: &str) -> Value {
    with(who, json!({ "id": format!("said-{id}"), "kind": "custom", "result": words }))
}

async fn report(plane: &Plane, who: &Value, reason: &str) {
    let finding = json!({ "subject": who, "source": "judge", "dimension": "tone", "status": "failing",
                          "confidence": 1.0, "reason": reason });
    plane.call("report_finding", finding).await;
}

async fn content_expires_and_an_escalation_keeps_its_replay(backend: Backend) {
    let mut plane = Plane::start(backend, POLICY).await;
    let (quiet, waiting, broken) =
        (run("billing", "r1"), run("billing", "r2"), run("billing", "r3"));
    let paid = with(&said(&quiet, 1, "marmalade"), json!({ "cost_micros": 7 }));
    let opening = with(&started(&quiet), json!({ "goal": "marmalade" }));
    plane.emit(&[opening, paid.clone()]).await;
    let refund = |who, what: &str| with(who, json!({ "tool": "refund", "args": { "what": what } }));
    let hold = plane.call("check", refund(&quiet, "marmalade")).await["hold"].take();
    let reviewer = plane.call("create_token", json!({ "name": "ann", "role": "operator" })).await;
    let rejection = json!({ "id": hold, "state": "rejected" });
    assert_eq!(plane.call_as(&text(&reviewer["secret"]), "decide_hold", rejection).await.0, 200);
    let open = plane.call("check", refund(&waiting, "toast")).await["hold"].take();
    plane.observe(&stuck(&broken, 1..=20)).await;
    plane.settle().await;
    let escalation = json!({ "id": plane.sql("SELECT id FROM escalations").await[0] });
    let replay = plane.call("get_escalation", escalation.clone()).await;
    assert!(replay["replay"].to_string().contains("no account 4471"));
    assert!(is_stored(&plane, "marmalade").await);

    plane.configure(&format!("{POLICY}\nretention: {{ events: 1s }}"));
    plane.sql_becomes("SELECT count(*) FROM events", &["0"]).await;
    eventually("it is gone", async || (!is_stored(&plane, "marmalade").await).then_some(())).await;
    plane.crash_and_restart().await;

    assert_eq!(plane.call("get_escalation", escalation).await, replay);
    assert_eq!(
        plane.call("get_hold", json!({ "id": open })).await["call"]["args"]["what"],
        "toast"
    );
    assert_eq!(plane.may_act(&broken).await, "paused");
    assert_eq!(plane.call("check", refund(&quiet, "marmalade")).await["code"], "rejected");
    plane.emit(&[paid]).await;
    plane.settle().await;
    assert_eq!(plane.sql("SELECT calls, cost_micros FROM spend").await, ["1 7"]);
    assert!(verify(&plane).await.contains("is sound"));
}

async fn an_end_user_is_erased_everywhere(backend: Backend) {
    let plane = Plane::start(backend, POLICY).await;
    let named = |id, end_user: &str| with(&run("billing", id), json!({ "end_user": end_user }));
    let below = |id, parent: &str| with(&run("helper", id), json!({ "parent": parent }));
    let (own, child, grandchild) =
        (named("r1", "ann"), below("r1.1", "r1"), below("r1.1.1", "r1.1"));
    let anothers_child = with(&below("r1.2", "r1"), json!({ "end_user": "bob" }));
    let (shared_by_bob, shared_by_ann) = (named("r2", "bob"), named("r2", "ann"));
    let senders = [&own, &child, &grandchild, &anothers_child, &shared_by_bob, &shared_by_ann];
    let words = ["marmalade", "marmalade", "marmalade", "toast", "toast", "marmalade"];
    // Of many sizes and interleaved, so that SQLite's pages split, spill and merge.
    let chatter =
        (0..1500).map(|id| said(senders[id % 6], id, &words[id % 6].repeat(1 + id * id % 701)));
    plane.emit(&[with(&started(&own), json!({ "goal": "marmalade" }))]).await;
    for batch in chatter.collect::<Vec<_>>().chunks(300) {
        plane.emit(batch).await;
    }
    for who in [&own, &child] {
        let claims = json!([{ "subject": "breakfast", "relation": "is", "object": "marmalade" }]);
        let told =
            json!({ "kind": "observation", "origin": { "source": "mail" }, "claims": claims });
        plane.call("learn", with(who, told)).await;
    }
    let refund = with(&child, json!({ "tool": "refund", "args": { "what": "marmalade" } }));
    let hold = plane.call("check", refund).await["hold"].take();
    let wipe = json!({ "tool": "bash", "args": { "command": "rm -rf /srv/marmalade" } });
    let verdict = plane.call("check", with(&own, wipe)).await;
    assert!(text(&verdict["reason"]).contains("marmalade"), "{verdict}");
    plane.observe(&stuck(&grandchild, 1..=20)).await;
    report(&plane, &run("billing", "r1"), "It keeps saying marmalade.").await;
    plane.emit(&[said(&own, 9999, "marmalade")]).await;

    let erase = ["erase", "--end-user", "ann", "--reason", "she asked", "--json"];
    let erased: Value = serde_json::from_str(&plane.cli(&erase).await).unwrap();
    assert_eq!(erased["runs"], 4);
    assert!(!is_stored(&plane, "marmalade").await);
    assert_eq!(plane.sql("SELECT count(*) FROM events WHERE result LIKE '%toast%'").await, ["500"]);
    let act = format!(
        "SELECT verdict, rule, reason FROM decisions WHERE id = '{}'",
        text(&erased["decision"])
    );
    assert_eq!(plane.sql(&act).await, ["administer erase ann she asked"]);
    assert_eq!(plane.call("get_hold", json!({ "id": hold })).await["state"], "expired");
    assert_eq!(plane.may_act(&grandchild).await, "paused");
    assert!(verify(&plane).await.contains("is sound"));
    let proof = plane.call_as(ADMIN_TOKEN, "get_proof", json!({ "id": verdict["decision"] })).await;
    assert!(text(&proof.1["reason"]).contains("has been erased"), "{proof:?}");

    // To pass off an edit as an erasure takes the key.
    let innocent = plane.call("check", with(&named("r3", "bob"), json!({ "tool": "note" }))).await;
    let pages: Vec<LedgerPage> = crate::ledger::pages(&plane).await;
    let entries = pages.iter().flat_map(|page| &page.entries);
    let mut decisions = entries.map(|entry| Decision::decode(&entry.body[..]).unwrap());
    let innocent = decisions.find(|it| it.id == innocent["decision"]).unwrap();
    let body = Decision { reason: "[removed]".into(), ..innocent.clone() }.encode_to_vec();
    let body = crate::ledger::literal(&plane, &body);
    let id = innocent.id;
    plane
        .sql(&format!(
            "UPDATE decision_records SET reason = '[removed]', body = {body} WHERE id = '{id}'"
        ))
        .await;
    assert!(verify(&plane).await.contains("edited"));
}

async fn expired_decisions_verify_and_deleted_ones_do_not(backend: Backend) {
    let mut plane = Plane::start(backend, "").await;
    let who = run("billing", "r1");
    plane.restrict("kill", json!({ "agent": "billing" })).await;
    plane.may_act(&who).await;
    plane.settle().await;
    let heads = plane.folder.path().join("heads.json");
    std::fs::write(&heads, plane.cli(&["ledger", "heads"]).await).unwrap();

    plane.configure("retention: { decisions: 1s }");
    plane.sql_becomes("SELECT count(*) FROM decisions WHERE rule <> 'retention'", &["0"]).await;
    plane.configure("");
    plane.crash_and_restart().await;
    for _ in 0..2 {
        assert_eq!(plane.may_act(&who).await, "killed");
        plane.settle().await;
    }
    let checked = plane.cli(&["ledger", "verify", "--heads", heads.to_str().unwrap()]).await;
    assert!(checked.contains("is sound"));

    // Exactly what retention would do to one more entry, but with no decision to show for it.
    plane
        .sql(
            "DELETE FROM decision_records WHERE chain <> 'control' AND entry = 2;
              UPDATE ledger_heads SET expired = 2 WHERE chain <> 'control'",
        )
        .await;
    assert!(verify(&plane).await.contains("entry 2: missing"));
}
