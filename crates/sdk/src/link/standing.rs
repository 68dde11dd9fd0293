use std::cmp::Reverse;

use fleetward_proto::{Measure, OutageRule, Restriction};
use tokio_util::sync::CancellationToken;

use crate::Refusal;

/// What is known about one run.
#[derive(Debug, Default)]
pub struct Standing {
    /// Strictest first.
    pub restrictions: Vec<Restriction>,
    pub outage: OutageRule,
    /// Why the plane will not let this run be watched.
    pub rejection: Option<Refusal>,
    /// The plane has answered since this was last in doubt.
    pub confirmed: bool,
    pub(super) out_of_touch: bool,
    pub cancellation: CancellationToken,
}

impl Standing {
    /// What ends the run, and cancels its work.
    pub fn kill(&self) -> Option<Refusal> {
        Refusal::from_order(&self.restrictions, Measure::Kill)
            .or_else(|| self.out_of_touch.then_some(Refusal::OutOfTouch))
    }

    /// What keeps the run from acting.
    pub fn stop(&self) -> Option<Refusal> {
        self.kill().or_else(|| Refusal::from_order(&self.restrictions, Measure::Pause))
    }

    pub(super) fn stops(&self) -> impl Iterator<Item = &Restriction> {
        self.restrictions.iter().filter(|order| order.stops())
    }

    pub(super) fn knows(&self, order: &Restriction) -> bool {
        self.restrictions.iter().any(|known| known.id == order.id)
    }

    pub(super) fn add(&mut self, restrictions: &[Restriction]) {
        for order in restrictions {
            if !self.knows(order) {
                self.restrictions.push(order.clone());
            }
        }
        self.restrictions.sort_by_key(|order| Reverse((order.measure, order.ordered_at)));
    }

    /// Whether the run would be less stopped under these restrictions alone.
    pub(super) fn is_eased_by(&self, restrictions: &[Restriction]) -> bool {
        self.out_of_touch || self.stops().any(|stop| restrictions.iter().all(|it| it.id != stop.id))
    }
}
