//! Runaways: a tree that spends or spreads too fast, and a call far larger than its run's others.

use std::time::Duration;

use fleetward_proto::EventKind;
use serde::{Deserialize, Serialize};

use super::alarm::{Alarm, Evidence};
use super::detector::{SURE, WEAK};
use super::meter::{Meter, Tally};
use super::{Baseline, CostSettings, Detector, Seen, Suspicion};

pub(super) struct Spending;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Spent {
    meter: Meter<Tally>,
    charges: u32,
    evidence: Evidence,
    alarm: Alarm,
}

impl Detector for Spending {
    const NAME: &str = "cost";
    type State = Spent;

    fn observe(&self, spent: &mut Spent, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let limits = &seen.settings.detectors.cost;
        let charge = Tally::of(seen);
        if !limits.enabled || charge == Tally::default() {
            return;
        }
        let sum = spent.meter.add(charge, seen.at, limits.window.0);
        spent.charges = spent.charges.wrapping_add(1);
        spent.evidence.add(seen.step_number);
        let Some((used, limit)) = excess(sum, limits) else { return spent.alarm.clear() };
        if let Some(confidence) = spent.alarm.raise(seen, spent.charges) {
            let within = spoken(limits.window.0);
            let reason = format!("The run has used {used} within {within}; its limit is {limit}.");
            raise(Suspicion::new("cost", confidence, reason).because_of(spent.evidence.steps()));
        }
    }
}

/// What was used and its limit, in words, for the first limit that is passed.
fn excess(sum: Tally, limits: &CostSettings) -> Option<(String, String)> {
    if sum.dollars() > limits.dollars.0 {
        return Some((format!("${:.2}", sum.dollars()), format!("${:.2}", limits.dollars.0)));
    }
    let counts = [
        (sum.tokens, limits.tokens, "tokens"),
        (sum.model_calls, limits.model_calls, "model calls"),
        (sum.tool_calls, limits.tool_calls, "tool calls"),
    ];
    let (used, limit, unit) = counts.into_iter().find(|(used, limit, _)| *used > limit.get())?;
    Some((format!("{used} {unit}"), limit.to_string()))
}

/// Children that end cleanly are batch work. Those that pile up, or keep failing, are a runaway.
pub(super) struct FanOut;

impl Detector for FanOut {
    const NAME: &str = "fan_out";
    type State = Meter<u32>;

    fn observe(&self, started: &mut Meter<u32>, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let limits = &seen.settings.detectors.cost;
        if !limits.enabled || seen.event.ancestors().is_empty() {
            return;
        }
        if seen.event.kind() == EventKind::RunEnded && !seen.event.failed() {
            // One whose end is its first event was never counted.
            if let Some(at) = seen.started.filter(|_| !seen.first) {
                started.take_back(at);
            }
            return;
        }
        if !seen.first {
            return;
        }
        let started = started.add(1, seen.at, limits.fan_out_window.0);
        if started > limits.descendants {
            let reason = format!(
                "The run has started {started} descendants within {} that are still going or have failed; its limit is {}.",
                spoken(limits.fan_out_window.0),
                limits.descendants,
            );
            raise(Suspicion::new("cost", SURE, reason));
        }
    }
}

/// Reading one large file is a spike too, so a spike only warns.
pub(super) struct Spikes;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct CallSizes {
    baseline: Baseline,
    spikes_in_a_row: u32,
}

impl Detector for Spikes {
    const NAME: &str = "spike";
    type State = CallSizes;

    fn observe(&self, sizes: &mut CallSizes, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let settings = &seen.settings.detectors.cost;
        let tokens = seen.event.tokens();
        if !settings.enabled || tokens == 0 || seen.event.kind() != EventKind::ModelResponse {
            return;
        }
        let Some(spike) = sizes.baseline.observe(tokens as f64, settings.spike_ratio.0) else {
            sizes.spikes_in_a_row = 0;
            return;
        };
        sizes.spikes_in_a_row = sizes.spikes_in_a_row.saturating_add(1);
        // A context that has jumped stays large, and is reported less and less often.
        if sizes.spikes_in_a_row.is_power_of_two() {
            let reason = format!(
                "A model call used {tokens} tokens, {:.0} times the run's usual {:.0}.",
                spike.ratio, spike.usual,
            );
            raise(Suspicion::new("cost", WEAK, reason));
        }
    }
}

fn spoken(period: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(period).unwrap_or(jiff::SignedDuration::MAX))
}
