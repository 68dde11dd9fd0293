//! What a call is expected to take, and what it took.

use fleetward_proto::{BudgetUnit, Event, EventKind, Timestamp, Usage};
use serde::{Deserialize, Serialize};

use super::Reservation;
use super::reservation::bare;
use crate::Config;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amounts {
    pub cost_micros: u64,
    pub tokens: u64,
    pub calls: u64,
}

impl Amounts {
    pub(super) fn of(self, unit: BudgetUnit) -> u64 {
        match unit {
            BudgetUnit::Dollars | BudgetUnit::Unspecified => self.cost_micros,
            BudgetUnit::Tokens => self.tokens,
            BudgetUnit::Calls => self.calls,
        }
    }

    /// What `event` says was used. Where it is silent the estimate stands, unless the call failed:
    /// retries during a provider's outage must not drain a budget.
    pub(super) fn used(
        event: &Event,
        answers: Option<&Reservation>,
        config: &Config,
        now: Timestamp,
    ) -> Self {
        let kept = answers.filter(|_| !event.failed()).map(|it| it.estimate).unwrap_or_default();
        let model = match answers {
            Some(reservation) if event.model.is_empty() => &reservation.model,
            _ => &event.model,
        };
        let from_a_model = event.kind() == EventKind::ModelResponse || !model.is_empty();
        let priced = || {
            let usage = event.usage.filter(|_| from_a_model)?;
            Some(Priced::of(&event.provider, model, usage, config, now).cost_micros)
        };
        let is_result = matches!(event.kind(), EventKind::ModelResponse | EventKind::ToolResult);
        Self {
            cost_micros: event.cost_micros.or_else(priced).unwrap_or(kept.cost_micros),
            tokens: event.usage.map_or(kept.tokens, |_| event.tokens()),
            calls: u64::from(is_result || answers.is_some()),
        }
    }
}

#[derive(Clone, Copy)]
struct Priced {
    cost_micros: u64,
    is_fallback: bool,
}

impl Priced {
    fn of(provider: &str, model: &str, usage: Usage, config: &Config, now: Timestamp) -> Self {
        let known = config.prices.cost(provider, model, usage, now);
        Self {
            cost_micros: known.unwrap_or_else(|| config.prices.fallback_cost(usage)),
            is_fallback: known.is_none(),
        }
    }
}

/// The most that a call is expected to take.
pub(super) struct Estimate<'a> {
    pub(super) amounts: Amounts,
    /// The one that will run. Empty for a tool.
    pub(super) model: &'a str,
    pub(super) at_fallback_price: bool,
}

impl<'a> Estimate<'a> {
    /// A model call goes to `reroute` if that is cheaper.
    pub(super) fn of(
        call: &'a Event,
        reroute: Option<&'a str>,
        config: &Config,
        now: Timestamp,
    ) -> Self {
        let amounts = |cost_micros, tokens| Amounts { cost_micros, tokens, calls: 1 };
        if call.kind() != EventKind::ModelCall {
            let amounts = amounts(call.cost_micros.unwrap_or(0), call.tokens());
            return Self { amounts, model: "", at_fallback_price: false };
        }
        let usage = config.reservations.bound(call.usage.unwrap_or_default());
        let price = |model| (model, Priced::of(&call.provider, model, usage, config, now));
        let asked = price(call.model.as_str());
        let is_listed = |model| config.prices.is_listed(model, now);
        let reroute = reroute.filter(|other| {
            !(is_listed(other) && is_listed(&call.model)) || are_alike(other, &call.model)
        });
        let cheaper = reroute.map(price).filter(|(model, other)| {
            // Of a model with no price, only the configuration knows that it is cheaper.
            *model != call.model && (other.is_fallback || other.cost_micros < asked.1.cost_micros)
        });
        // The caller's own figure is for the model that it asked for.
        let stated = call.cost_micros.filter(|_| cheaper.is_none() || call.usage.is_none());
        let (model, priced) = cheaper.unwrap_or(asked);
        let tokens = usage.input_tokens + usage.output_tokens;
        Self {
            amounts: amounts(stated.unwrap_or(priced.cost_micros), tokens),
            model,
            at_fallback_price: stated.is_none() && priced.is_fallback,
        }
    }
}

/// Whether a client that calls one of these public models can call the other in the same way.
fn are_alike<'a>(one: &'a str, other: &'a str) -> bool {
    const KINDS: [&str; 6] = ["image", "embed", "audio", "tts", "transcribe", "realtime"];
    let traits = |model: &'a str| {
        (
            bare(model).split(|c: char| !c.is_ascii_alphabetic()).next(),
            KINDS.map(|kind| model.contains(kind)),
        )
    };
    traits(one) == traits(other)
}

/// Such as `$12.50`, `$0.0025` or `300 tokens`.
pub fn show(amount: u64, unit: BudgetUnit) -> String {
    match (unit, amount) {
        (BudgetUnit::Dollars, 1..10_000) => {
            format!("$0.{amount:06}").trim_end_matches('0').to_owned()
        }
        (BudgetUnit::Dollars, _) => format!("${:.2}", amount as f64 / 1e6),
        (BudgetUnit::Calls, 1) => "1 call".to_owned(),
        _ => format!("{amount} {unit}"),
    }
}
