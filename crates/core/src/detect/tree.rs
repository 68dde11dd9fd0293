//! The window of a run together with its descendants.

use serde::{Deserialize, Serialize};

use super::cost::{FanOut, Spending, Spent};
use super::detector::Inquiry;
use super::exchange::{Exchange, Rally};
use super::meter::Meter;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tree {
    /// Of all its runs. Findings about the tree are numbered by these.
    pub(super) steps: u32,
    pub(super) has_descendants: bool,
    spent: Spent,
    started: Meter<u32>,
    rally: Rally,
}

impl Tree {
    pub(super) fn start_afresh(&mut self) {
        *self =
            Self { steps: self.steps, has_descendants: self.has_descendants, ..Self::default() };
    }

    pub(super) fn examine(&mut self, inquiry: &mut Inquiry<'_>) {
        inquiry.ask(&Spending, &mut self.spent);
        inquiry.ask(&FanOut, &mut self.started);
        inquiry.ask(&Exchange, &mut self.rally);
    }
}
