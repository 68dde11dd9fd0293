use std::time::Duration;

use fleetward_proto::{Identity, Measure};

use super::*;

fn at(seconds: u64) -> Timestamp {
    Timestamp::default() + Duration::from_secs(seconds)
}

fn down(name: &str, runs: u64, failures: u64) -> Dependency {
    Dependency {
        name: name.into(),
        last_success: Some(at(0)),
        streak_runs: runs,
        streak_failures: failures,
        ..Dependency::default()
    }
}

fn flaky(failures: u64) -> Dependency {
    Dependency {
        window_runs: 20,
        window_calls: 100,
        window_failures: failures,
        last_success: Some(at(60)),
        ..down("tool:search", 0, 0)
    }
}

fn causes(dependencies: &[Dependency], open: &[Incident]) -> Vec<String> {
    outages(dependencies, open, &FleetSettings::default(), at(60))
        .into_iter()
        .map(|incident| incident.cause)
        .collect()
}

#[test]
fn an_outage_takes_several_runs() {
    assert_eq!(causes(&[down("model:m", 5, 30)], &[]), ["model:m"]);
    assert!(causes(&[down("model:m", 1, 300)], &[]).is_empty());
    assert!(causes(&[down("model:m", 3, 3)], &[]).is_empty());
}

#[test]
fn a_few_failures_in_a_row_in_busy_traffic_are_no_outage() {
    let busy = Dependency { streak_runs: 4, streak_failures: 40, ..flaky(10) };
    assert!(causes(&[busy], &[]).is_empty());
}

#[test]
fn the_models_of_one_provider_make_one_incident() {
    let models = ["model:small", "model:big"]
        .map(|name| Dependency { provider: "acme".into(), ..down(name, 2, 4) });
    let found = outages(&models, &[], &FleetSettings::default(), at(60));
    assert_eq!(found.len(), 1);
    assert_eq!((found[0].cause.as_str(), found[0].runs), ("provider:acme", 4));
    assert_eq!(found[0].dependencies, ["model:big", "model:small"]);
}

#[test]
fn a_partial_outage_opens_once_grows_and_closes_without_flapping() {
    let mut open = Vec::new();
    let mut changes = |dependency: Dependency| {
        let changes = reconcile(
            &open,
            outages(&[dependency], &open, &FleetSettings::default(), at(60)),
            at(60),
        );
        if !changes.is_empty() {
            open =
                changes.iter().filter(|incident| incident.closed_at.is_none()).cloned().collect();
        }
        changes
            .iter()
            .map(|incident| (incident.runs, incident.closed_at.is_some()))
            .collect::<Vec<_>>()
    };
    assert_eq!(changes(flaky(40)), []);
    assert_eq!(changes(flaky(60)), [(20, false)]);
    assert_eq!(changes(flaky(40)), []);
    assert_eq!(changes(Dependency { window_runs: 30, ..flaky(60) }), [(30, false)]);
    assert_eq!(changes(flaky(10)), [(30, true)]);
}

fn version(name: &str, first_seen: u64, calls: u64, failures: u64) -> VersionTotals {
    VersionTotals {
        identity: Identity { agent: "billing".into(), version: name.into(), ..Identity::default() },
        first_seen_at: at(first_seen),
        last_seen_at: at(100),
        runs: 10,
        totals: Totals { calls, failures, ..Totals::default() },
    }
}

#[test]
fn only_a_clearly_worse_version_proposes_a_rollback() {
    let judge = |new: VersionTotals| regression(&[new, version("1.9", 0, 1000, 50)], at(90));
    let incident = judge(version("1.10", 50, 200, 80)).unwrap();
    assert_eq!(
        (incident.cause.as_str(), incident.proposal()),
        ("version:billing@1.10", Measure::Rollback)
    );
    assert_eq!(
        incident.reason,
        "Version 1.10 of billing fails 40% of its calls, and version 1.9 failed 5%."
    );

    assert_eq!(judge(version("1.10", 50, 200, 20)), None, "a little worse");
    assert_eq!(judge(version("1.10", 50, 20, 20)), None, "too few calls");
    assert_eq!(
        judge(VersionTotals { runs: 1, ..version("1.10", 50, 200, 80) }),
        None,
        "one bad run"
    );
    assert_eq!(
        judge(VersionTotals { last_seen_at: at(60), ..version("1.10", 50, 200, 80) }),
        None,
        "already rolled back"
    );
}

/// The causes found after each window, given what the agent used in it.
fn reviews(limits: &AgentLimits, windows: impl IntoIterator<Item = Totals>) -> Vec<String> {
    let (mut watch, mut totals) = (AgentWatch::default(), Totals::default());
    let review = |used| {
        totals = totals.plus(used);
        watch.review("a", totals, 1.0, limits).into_iter().map(|incident| incident.cause).collect()
    };
    windows.into_iter().map(review).collect()
}

#[test]
fn an_agents_spend_is_judged_by_its_own_baseline_and_limits() {
    let tokens = |tokens| Totals { tokens, ..Totals::default() };
    let steady =
        (0..60).map(|window| tokens(if window % 3 == 0 { 0 } else { 9_000 + window * 50 }));
    let found = reviews(
        &AgentLimits::default(),
        steady.chain([tokens(900_000), tokens(900_000), tokens(10_000)]),
    );
    assert!(found[..60].iter().all(String::is_empty));
    assert_eq!(found[60..], ["spend:a", "spend:a", ""]);

    let limits = AgentLimits { max_tokens: Some(5_000), ..AgentLimits::default() };
    assert_eq!(reviews(&limits, [tokens(5_000), tokens(5_001)]), ["", "spend:a"]);
}

#[test]
fn an_agents_slow_slide_in_quality_is_seen_and_unscored_windows_are_not_counted() {
    let scored = |score: f64| Totals { scores: 10, score_sum: score * 10.0, ..Totals::default() };
    let slide = (0..200).map(|window| scored(0.95 - f64::from(window) * 0.003));
    assert_eq!(reviews(&AgentLimits::default(), slide).pop().unwrap(), "quality:a");
    let gaps = (0..200).map(|window| if window > 100 { Totals::default() } else { scored(0.9) });
    assert!(reviews(&AgentLimits::default(), gaps).iter().all(String::is_empty));
}

#[test]
fn the_cap_grows_with_the_fleet_and_autonomy_goes_with_false_alarms() {
    let FleetSettings { pause_cap, autonomy, .. } = FleetSettings::default();
    assert_eq!([10, 10_000].map(|runs| pause_cap.allowance(runs)), [200, 2_000]);
    assert_eq!(
        [(0, 4), (5, 5), (6, 5)].map(|(real, wrong)| autonomy.is_withdrawn(real, wrong)),
        [false, true, false]
    );
}
