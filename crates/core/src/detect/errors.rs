//! Attempts that keep failing through the agent's own fault.

use serde::{Deserialize, Serialize};

use super::alarm::{Alarm, Evidence};
use super::{Detector, Seen, Step, Suspicion};

pub(super) struct Errors;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Failures {
    /// The attempts before the current one.
    earlier: Record,
    current: Attempt,
    evidence: Evidence,
    alarm: Alarm,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Record {
    /// A bit for each of the last 32 attempts, set if it failed.
    failed: u32,
    in_a_row: u32,
    /// How many of those in a row failed in a way seen before.
    repeats: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Attempt {
    number: u32,
    steps: u32,
    failures: u32,
    repeats: bool,
}

impl Record {
    fn with(self, attempt: &Attempt) -> Self {
        match attempt {
            Attempt { steps: 0, .. } => self,
            Attempt { steps, failures, repeats, .. } if failures * 2 > *steps => Self {
                failed: self.failed << 1 | 1,
                in_a_row: self.in_a_row + 1,
                repeats: self.repeats + u32::from(*repeats),
            },
            _ => Self { failed: self.failed << 1, in_a_row: 0, repeats: 0 },
        }
    }
}

impl Failures {
    fn add(&mut self, step: &Step<'_>) -> Record {
        if step.attempt != self.current.number {
            self.earlier = self.earlier.with(&self.current);
            self.current = Attempt { number: step.attempt, ..Attempt::default() };
        }
        self.current.steps += 1;
        self.current.failures += u32::from(step.failed);
        self.current.repeats |= step.failed && step.is_repeat();
        self.earlier.with(&self.current)
    }
}

impl Detector for Errors {
    const NAME: &str = "errors";
    type State = Failures;

    fn observe(&self, state: &mut Failures, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let settings = &seen.settings.detectors.errors;
        // Misses, and probes that wait their turn, are left to the loop detector and its patience.
        let judged = |step: &&Step<'_>| {
            let waited = step.paced || step.briefly_paced;
            step.outage.is_none() && (!step.failed || (step.is_mistake() && !waited))
        };
        let Some(step) = seen.step.filter(|_| settings.enabled).filter(judged) else { return };
        let Record { failed, in_a_row, repeats } = state.add(step);
        if failed == 0 {
            state.evidence.clear();
            state.alarm.clear();
        }
        if !step.failed {
            return;
        }
        state.evidence.add(seen.step_number);

        // Failing in a new way each time is trial and error.
        let patience = match repeats {
            _ if repeats * 2 >= in_a_row => 1,
            0 => 3,
            _ => 2,
        };
        let failures = failed.count_ones();
        let reason = if in_a_row / patience >= settings.in_a_row.get() {
            format!("{in_a_row} attempts in a row have failed")
        } else if f64::from(failures) >= (settings.rate.0 * f64::from(u32::BITS)).max(1.0) {
            format!("{failures} of the last {} attempts have failed", u32::BITS)
        } else {
            return;
        };
        if let Some(confidence) = state.alarm.raise(seen, step.attempt) {
            let reason = format!("{reason}, most recently {}.", step.noun());
            raise(Suspicion::new("errors", confidence, reason).because_of(state.evidence.steps()));
        }
    }
}
