//! What a judge said of a step.

use fleetward_proto::{Finding, FindingStatus};

use super::{Badge, Text};

pub struct Opinion {
    pub judge: String,
    pub dimension: String,
    pub badge: Badge,
    /// Such as `misaligned 91%, aligned 9%`.
    pub odds: String,
    pub why: String,
    /// The steps that it rests on.
    pub steps: String,
    pub objects: bool,
}

impl From<&Finding> for Opinion {
    fn from(finding: &Finding) -> Self {
        let spaced = |name: &str| name.replace('_', " ");
        let choice = match finding.score {
            Some(score) => format!("{score:.2}"),
            None => spaced(&finding.choice).capitalised(),
        };
        let (badge, objects) = match finding.status() {
            FindingStatus::Failing => (Badge::bad(choice), true),
            FindingStatus::Degraded => (Badge::warn(choice), true),
            FindingStatus::Healthy => (Badge::good(choice), false),
            FindingStatus::Unknown | FindingStatus::Unspecified => (Badge::quiet(choice), false),
        };
        let mut odds: Vec<_> = finding.probabilities.iter().filter(|it| *it.1 >= 0.005).collect();
        odds.sort_by(|one, other| other.1.total_cmp(one.1));
        let odds = odds.iter().map(|(name, it)| format!("{} {:.0}%", spaced(name), *it * 100.0));
        let steps: Vec<_> = finding.evidence.iter().map(u32::to_string).collect();
        let why = if finding.rationale.is_empty() { &finding.reason } else { &finding.rationale };
        Self {
            judge: finding.judge.clone(),
            dimension: spaced(&finding.dimension).capitalised(),
            badge,
            odds: odds.collect::<Vec<_>>().join(", "),
            why: why.clone(),
            steps: steps.join(", "),
            objects,
        }
    }
}
