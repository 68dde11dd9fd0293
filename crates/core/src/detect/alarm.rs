//! When to raise a fault that goes on.
//!
//! The gate climbs one rung for each finding, so findings must be spaced: far enough apart for a
//! remedy to work, and close enough for the gate to see one fault.

use serde::{Deserialize, Serialize};

use super::Seen;
use super::detector::{SURE, UNSURE};

/// The tries that an agent gets after its first remedy, and after each later one.
const FIRST_GRACE: u32 = 3;
const LATER_GRACE: u32 = 2;
/// A fault that outlasts every ladder is being excused or observed, and needs few reminders.
const REMINDER_GRACE: u32 = 8;
/// One try is grace enough when it has this many steps.
const LONG_TRY: u32 = 8;
/// A fault that comes back this often without ever clearing is too slow for the gate's ladder,
/// which starts again each time, so it goes to a person.
const MAX_RAISED: u32 = 4;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Alarm {
    /// Since the fault last cleared.
    raised: u32,
    /// Since the gate last took the run to have recovered.
    rungs: u32,
    step: u32,
    tries: u32,
}

impl Alarm {
    /// Whether the gate still holds an earlier finding against the run.
    pub(super) fn is_climbing(&self, seen: &Seen<'_>) -> bool {
        self.rungs > 0 && self.steps_since(seen) <= seen.settings.gate.recovered_after_steps
    }

    /// The confidence of a finding, if one is due. `tries` counts the run's chances to recover.
    pub(super) fn raise(&mut self, seen: &Seen<'_>, tries: u32) -> Option<f64> {
        let grace = match self.rungs {
            0 | 1 => FIRST_GRACE,
            2..=MAX_RAISED => LATER_GRACE,
            _ => REMINDER_GRACE,
        };
        let tried = tries.abs_diff(self.tries);
        if self.raised > 0 && tried < grace && (tried == 0 || self.steps_since(seen) < LONG_TRY) {
            return None;
        }
        let rungs = if self.is_climbing(seen) { self.rungs + 1 } else { 1 };
        *self = Self { raised: self.raised + 1, rungs, step: seen.step_number, tries };
        Some(if self.raised > MAX_RAISED && rungs == 1 { UNSURE } else { SURE })
    }

    /// The fault is over. The gate may remember it for a while yet.
    pub(super) fn clear(&mut self) {
        self.raised = 0;
    }

    fn steps_since(&self, seen: &Seen<'_>) -> u32 {
        seen.step_number.abs_diff(self.step)
    }
}

/// The latest few steps behind a suspicion.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Evidence(Vec<u32>);

impl Evidence {
    const MAX_STEPS: usize = 16;

    pub(super) fn add(&mut self, step: u32) {
        if !self.0.contains(&step) {
            if self.0.len() == Self::MAX_STEPS {
                self.0.remove(0);
            }
            self.0.push(step);
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied()
    }
}
