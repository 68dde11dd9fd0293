//! An agent across all its runs: what it spends, how good it is, and whether a release made it worse.

use fleetward_proto::{Admitted, EventKind, Identity, Incident, Measure, Scope, Timestamp};
use serde::{Deserialize, Serialize};

use super::AgentLimits;
use crate::detect::{Baseline, Direction, Trend};

const FEWEST_CALLS: u64 = 50;
const FEWEST_RUNS: u64 = 3;
/// A version is worse when it fails twice as often, by at least this share of its calls...
const LEAST_RISE: f64 = 0.1;
/// ...and by this many standard errors.
const LEAST_Z: f64 = 4.0;
const LEAST_QUALITY_DROP: f64 = 0.15;

/// Counts that only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Results of tools and models. Outages are left out: they are not the agent's doing.
    pub calls: u64,
    pub failures: u64,
    pub tokens: u64,
    pub cost_micros: u64,
    pub scores: u64,
    pub score_sum: f64,
}

impl Totals {
    pub fn of(admitted: &Admitted) -> Self {
        let Some(event) = admitted.event.as_ref().filter(|event| !event.is_call()) else {
            return Self::default();
        };
        let is_outcome = matches!(
            event.kind(),
            EventKind::ToolResult | EventKind::ModelResponse | EventKind::Error
        );
        let counts =
            is_outcome && !admitted.digest.as_ref().is_some_and(|digest| digest.unavailable);
        Self {
            calls: counts.into(),
            failures: (counts && event.failed()).into(),
            tokens: event.tokens(),
            cost_micros: event.cost_micros.unwrap_or(0),
            scores: event.quality.is_some().into(),
            score_sum: event.quality.unwrap_or(0.0),
        }
    }

    pub fn plus(self, more: Self) -> Self {
        self.combine(more, u64::saturating_add, self.score_sum + more.score_sum)
    }

    fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub, self.score_sum - earlier.score_sum)
    }

    fn combine(self, other: Self, by: fn(u64, u64) -> u64, score_sum: f64) -> Self {
        Self {
            calls: by(self.calls, other.calls),
            failures: by(self.failures, other.failures),
            tokens: by(self.tokens, other.tokens),
            cost_micros: by(self.cost_micros, other.cost_micros),
            scores: by(self.scores, other.scores),
            score_sum,
        }
    }

    fn failure_share(self) -> f64 {
        self.failures as f64 / self.calls.max(1) as f64
    }
}

#[derive(Clone, Debug, Default)]
pub struct VersionTotals {
    /// As in its latest run.
    pub identity: Identity,
    pub first_seen_at: Timestamp,
    pub last_seen_at: Timestamp,
    pub runs: u64,
    pub totals: Totals,
}

/// Proposes a rollback when an agent's newest version fails clearly more than the one before.
pub fn regression(versions: &[VersionTotals], active_since: Timestamp) -> Option<Incident> {
    let mut judged: Vec<_> = versions
        .iter()
        .filter(|version| {
            version.totals.calls >= FEWEST_CALLS && !version.identity.version.is_empty()
        })
        .collect();
    judged.sort_by_key(|version| version.first_seen_at);
    let [.., old, new] = judged[..] else { return None };
    let (before, after) = (old.totals.failure_share(), new.totals.failure_share());
    let pooled = old.totals.plus(new.totals).failure_share();
    let standard_error =
        (pooled * (1.0 - pooled) * (1.0 / old.totals.calls as f64 + 1.0 / new.totals.calls as f64))
            .sqrt();
    let is_worse = after - before >= before.max(LEAST_RISE).max(LEAST_Z * standard_error);
    let Identity { agent, version, .. } = &new.identity;
    (is_worse && new.runs >= FEWEST_RUNS && new.last_seen_at >= active_since).then(|| Incident {
        cause: format!("version:{agent}@{version}"),
        reason: format!(
            "Version {version} of {agent} fails {:.0}% of its calls, and version {} failed {:.0}%.",
            after * 100.0,
            old.identity.version,
            before * 100.0
        ),
        proposal: Measure::Rollback.into(),
        runs: new.runs,
        scope: Some(Scope {
            labels: [("version".into(), version.clone())].into(),
            ..Scope::agent(agent)
        }),
        ..Incident::default()
    })
}

/// What is remembered of one agent from one review to the next.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AgentWatch {
    seen: Option<Totals>,
    tokens: Baseline,
    cost: Baseline,
    quality: Trend,
}

impl AgentWatch {
    /// `windows` is how many windows have passed since the last review: more than one after a gap.
    pub fn review(
        &mut self,
        agent: &str,
        totals: Totals,
        windows: f64,
        limits: &AgentLimits,
    ) -> Vec<Incident> {
        let used = totals.since(self.seen.replace(totals).unwrap_or_default());
        if used.scores > 0 {
            self.quality.add(used.score_sum / used.scores as f64);
        }
        let incident = |kind: &str, reason| Incident {
            cause: format!("{kind}:{agent}"),
            reason,
            scope: Some(Scope::agent(agent)),
            ..Incident::default()
        };
        let spend = self
            .overspending(used, windows.max(1.0), limits)
            .map(|how| incident("spend", format!("In one window {agent} used {how}.")));
        let quality = (self.quality.direction(LEAST_QUALITY_DROP) == Direction::Degrading).then(|| {
            let [earlier, recent] = [self.quality.earlier(), self.quality.recent()].map(Option::unwrap_or_default);
            incident("quality", format!("The quality of {agent}'s answers has fallen from {earlier:.2} to {recent:.2}."))
        });
        spend.into_iter().chain(quality).collect()
    }

    fn overspending(&mut self, used: Totals, windows: f64, limits: &AgentLimits) -> Option<String> {
        let [tokens, micros, calls] =
            [used.tokens, used.cost_micros, used.calls].map(|count| count as f64 / windows);
        let spikes = [(&mut self.tokens, tokens, "tokens"), (&mut self.cost, micros, "dollars")]
            .map(|(baseline, amount, unit)| {
                // An idle window says nothing about how much a busy one takes.
                let spike = (amount > 0.0)
                    .then(|| baseline.observe(amount, limits.spike_ratio.get().into()))??;
                Some(format!("{:.0} times its usual {unit}", spike.ratio))
            });
        let over = [
            (tokens, limits.max_tokens, "tokens"),
            (micros / 1e6, limits.max_dollars, "dollars"),
            (calls, limits.max_calls, "calls"),
        ]
        .map(|(amount, limit, unit)| {
            limit
                .filter(|limit| amount > *limit as f64)
                .map(|limit| format!("{amount:.0} {unit}, over its limit of {limit}"))
        });
        over.into_iter().chain(spikes).flatten().next()
    }
}
