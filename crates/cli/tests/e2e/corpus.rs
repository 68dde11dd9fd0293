//! Recorded runs stop at the same steps in `replay` and on a running plane.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::harness::*;

/// Returns where each run stopped.
pub async fn same_stops_offline_and_sent(plane: &Plane, files: &[PathBuf]) -> Vec<Option<u64>> {
    let stops = async |flags: &[&str]| -> BTreeMap<_, _> {
        let args = ["replay", "--json"]
            .into_iter()
            .chain(flags.iter().copied())
            .chain(files.iter().map(|file| file.to_str().unwrap()));
        let lines = plane.cli(&args.collect::<Vec<_>>()).await;
        let reports = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        reports
            .map(|report| {
                (
                    text(&report["run"]),
                    [&report["steered_at"], &report["stopped_at"]].map(Value::as_u64),
                )
            })
            .collect()
    };
    let (offline, sent) = (stops(&[]).await, stops(&["--send"]).await);
    let differing: Vec<_> = offline
        .iter()
        .filter(|(run, stop)| sent.get(*run) != Some(stop))
        .map(|(run, stop)| (run, stop, sent.get(run)))
        .collect();
    assert_eq!((differing, sent.len()), (Vec::new(), offline.len()));

    let stopped =
        offline.iter().filter(|(_, [_, stop])| stop.is_some()).map(|(run, _)| run.clone());
    let mut paused = plane.sql("SELECT run FROM decisions WHERE measure = 'pause'").await;
    paused.sort();
    assert_eq!(paused, stopped.collect::<Vec<_>>());
    offline.into_values().map(|[_, stop]| stop).collect()
}

#[tokio::test]
#[ignore = "needs services and FLEETWARD_TEST_CORPUS"]
async fn real_runs_stop_at_the_same_steps_on_the_cluster() {
    let folder = PathBuf::from(
        std::env::var("FLEETWARD_TEST_CORPUS").expect("FLEETWARD_TEST_CORPUS names the folder"),
    );
    let files: Vec<_> =
        std::fs::read_dir(folder.join("dev")).unwrap().map(|entry| entry.unwrap().path()).collect();
    let plane = Plane::start(Backend::Cluster, "").await;

    let stops = same_stops_offline_and_sent(&plane, &files).await;
    plane.settle().await;
    assert_eq!(plane.sql("SELECT count(*) FROM runs").await, [stops.len().to_string()]);
    assert_eq!(
        plane.sql("SELECT count(*) FROM escalations").await,
        [stops.iter().flatten().count().to_string()]
    );
}
