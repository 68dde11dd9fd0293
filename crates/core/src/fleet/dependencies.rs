//! Outages of the models, providers and tools that runs share.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetward_proto::{Incident, Timestamp};

use super::FleetSettings;

/// A dependency with no failure for this long is taken to be well, even if nobody has called it.
pub const FAILURES_KEPT: Duration = Duration::from_mins(30);
/// In busy traffic a few failures in a row are chance, but only for an instant.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(2);
const FEWEST_FAILURES: u64 = 5;

/// How one dependency is doing. Only failures that read as an outage are counted.
#[derive(Clone, Debug, Default)]
pub struct Dependency {
    /// Such as `model:gpt-5`.
    pub name: String,
    pub provider: String,
    pub last_success: Option<Timestamp>,
    /// The runs that it has failed since then, and how often it has failed them in all.
    pub streak_runs: u64,
    pub streak_failures: u64,
    pub window_runs: u64,
    pub window_calls: u64,
    pub window_failures: u64,
}

impl Dependency {
    fn cause(&self) -> String {
        if self.provider.is_empty() {
            self.name.clone()
        } else {
            format!("provider:{}", self.provider)
        }
    }

    fn is_in_a_streak(&self, now: Timestamp) -> bool {
        self.streak_runs > 0
            && self.last_success.is_none_or(|success| now.since(success) >= SHORTEST_OUTAGE)
    }

    fn fails_a_share(&self, share: f64) -> bool {
        self.window_failures > 0 && self.window_failures as f64 >= share * self.window_calls as f64
    }
}

/// One incident for each provider, or other dependency, that is failing several runs.
pub fn outages(
    dependencies: &[Dependency],
    open: &[Incident],
    settings: &FleetSettings,
    now: Timestamp,
) -> Vec<Incident> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    dependencies
        .iter()
        .for_each(|dependency| by_cause.entry(dependency.cause()).or_default().push(dependency));
    let outage = |(cause, all): (String, Vec<&Dependency>)| {
        // It takes less to keep an incident open than to open it, so that it does not flap.
        let is_open = open.iter().any(|incident| incident.cause == cause);
        let (mut names, mut runs, mut failures) = (Vec::new(), 0, 0);
        for dependency in all {
            let by_streak = dependency
                .is_in_a_streak(now)
                .then_some((dependency.streak_runs, dependency.streak_failures));
            let by_share = dependency.fails_a_share(if is_open { 0.25 } else { 0.5 });
            if let Some(hit) = by_streak
                .max(by_share.then_some((dependency.window_runs, dependency.window_failures)))
            {
                names.push(dependency.name.clone());
                runs += hit.0;
                failures += hit.1;
            }
        }
        names.sort();
        let is_shared = runs >= settings.incident_runs && failures >= FEWEST_FAILURES;
        (is_shared || (is_open && !names.is_empty())).then(|| Incident {
            reason: format!(
                "Calls to {} are failing in {runs} runs, which are not blamed for it.",
                names.join(", ")
            ),
            cause,
            runs,
            dependencies: names,
            ..Incident::default()
        })
    };
    by_cause.into_iter().filter_map(outage).collect()
}
