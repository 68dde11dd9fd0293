//! The conditions of `detectors.custom`, tried on each step and each model response.

use std::collections::BTreeMap;

use fleetward_proto::{EventKind, Timestamp};
use serde::{Deserialize, Serialize};

use super::alarm::Alarm;
use super::condition::Figures;
use super::meter::{Amount, Meter, Tally};
use super::{Detector, Seen, Suspicion, Trend};

const LAST_TWENTY: u32 = (1 << 20) - 1;

pub(super) struct Custom;

/// Kept only while the run's agent has conditions.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    started_micros: Option<i64>,
    steps: u32,
    total: Tally,
    meter: Meter<Tally>,
    /// A bit for each recent step, newest lowest.
    failures: u32,
    repeats: u32,
    quality: Trend,
    /// For the conditions that hold.
    alarms: BTreeMap<String, Alarm>,
}

impl Detector for Custom {
    const NAME: &str = "custom";
    type State = Counts;

    fn observe(&self, counts: &mut Counts, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let detectors = &seen.settings.detectors.custom;
        if detectors.is_empty() {
            return;
        }
        let figures = counts.add(seen);
        if seen.step.is_none() && seen.event.kind() != EventKind::ModelResponse {
            return;
        }
        let figures = figures.context();
        let mut earlier = std::mem::take(&mut counts.alarms);
        for (name, detector) in detectors.iter().filter(|(_, it)| it.when.holds(&figures)) {
            let mut alarm = earlier.remove(name).unwrap_or_default();
            if alarm.raise(seen, seen.step_number).is_some() {
                let quoted = || format!("The condition `{}` holds.", detector.when);
                let reason = detector.reason.clone().unwrap_or_else(quoted);
                raise(Suspicion::new(name, detector.confidence.0, reason));
            }
            counts.alarms.insert(name.clone(), alarm);
        }
    }
}

impl Counts {
    fn add<'a>(&mut self, seen: &Seen<'a>) -> Figures<'a> {
        let charge = Tally::of(seen);
        self.total = self.total.plus(charge);
        let window = self.meter.add(charge, seen.at, seen.settings.detectors.cost.window.0);
        let own_failure = seen.step.is_some_and(|step| step.failed && step.outage.is_none());
        if let Some(step) = seen.step {
            self.steps = self.steps.saturating_add(1);
            self.failures = self.failures << 1 | u32::from(own_failure);
            self.repeats = self.repeats << 1 | u32::from(step.is_repeat());
        }
        if let Some(score) = seen.event.quality {
            self.quality.add(score);
        }
        let started = Timestamp::from_micros(*self.started_micros.get_or_insert(seen.at.micros()));
        let tool_step = seen.step.filter(|_| seen.event.kind() != EventKind::ModelResponse);
        Figures {
            steps: self.steps,
            seconds: seen.at.since(started).as_secs(),
            tokens: self.total.tokens,
            dollars: self.total.dollars(),
            window_tokens: window.tokens,
            window_dollars: window.dollars(),
            window_calls: window.model_calls + window.tool_calls,
            recent_failures: (self.failures & LAST_TWENTY).count_ones(),
            recent_repeats: (self.repeats & LAST_TWENTY).count_ones(),
            quality: self.quality.recent(),
            depth: seen.event.ancestors().len(),
            tool: tool_step.map_or("", |step| step.name),
            model: &seen.event.model,
            failed: own_failure,
        }
    }
}
