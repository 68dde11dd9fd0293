//! Budgets as the configuration file has them, and whose calls each one counts.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetward_proto::{BudgetUnit, Event, Timestamp, Usage};
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::period::Per;
use super::{Account, Span, line};
use crate::config::{Fraction, Period, Selector};
use crate::prices::Dollars;

/// By name.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Budgets(BTreeMap<String, Budget>);

impl Budgets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Budget> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Budget)> {
        self.0.iter().map(|(name, budget)| (name.as_str(), budget))
    }

    /// Those that may count this call. Its end user may be known only to the store.
    pub fn over<'a>(&'a self, call: &'a Event) -> impl Iterator<Item = &'a Budget> {
        self.0.values().filter(|budget| budget.holder(call, Some("")).is_some())
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Budget {
    pub unit: BudgetUnit,
    pub limit: u64,
    pub alert_only: bool,
    pub(super) each: Option<Each>,
    pub(super) ladder: Ladder,
    pub(super) reroute_to: Option<String>,
    pub(super) selector: Selector,
    per: Per,
    zone: TimeZone,
}

/// Who gets a counter of their own.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Each {
    Agent,
    EndUser,
    RunTree,
    Label(String),
}

/// Shares of the limit that have been spent. The last step, at the whole of it, is not optional.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Ladder {
    pub(super) alerts: Vec<Fraction>,
    pub(super) reroute: Option<Fraction>,
    pub(super) no_new_runs: Option<Fraction>,
}

impl Default for Ladder {
    fn default() -> Self {
        let (reroute, no_new_runs) = (Fraction(0.8), Fraction(0.95));
        Self {
            alerts: vec![reroute, no_new_runs],
            reroute: Some(reroute),
            no_new_runs: Some(no_new_runs),
        }
    }
}

impl Budget {
    pub fn has_holders(&self) -> bool {
        self.each.is_some()
    }

    pub fn span_at(&self, now: Timestamp) -> Span {
        self.per.span_at(now, &self.zone)
    }

    pub fn account(&self, name: &str, holder: &str, span: Span) -> Account {
        Account { budget: name.to_owned(), unit: self.unit, span, holder: holder.to_owned() }
    }

    /// Whose counter `event` draws on, if any. Descendants draw where their nearest matching
    /// ancestor does, so starting a sub-agent is no way out of a budget.
    pub(super) fn holder<'a>(
        &self,
        event: &'a Event,
        end_user: Option<&'a str>,
    ) -> Option<&'a str> {
        let mut matching = line(event).filter(|subject| self.selector.matches(*subject));
        matching.find_map(|subject| match &self.each {
            None => Some(""),
            Some(Each::Agent) => Some(subject.agent),
            Some(Each::EndUser) => end_user,
            Some(Each::RunTree) => Some(event.root()),
            Some(Each::Label(key)) => subject.labels.get(key).map(String::as_str),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    dollars: Option<Dollars>,
    tokens: Option<u64>,
    calls: Option<u64>,
    per: Per,
    zone: Option<String>,
    #[serde(default, rename = "match")]
    selector: Selector,
    each: Option<Each>,
    #[serde(default)]
    ladder: Ladder,
    reroute_to: Option<String>,
    #[serde(default)]
    alert_only: bool,
}

impl TryFrom<Written> for Budget {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { per, selector, mut ladder, mut reroute_to, alert_only, .. } = written;
        let (unit, limit) = match (written.dollars, written.tokens, written.calls) {
            (Some(Dollars(micros)), None, None) => (BudgetUnit::Dollars, micros),
            (None, Some(tokens), None) => (BudgetUnit::Tokens, tokens),
            (None, None, Some(calls)) => (BudgetUnit::Calls, calls),
            _ => return Err("a budget needs exactly one of `dollars`, `tokens` and `calls`".into()),
        };
        let each = match (per, written.each) {
            (Per::Run, None | Some(Each::RunTree)) => Some(Each::RunTree),
            (Per::Run, _) => {
                return Err("a budget `per: run` is for each run tree; drop `each`".into());
            }
            (_, each) => each,
        };
        let zone = written.zone.map_or(Ok(TimeZone::UTC), |name| {
            TimeZone::get(&name)
                .map_err(|_| format!("`{name}` is not a time zone, such as UTC or Asia/Tokyo"))
        })?;
        // A tree's own counter has no other trees to turn away.
        ladder.no_new_runs.take_if(|_| alert_only || each == Some(Each::RunTree));
        reroute_to.take_if(|_| alert_only);
        ladder.reroute.take_if(|_| reroute_to.is_none());
        Ok(Self { unit, limit, alert_only, each, ladder, reroute_to, selector, per, zone })
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReservationSettings {
    /// For a model call that gives no figure of its own.
    input_tokens: u32,
    output_tokens: u32,
    /// After this, a call with no answer is charged at its estimate.
    pub(super) expire_after: Period,
}

impl Default for ReservationSettings {
    fn default() -> Self {
        // Longer than the ten minutes after which the providers' SDKs give up.
        let expire_after = Period(Duration::from_mins(15));
        Self { input_tokens: 4000, output_tokens: 2000, expire_after }
    }
}

impl ReservationSettings {
    /// `usage`, with a default for each total that it leaves out.
    pub fn bound(&self, usage: Usage) -> Usage {
        let or = |stated, default: u32| if stated == 0 { default.into() } else { stated };
        Usage {
            input_tokens: or(usage.input_tokens, self.input_tokens),
            output_tokens: or(usage.output_tokens, self.output_tokens),
            ..usage
        }
    }
}
