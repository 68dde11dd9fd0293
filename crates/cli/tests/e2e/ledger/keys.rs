//! Where the keys are, and what happens when they change.

use std::os::unix::fs::PermissionsExt;

use super::*;

on_both_backends! { the_key_is_private_and_rotates_while_the_plane_runs }

async fn published(url: &str) -> Value {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let response = http.get(format!("{url}/.well-known/jwks.json")).send().await.unwrap();
    response.json().await.unwrap()
}

async fn the_key_is_private_and_rotates_while_the_plane_runs(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let file = plane.folder.path().join("data/ledger.key");
    let mode = || file.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(), 0o600);
    give_orders(&plane, 1..=2).await;
    let before = published(plane.url()).await;
    let [old] = &before["keys"].as_array().unwrap()[..] else { panic!("one folder, one key") };
    assert_eq!(
        [&old["kty"], &old["crv"], &old["d"]],
        [&json!("OKP"), &json!("Ed25519"), &Value::Null]
    );

    assert_ends(offline(&plane, "ledger keys rotate --data data").await, 0, "now signs with");
    assert_eq!(mode(), 0o600);
    for gateway in &plane.processes {
        eventually("the gateway signs with the new key", async || {
            let keys = published(&gateway.url).await["keys"].take();
            (keys[0] != *old && keys[1] == *old).then_some(())
        })
        .await;
    }
    give_orders(&plane, 3..=4).await;

    let report: Value =
        serde_json::from_str(&plane.cli(&["ledger", "verify", "--json"]).await).unwrap();
    assert_eq!(report["keys"].as_array().unwrap().len(), 2, "{report}");
    assert_eq!((&report["decisions"], &report["database_only_keys"]), (&json!(4), &json!([])));
    write(&plane, "old.json", &before.to_string());
    assert_ends(online(&plane, "ledger verify --keys old.json").await, 1, "entry 3: signed with");
}

#[tokio::test]
#[ignore = "needs services"]
async fn replicas_with_nowhere_to_keep_a_key_trust_only_keys_that_are_vouched_for() {
    let mut plane = Plane::prepare(Backend::Cluster, "").await;
    write(&plane, "data", "a file, where the data folder would be");
    plane = plane.with_usual_processes().await;
    give_orders(&plane, 1..=4).await;
    plane.crash_and_restart().await;
    give_orders(&plane, 5..=6).await;

    assert_ends(online(&plane, "ledger verify").await, 0, "sound: 6 decisions");

    // As if they had been added by someone who can write to the database, but has no admin token.
    plane.sql("UPDATE replica_keys SET voucher = 'forged'").await;
    let verified = online(&plane, "ledger verify").await;
    assert_ends(verified.clone(), 1, "which is not among");
    assert_ends(verified, 1, "Warning: only the database says");
    let trusting = online(&plane, "ledger verify --trust-database-keys").await;
    assert_ends(trusting, 0, "sound: 6 decisions");
    let log = plane.processes[0].log();
    assert!(log.contains("no ledger key was given") && log.contains("will end with"), "{log}");
}

#[tokio::test]
async fn a_key_that_cannot_be_read_stops_the_start_and_is_not_shown() {
    let plane = Plane::prepare(Backend::Embedded, "").await;
    write(&plane, "bad.key", "private:hunter2");
    for (file, says) in [("bad.key", "key 1 is not"), ("absent.key", "absent.key cannot be used")] {
        let serve = format!("serve --listen 127.0.0.1:0 --data data --ledger-key-file {file}");
        let ended = offline(&plane, &serve).await;
        assert!(!ended.1.contains("hunter2"));
        assert_ends(ended, 1, says);
    }
    assert_ends(offline(&plane, "ledger keys create bad.key").await, 1, "exists");
}
