//! Budgets: a call reserves its estimate before it runs, and its answer settles it.
//!
//! All the rules are in [`Books`], which is a few rows of the store for the length of one
//! transaction. Whoever opens it must keep others off those rows until it is written back.

mod amounts;
mod books;
mod concern;
mod counter;
mod period;
mod reservation;
mod settings;

use fleetward_proto::{CheckResponse, Code, Event, Measure, Restriction};

pub use self::amounts::{Amounts, show};
pub use self::books::{Agenda, Books, Changes, KnownRun};
pub use self::counter::{Account, Counter};
pub use self::period::Span;
pub use self::reservation::{Lookup, Reservation};
pub use self::settings::{Budget, Budgets, ReservationSettings};
use crate::config::Mode;
use crate::{Subject, check};

/// The rule of a decision that the budget of this name led to.
pub fn rule(budget: &str) -> String {
    format!("budget:{budget}")
}

/// The event's run, then its parent, and so on up.
fn line(event: &Event) -> impl Iterator<Item = Subject<'_>> {
    std::iter::once(event.into()).chain(event.ancestors().iter().rev().map(Subject::from))
}

/// What the budgets say to a call.
#[derive(Debug, Default)]
pub struct Ruling {
    /// The rule and the reason, if a budget has no room for it.
    pub refusal: Option<(String, String)>,
    pub reroute: Option<Restriction>,
    /// The model, if it had to be estimated at the fallback price.
    pub unpriced: Option<String>,
    /// The id of the reservation that this very asking opened.
    pub opened: Option<String>,
}

impl Ruling {
    /// What becomes of an allow.
    pub fn applied_to(&self, mut answer: CheckResponse, mode: Mode) -> CheckResponse {
        if let Some((rule, reason)) = &self.refusal {
            answer = check::as_mode_says(check::deny(answer, Code::OverBudget, rule, reason), mode);
        }
        if let Some(model) = &self.unpriced {
            let note =
                format!("the model `{model}` has no price, so the fallback price is charged");
            answer.reason =
                if answer.reason.is_empty() { note } else { format!("{}; {note}", answer.reason) };
        }
        answer
    }

    /// Puts the reroute ahead of any other, since the estimate relies on it.
    pub fn hand_over_reroute(&self, restrictions: &mut Vec<Restriction>) {
        let place = restrictions.partition_point(|order| order.measure() > Measure::Reroute);
        restrictions.splice(place..place, self.reroute.clone());
    }
}
