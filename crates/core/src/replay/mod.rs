//! Recorded runs, put through the same admission, detectors and gate as live ones.
//!
//! [`read`] turns a file's bytes into [`Recording`]s, [`run`] turns each into a [`Report`], and a
//! [`Summary`] adds the reports up. [`checks()`] says what the policy makes of the same calls.

mod checks;
mod documents;
mod formats;
mod read;
mod recording;
mod report;
mod summary;

use std::collections::BTreeMap;

use fleetward_proto::{Finding, Timestamp};

pub use self::checks::{Checks, StepVerdict, checks};
pub use self::read::{ReadError, are_of_one_tree, read};
pub use self::recording::{NOMINAL_PACE, Outcome, Recording, Spend};
pub use self::report::{Report, StepRuling};
pub use self::summary::{Summary, Totals};
use crate::Config;
use crate::detect::Windows;
use crate::gate::{Case, Circumstances};

/// Replays one run tree by itself, so no incident excuses it and no cap spares it.
pub fn run(recording: &Recording, config: &Config) -> Report {
    run_with(Windows::default(), recording, config)
}

/// [`run`] with windows of your own, such as ones that have more detectors.
pub fn run_with(mut windows: Windows, recording: &Recording, config: &Config) -> Report {
    let mut cases = BTreeMap::<_, Case>::new();
    let mut decisions = Vec::new();
    let mut refused = Vec::new();
    for admitted in recording.admitted(config) {
        let (findings, judged) = match admitted {
            Ok(admitted) => (windows.observe(&admitted, config), admitted.judged),
            Err(refusal) => {
                refused.push(refusal.reason);
                continue;
            }
        };
        // As in a plane, judges come after the detectors, and their findings one by one.
        let judged = judged.into_iter().flat_map(|finding| by_run(vec![finding]));
        for (run, findings) in by_run(findings).into_iter().chain(judged) {
            let now: Timestamp = findings[0].at.unwrap_or_default();
            let case = cases.entry(run).or_default();
            let ruling = case.rule(&findings, config, |_| Circumstances::default(), now);
            decisions.extend(ruling.map(|ruling| ruling.decision));
        }
    }
    refused.dedup();
    Report { refused, ..Report::new(recording, &decisions) }
}

fn by_run(findings: Vec<Finding>) -> BTreeMap<(String, String), Vec<Finding>> {
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        let subject = finding.subject.clone().unwrap_or_default();
        runs.entry((subject.agent, subject.run)).or_default().push(finding);
    }
    runs
}
