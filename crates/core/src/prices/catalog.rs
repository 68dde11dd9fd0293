//! The prices that `genai-prices` bundles, as integer rates.
//!
//! Its calculator matches names by pattern on every call and does not show its rates. So each
//! model's rates are worked out once, from the prices of a few made-up calls, and kept.

use std::time::SystemTime;

use fleetward_proto::Timestamp;
use foldhash::HashMap;
use genai_prices::{PriceRequest, Usage, UsageKey};
use parking_lot::RwLock;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::{Dollars, Rates};

/// Prices change by date and by time of day, but only on the half hour.
const SLOT_MICROS: i64 = 30 * 60 * 1_000_000;
/// Callers choose the names, so the cache starts afresh at this size.
const MOST_CACHED: usize = 4096;
/// Above the start of every model's last tier.
const LONGEST_INPUT: u64 = 1 << 22;

/// The rates from each length of input on, shortest first. Empty for an unknown model.
type Tiers = Vec<(u64, Rates)>;

#[derive(Debug, Default)]
pub(super) struct Catalog(RwLock<HashMap<u128, Tiers>>);

impl Catalog {
    pub(super) fn rates(
        &self,
        provider: &str,
        model: &str,
        input_tokens: u64,
        at: Timestamp,
    ) -> Option<Rates> {
        if model.is_empty() {
            return None;
        }
        let pick = |tiers: &Tiers| {
            tiers.iter().rfind(|(from, _)| *from <= input_tokens).map(|(_, rates)| *rates)
        };
        let slot = (at.micros() / SLOT_MICROS).cast_unsigned();
        let seed = xxh3_64_with_seed(provider.as_bytes(), slot);
        let key = xxh3_128_with_seed(model.as_bytes(), seed);
        if let Some(tiers) = self.0.read().get(&key) {
            return pick(tiers);
        }
        // Routers write `provider/model`.
        let names = [Some((provider, model)), model.split_once('/'), Some(("", model))];
        let mut listings = names.into_iter().flatten();
        let tiers = listings.find_map(|(provider, model)| Listing { provider, model, at }.tiers());
        let mut cache = self.0.write();
        if cache.len() >= MOST_CACHED {
            cache.clear();
        }
        pick(cache.entry(key).or_insert(tiers.unwrap_or_default()))
    }
}

struct Listing<'a> {
    provider: &'a str,
    model: &'a str,
    at: Timestamp,
}

impl Listing<'_> {
    fn tiers(&self) -> Option<Tiers> {
        let (mut from, mut rates) = (1, self.rates(1)?);
        // The catalog also lists models whose price it does not know.
        if [rates.input, rates.output, rates.per_call] == [Dollars(0); 3] {
            return None;
        }
        let (mut tiers, last) = (vec![(0, rates)], self.rates(LONGEST_INPUT)?);
        while rates != last {
            let mut beyond = LONGEST_INPUT;
            while from + 1 < beyond {
                let middle = from.midpoint(beyond);
                if self.rates(middle)? == rates { from = middle } else { beyond = middle }
            }
            (from, rates) = (beyond, self.rates(beyond)?);
            tiers.push((from, rates));
        }
        Some(tiers)
    }

    /// Of a call with this much input.
    fn rates(&self, input_tokens: u64) -> Option<Rates> {
        let tokens = input_tokens as f64;
        let per_call = self.price(&[])?;
        let with_input = |more: &[UsageKey]| {
            let keys = more.iter().cloned().chain([UsageKey::INPUT_TOKENS]);
            self.price(&keys.map(|key| (key, tokens)).collect::<Vec<_>>())
        };
        let input_only = with_input(&[])?;
        // The excess keeps a rate that ends in half a millionth from rounding both ways.
        let rate = |price: f64, less: f64| Dollars::nearest((price - less) / tokens * 1e6 + 1e-9);
        let reasoning = [UsageKey::OUTPUT_TOKENS, UsageKey::OUTPUT_REASONING_TOKENS];
        Some(Rates {
            input: rate(input_only, per_call),
            output: rate(with_input(&[UsageKey::OUTPUT_TOKENS])?, input_only),
            cache_read: Some(rate(with_input(&[UsageKey::CACHE_READ_TOKENS])?, per_call)),
            cache_write: Some(rate(with_input(&[UsageKey::CACHE_WRITE_TOKENS])?, per_call)),
            reasoning: Some(rate(with_input(&reasoning)?, input_only)),
            per_call: Dollars::nearest(per_call),
        })
    }

    fn price(&self, counts: &[(UsageKey, f64)]) -> Option<f64> {
        let usage: Usage = counts.iter().cloned().collect();
        let at = SystemTime::UNIX_EPOCH + self.at.since(Timestamp::default());
        let mut request = PriceRequest::new(self.model, &usage).with_timestamp(at);
        if !self.provider.is_empty() {
            request = request.with_provider_id(self.provider);
        }
        genai_prices::calculate(&request).ok().map(|price| price.total_price)
    }
}
