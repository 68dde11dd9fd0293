//! Metrics and logs say what is so, and what is shipped in `deploy/` fits them.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::Backend::{Cluster, Embedded};
use crate::harness::*;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy");
const RULES: &str = include_str!("../../../../deploy/prometheus/rules.yaml");
const DASHBOARD: &str = include_str!("../../../../deploy/grafana/fleetward.json");
const MANUAL: &str = include_str!("../../../../docs/observability.md");

/// Every word of `text` that is named like one of our metrics.
fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("fleetward_")).collect()
}

async fn becomes(process: &Process, series: &str, value: f64) {
    eventually(series, async || (process.metric(series).await == Some(value)).then_some(())).await;
}

/// Once the replica has had its first look at the stores.
async fn all_metrics(plane: &Plane) -> String {
    becomes(&plane.processes[0], "fleetward_restrictions{measure=\"pause\"}", 0.0).await;
    plane.processes[0].metrics().await
}

#[tokio::test]
async fn every_metric_that_is_named_is_served_and_every_one_served_is_in_the_manual() {
    let served = all_metrics(&Plane::start(Embedded, "").await).await;
    let samples: Vec<_> = served.lines().filter(|line| !line.starts_with('#')).collect();
    let samples = samples.join("\n");
    for named in [RULES, DASHBOARD].map(metric_names) {
        assert!(named.len() > 10);
        assert_eq!(&named - &metric_names(&samples), BTreeSet::new());
    }
    let described =
        served.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    assert_eq!(described.collect::<BTreeSet<_>>(), metric_names(MANUAL));
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn promtool_accepts_the_metrics_the_rules_and_the_dashboards_queries() {
    let plane = Plane::start(Embedded, "").await;
    let promtool = |args: &[&str], input: &str| {
        let file = plane.folder.path().join("input");
        std::fs::write(&file, input).unwrap();
        let mut command = Command::new("promtool");
        command.args(args).current_dir(DEPLOY).stdin(std::fs::File::open(file).unwrap());
        let ran = command.output().expect("this test needs promtool: run `cargo xtask test`");
        let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        assert!(ran.status.success(), "{args:?}: {said}");
    };
    promtool(&["check", "metrics"], &all_metrics(&plane).await);
    promtool(&["check", "rules", "prometheus/rules.yaml"], "");
    promtool(&["test", "rules", "prometheus/rules.test.yaml"], "");

    let dashboard: Value =
        serde_json::from_str(&DASHBOARD.replace("$__rate_interval", "1m")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let queries = panels.filter_map(|panel| panel["targets"].as_array()).flatten();
    let rules: Vec<_> = (0..)
        .zip(queries)
        .map(|(n, query)| json!({ "record": format!("query{n}"), "expr": query["expr"] }))
        .collect();
    assert!(rules.len() > 10);
    let as_rules = json!({ "groups": [{ "name": "dashboard", "rules": rules }] });
    promtool(&["check", "rules", "/dev/stdin"], &as_rules.to_string());
}

#[tokio::test]
#[ignore = "needs services"]
async fn lag_shows_with_no_worker_alive_and_a_kill_is_timed_once_on_each_replica() {
    let mut plane = Plane::prepare(Cluster, "").await;
    plane.spawn("gateway").await;
    let gap = with(&run("billing", "invoice-17"), json!({ "dropped_before": 7 }));
    plane.emit(&[runaway(&run("billing", "invoice-17")), vec![started(&gap)]].concat()).await;
    let lag = |stage| format!("fleetward_consumer_lag_records{{stage=\"{stage}\"}}");
    for (stage, records) in [("detector", 3.0), ("recorder", 3.0), ("gate", 0.0), ("ingest", 0.0)] {
        becomes(&plane.processes[0], &lag(stage), records).await;
    }
    becomes(&plane.processes[0], "fleetward_events_lost_total", 7.0).await;

    plane.spawn("detector,gate,recorder").await;
    plane.restrict("kill", json!({ "agent": "support" })).await;
    becomes(&plane.processes[1], "fleetward_ruling_seconds_count", 1.0).await;
    for process in &plane.processes {
        becomes(process, "fleetward_restrictions{measure=\"kill\"}", 1.0).await;
        becomes(process, &lag("detector"), 0.0).await;
        becomes(process, &lag("recorder"), 0.0).await;
        becomes(process, "fleetward_kill_propagation_seconds_count", 1.0).await;
        let served = process.metrics().await;
        assert!(!["billing", "invoice-17", "support"].iter().any(|name| served.contains(name)));
    }
}

#[tokio::test]
async fn json_logs_are_one_inert_object_a_line_and_a_refused_configuration_shows() {
    let mut plane = Plane::prepare(Embedded, "").await;
    plane.environment.push(("FLEETWARD_LOG_FORMAT", "JSON".into()));
    plane.spawn("").await;
    plane.configure("\"\\u202e\\e[2J\": 1");
    becomes(&plane.processes[0], "fleetward_config_refused", 1.0).await;

    let log = plane.processes[0].log();
    assert!(!log.contains(['\u{202e}', '\x1b']));
    let lines = log.lines().filter(|line| line.starts_with('{'));
    let records: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let refusal = records.iter().find(|record| record["level"] == "ERROR").unwrap();
    assert_eq!(refusal["message"], "the configuration in force stays as it is");
    assert!(refusal["timestamp"].is_string() && refusal["error"].is_string(), "{refusal}");
}
