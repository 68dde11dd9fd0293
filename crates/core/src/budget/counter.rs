//! What one holder has taken from one budget in one period, and where that puts it on the ladder.

use std::fmt;
use std::time::Duration;

use fleetward_proto::{
    BudgetRaise, BudgetState, BudgetStatus, BudgetUnit, Decision, Named, Timestamp, Verdict,
};
use serde::{Deserialize, Serialize};

use super::{Budget, Span, rule, show};
use crate::config::Fraction;
use crate::gate::GATE;
use crate::ids;

/// Spend that is this old weighs 1/e in the burn.
const BURN_MEMORY: Duration = Duration::from_mins(15);
/// One call in a new counter's first moment is not a rate.
const SHORTEST_BURN: Duration = Duration::from_mins(1);

/// The key of a counter. A budget that is given another unit or period starts afresh.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Account {
    pub budget: String,
    pub unit: BudgetUnit,
    pub span: Span,
    /// Empty if the budget has only one counter.
    pub holder: String,
}

impl Account {
    pub(super) fn derive_id(&self, kind: &str, cause: &str) -> String {
        let span = format!("{}..{}", self.span.start, self.span.end);
        ids::derive(kind, &[&self.budget, self.unit.name(), &span, &self.holder, cause])
    }

    fn raised_by(&self, raises: &[BudgetRaise]) -> u64 {
        let own = raises.iter().filter(|raise| {
            (&raise.budget, raise.unit()) == (&self.budget, self.unit)
                && (raise.holder.is_empty() || raise.holder == self.holder)
        });
        own.fold(0, |sum, raise| raise.amount.saturating_add(sum))
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the budget `{}`", self.budget)?;
        if self.holder.is_empty() { Ok(()) } else { write!(f, " for `{}`", self.holder) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub spent: u64,
    pub reserved: u64,
    /// The amount at the highest level that has had its alert.
    pub alerted: u64,
    /// The limit under which a refusal has had its alert.
    pub refused: u64,
    /// Since when it admits no new run trees.
    pub closed_at: Option<Timestamp>,
    pub first_spent_at: Option<Timestamp>,
    pub last_spent_at: Option<Timestamp>,
    /// Spend, fading with age, as of `last_spent_at`.
    pub recent: f64,
}

impl Counter {
    pub(super) fn charge(&mut self, amount: u64, now: Timestamp) {
        if amount > 0 {
            self.spent = self.spent.saturating_add(amount);
            self.recent = self.recent_at(now) + amount as f64;
            self.first_spent_at.get_or_insert(now);
            self.last_spent_at = Some(now);
        }
    }

    fn recent_at(&self, now: Timestamp) -> f64 {
        self.recent * weight(now.since(self.last_spent_at.unwrap_or(now)))
    }

    fn burn_per_hour(&self, now: Timestamp) -> u64 {
        let age = now.since(self.first_spent_at.unwrap_or(now)).max(SHORTEST_BURN);
        let hours = BURN_MEMORY.div_duration_f64(Duration::from_hours(1)) * (1.0 - weight(age));
        (self.recent_at(now) / hours).round() as u64
    }

    /// `raises` are those in force.
    pub fn status(
        &self,
        account: &Account,
        budget: &Budget,
        raises: &[BudgetRaise],
        now: Timestamp,
    ) -> BudgetStatus {
        let terms = Terms::new(account, budget, raises);
        let (left, burn_per_hour) =
            (terms.limit.saturating_sub(self.spent), self.burn_per_hour(now));
        let lasts = Duration::try_from_secs_f64(left as f64 / burn_per_hour as f64 * 3600.0).ok();
        BudgetStatus {
            budget: account.budget.clone(),
            holder: account.holder.clone(),
            unit: account.unit.into(),
            limit: terms.limit,
            raised: account.raised_by(raises),
            spent: self.spent,
            reserved: self.reserved,
            state: terms.state(self).into(),
            alert_only: budget.alert_only,
            burn_per_hour,
            exhausted_at: lasts
                .map(|lasts| now + lasts)
                .filter(|at| left > 0 && at.micros() < account.span.end),
            resets_at: account.span.ends_at(),
        }
    }
}

fn weight(age: Duration) -> f64 {
    (-age.div_duration_f64(BURN_MEMORY)).exp()
}

/// A budget as it binds one counter just now.
pub(super) struct Terms<'a> {
    account: &'a Account,
    budget: &'a Budget,
    pub(super) limit: u64,
}

impl<'a> Terms<'a> {
    pub(super) fn new(account: &'a Account, budget: &'a Budget, raises: &[BudgetRaise]) -> Self {
        Self { account, budget, limit: budget.limit.saturating_add(account.raised_by(raises)) }
    }

    fn amount_at(&self, Fraction(share): Fraction) -> u64 {
        let millionths = (share * 1e6).round() as u128;
        (u128::from(self.limit) * millionths).div_ceil(1_000_000) as u64
    }

    /// The amounts at which it alerts.
    pub(super) fn levels(&self) -> impl Iterator<Item = u64> {
        self.budget.ladder.alerts.iter().map(|level| self.amount_at(*level)).chain([self.limit])
    }

    fn has_reached(&self, step: Option<Fraction>, counter: &Counter) -> bool {
        step.is_some_and(|step| counter.spent >= self.amount_at(step))
    }

    fn state(&self, counter: &Counter) -> BudgetState {
        let ladder = &self.budget.ladder;
        if counter.spent >= self.limit {
            BudgetState::Exhausted
        } else if self.has_reached(ladder.no_new_runs, counter) {
            BudgetState::NoNewRuns
        } else if self.has_reached(ladder.reroute, counter) {
            BudgetState::Rerouting
        } else {
            BudgetState::Open
        }
    }

    pub(super) fn reroute(&self, counter: &Counter) -> Option<&'a str> {
        let budget = self.budget;
        budget.reroute_to.as_deref().filter(|_| self.has_reached(budget.ladder.reroute, counter))
    }

    /// Brings the counter's place on the ladder up to date. Of several levels that it has passed
    /// at once, only the highest alerts.
    pub(super) fn review(&self, counter: &mut Counter, now: Timestamp) -> Option<Decision> {
        let ladder = &self.budget.ladder;
        let is_closed = self.has_reached(ladder.no_new_runs, counter);
        counter.closed_at = is_closed.then(|| counter.closed_at.unwrap_or(now));

        let level = self
            .levels()
            .filter(|level| (counter.alerted + 1..=counter.spent).contains(level))
            .max()?;
        counter.alerted = level;
        let effect = match self.state(counter) {
            _ if self.budget.alert_only => "it only alerts",
            BudgetState::Exhausted => "calls are denied",
            BudgetState::NoNewRuns => "new runs are denied",
            BudgetState::Rerouting => "model calls are rerouted",
            BudgetState::Open | BudgetState::Unspecified => "calls go on",
        };
        Some(self.alert(&level.to_string(), format!("{}; {effect}", self.standing(counter)), now))
    }

    /// Why a call of a tree that began at `began` cannot have `amount`, if it cannot.
    pub(super) fn refusal(
        &self,
        counter: &Counter,
        amount: u64,
        began: Timestamp,
    ) -> Option<String> {
        let show = |amount| show(amount, self.account.unit);
        let room = self.limit.saturating_sub(counter.spent).saturating_sub(counter.reserved);
        let why = if self.budget.alert_only {
            return None;
        } else if counter.spent >= self.limit {
            "nothing is left".to_owned()
        } else if counter.closed_at.is_some_and(|closed_at| began >= closed_at) {
            "the rest is kept for runs that have begun".to_owned()
        } else if amount > room {
            format!(
                "{} is reserved, and this call may take {}",
                show(counter.reserved),
                show(amount)
            )
        } else {
            return None;
        };
        let reset = self.account.span.ends_at().map(|end| format!("; it resets at {end}"));
        Some(format!("{}: {why}{}", self.standing(counter), reset.unwrap_or_default()))
    }

    /// Estimates keep spend short of the limit, so the first refusal is news of its own.
    pub(super) fn note_refusal(
        &self,
        counter: &mut Counter,
        reason: &str,
        now: Timestamp,
    ) -> Option<Decision> {
        if counter.alerted.max(counter.refused) >= self.limit {
            return None;
        }
        counter.refused = self.limit;
        let cause = format!("refusal under {}", self.limit);
        Some(self.alert(&cause, format!("a first call did not fit: {reason}"), now))
    }

    pub(super) fn standing(&self, counter: &Counter) -> String {
        let [spent, limit] = [counter.spent, self.limit].map(|it| show(it, self.account.unit));
        let percent = (u128::from(counter.spent) * 100).checked_div(self.limit.into());
        format!("{} is at {}%, {spent} of {limit}", self.account, percent.unwrap_or(100))
    }

    fn alert(&self, cause: &str, reason: String, now: Timestamp) -> Decision {
        Decision {
            id: self.account.derive_id("dec", cause),
            verdict: Verdict::Warn.into(),
            reason,
            rule: rule(&self.account.budget),
            decided_by: GATE.into(),
            decided_at: Some(now),
            dimension: "budget".into(),
            ..Decision::default()
        }
    }
}
