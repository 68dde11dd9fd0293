//! The window of a run together with its descendants.

use serde::{Deserialize, Serialize};

use super::cost::{FanOut, Spending, Spent};
use super::detector::Inquiry;
use super::exchange::{Exchange, Rally};
use super::meter::Meter;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tree {
    /// Of all its runs. Findings about the tree are numbered by these.
    steps: u32,
    /// How many of them were progress.
    progress: u32,
    has_descendants: bool,
    spent: Spent,
    started: Meter<u32>,
    rally: Rally,
}

impl Tree {
    pub(super) fn start_afresh(&mut self) {
        (self.spent, self.started, self.rally) = Default::default();
    }

    pub(super) fn progress(&self) -> u32 {
        self.progress
    }

    pub(super) fn has_descendants(&self) -> bool {
        self.has_descendants
    }

    pub(super) fn examine(&mut self, mut inquiry: Inquiry<'_>) {
        inquiry.seen.step_number = self.steps.saturating_add(1);
        if let Some(step) = inquiry.seen.step {
            self.steps = inquiry.seen.step_number;
            self.progress = self.progress.wrapping_add(step.is_progress().into());
        }
        self.has_descendants |= inquiry.subject.is_some();
        inquiry.ask(&Spending, &mut self.spent);
        inquiry.ask(&FanOut, &mut self.started);
        inquiry.ask(&Exchange, &mut self.rally);
    }
}
