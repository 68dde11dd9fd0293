//! Reports added up, in all and per source.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Outcome, Report, Spend};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub all: Totals,
    pub by_source: BTreeMap<String, Totals>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    pub runs: u64,
    pub stopped: u64,
    pub steered: u64,
    /// Runs with a call that the policy would have held, and with one that it would have denied.
    pub held: u64,
    pub denied: u64,
    /// By every run, whatever its outcome.
    pub spent: Spend,
    pub saved: Spend,

    pub solved: u64,
    /// Solved runs that were stopped before their last step.
    pub false_stops: u64,
    pub solved_steered: u64,

    /// Runs that are known to have failed or hit a limit.
    pub unsolved: u64,
    pub wasted: Spend,
    pub waste_saved: Spend,
}

impl Summary {
    pub fn add(&mut self, report: &Report) {
        self.all.add(report);
        self.by_source.entry(report.source.clone()).or_default().add(report);
    }
}

/// Each share is from 0 to 1, and `None` when no run had the outcome that it is about.
impl Totals {
    pub fn false_stop_share(&self) -> Option<f64> {
        share(self.false_stops, self.solved)
    }

    pub fn solved_steered_share(&self) -> Option<f64> {
        share(self.solved_steered, self.solved)
    }

    /// Of the steps of unsolved runs.
    pub fn steps_saved_share(&self) -> Option<f64> {
        share(self.waste_saved.steps, self.wasted.steps)
    }

    /// The same, with each step weighted by the length of its context.
    pub fn cost_saved_share(&self) -> Option<f64> {
        share(self.waste_saved.context_chars, self.wasted.context_chars)
    }

    fn add(&mut self, report: &Report) {
        let steered = u64::from(report.steered_at.is_some());
        self.runs += 1;
        self.stopped += u64::from(report.stopped_at.is_some());
        self.steered += steered;
        if let Some(checks) = &report.checks {
            self.held += u64::from(checks.held_at.is_some());
            self.denied += u64::from(checks.denied_at.is_some());
        }
        self.spent += report.spent;
        self.saved += report.saved;
        match report.outcome {
            Some(Outcome::Solved) => {
                self.solved += 1;
                self.false_stops += u64::from(report.is_false_stop());
                self.solved_steered += steered;
            }
            Some(Outcome::Failed | Outcome::Limit) => {
                self.unsolved += 1;
                self.wasted += report.spent;
                self.waste_saved += report.saved;
            }
            None => {}
        }
    }
}

fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
