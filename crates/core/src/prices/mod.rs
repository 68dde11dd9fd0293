//! What a model's tokens cost, in whole millionths of a dollar.

mod catalog;

use std::collections::BTreeMap;

use fleetward_proto::{Timestamp, Usage};
use serde::{Deserialize, Deserializer, de};

use self::catalog::Catalog;

const MILLION: u64 = 1_000_000;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    /// By exact name. They win over the catalog.
    models: BTreeMap<String, Rates>,
    /// What budgets charge for a model that has no price.
    fallback: Rates,
    #[serde(skip)]
    catalog: Catalog,
}

impl Default for Prices {
    fn default() -> Self {
        let (input, output) = (Dollars(30 * MILLION), Dollars(180 * MILLION));
        Self {
            models: BTreeMap::new(),
            fallback: Rates { input, output, ..Rates::default() },
            catalog: Catalog::default(),
        }
    }
}

impl Prices {
    /// `None` if the model has no price. `provider` may be empty.
    pub fn cost(&self, provider: &str, model: &str, usage: Usage, at: Timestamp) -> Option<u64> {
        let listed = || self.catalog.rates(provider, model, usage.input_tokens, at);
        self.models.get(model).copied().or_else(listed).map(|rates| rates.cost(usage))
    }

    /// Whether it is a public model, and not one that only the configuration knows.
    pub(crate) fn is_listed(&self, model: &str, at: Timestamp) -> bool {
        self.catalog.rates("", model, 0, at).is_some()
    }

    pub fn fallback_cost(&self, usage: Usage) -> u64 {
        self.fallback.cost(usage)
    }
}

/// For a million tokens. A bucket with no rate of its own costs what its total does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rates {
    input: Dollars,
    output: Dollars,
    cache_read: Option<Dollars>,
    cache_write: Option<Dollars>,
    reasoning: Option<Dollars>,
    /// For the call itself, whatever its size.
    #[serde(default)]
    per_call: Dollars,
}

impl Rates {
    fn cost(self, usage: Usage) -> u64 {
        // The totals include the buckets, so no token is billed twice.
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(cached), self.input),
            (usage.cache_read_tokens, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens.saturating_sub(usage.reasoning_tokens), self.output),
            (usage.reasoning_tokens, self.reasoning.unwrap_or(self.output)),
            (MILLION, self.per_call),
        ];
        let exact: u128 =
            parts.iter().map(|(tokens, rate)| u128::from(*tokens) * u128::from(rate.0)).sum();
        // Upwards, so that many tiny calls are not free.
        u64::try_from(exact.div_ceil(MILLION.into())).unwrap_or(u64::MAX)
    }
}

/// Written in dollars, and kept in millionths of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dollars(pub u64);

impl Dollars {
    fn nearest(dollars: f64) -> Self {
        Self(crate::values::micros(dollars))
    }
}

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(dollars: f64) -> Result<Self, String> {
        match dollars {
            0.0..=1e9 => Ok(Self::nearest(dollars)),
            _ => Err(format!("{dollars} is not between 0 and a billion dollars")),
        }
    }
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer)?.try_into().map_err(de::Error::custom)
    }
}
