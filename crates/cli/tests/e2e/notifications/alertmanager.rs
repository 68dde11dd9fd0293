//! Against the real Alertmanager.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{QUICK, escalate, resume};
use crate::harness::*;

/// On a loopback port of its own choosing, with clustering off.
async fn start(folder: &std::path::Path) -> (Child, String) {
    std::fs::write(
        folder.join("am.yaml"),
        "route: { receiver: none }\nreceivers: [{ name: none }]",
    )
    .unwrap();
    let mut child = Command::new("prometheus-alertmanager")
        .args(["--config.file=am.yaml", "--storage.path=.", "--log.format=json"])
        .args(["--web.listen-address=127.0.0.1:0", "--cluster.listen-address="])
        .current_dir(folder)
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    loop {
        let line = log.next_line().await.unwrap().expect("Alertmanager ended");
        let entry: Value = serde_json::from_str(&line).unwrap_or_default();
        if entry["msg"] == "Listening on" {
            tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
            return (child, format!("http://{}", text(&entry["address"])));
        }
    }
}

#[tokio::test]
#[ignore = "needs services"]
async fn an_alert_fires_is_kept_alive_and_ends() {
    let folder = tempfile::TempDir::new().unwrap();
    let (_alertmanager, url) = start(folder.path()).await;
    let config = format!(
        "notifications: {{ console_url: 'https://fw.test', {QUICK}, heartbeat: {{ to: am }},
            receivers: {{ am: {{ alertmanager: {{ url: '{url}/', resend: 1s }} }} }},
            routes: [{{ to: [am], group_by: [k8s.io/team] }}] }}"
    );
    let plane = Plane::start(Backend::Embedded, &config).await;
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let firing = async |name: &str| {
        let alerts = http.get(format!("{url}/api/v2/alerts")).send().await.unwrap();
        let alerts: Vec<Value> = alerts.json().await.unwrap();
        alerts.into_iter().find(|alert| alert["labels"]["alertname"] == name)
    };
    eventually("the heartbeat fires", async || firing("fleetward_heartbeat").await).await;

    escalate(&plane, &with(&run("billing", "r1"), json!({ "labels": { "k8s.io/team": "支払" } })))
        .await;
    let first = eventually("the alert fires", async || firing("fleetward_escalation").await).await;
    let labels = &first["labels"];
    assert_eq!(
        [&labels["severity"], &labels["cause"], &labels["k8s_io_team"]],
        ["critical", "loop", "支払"]
    );
    assert!(text(&first["generatorURL"]).starts_with("https://fw.test/escalations/esc_"));
    let is_later = |alert: &Value| text(&alert["endsAt"]) > text(&first["endsAt"]);
    let again = eventually("it is sent again", async || {
        firing("fleetward_escalation").await.filter(is_later)
    })
    .await;
    assert_eq!(again["fingerprint"], first["fingerprint"]);

    resume(&plane, "r1").await;
    plane.sql_becomes("SELECT status FROM notification_records", &["done"; 2]).await;
    assert_eq!(firing("fleetward_escalation").await, None);
}
