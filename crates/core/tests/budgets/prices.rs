use std::time::SystemTime;

use fleetward_core::{Config, admit};
use genai_prices::{Calculator, PriceRequest, UsageKey};
use serde_json::{Value, json};

use crate::store::{at, event};

const NOW: &str = "2026-07-15T12:00:00Z";

/// The cost that the gateway stores for a model's response.
fn cost(config: &str, model: &str, usage: Value) -> Option<u64> {
    let answer = event("model_response", json!({ "model": model, "usage": usage }));
    let admitted = admit::admit(answer, &Config::parse("test", config).unwrap(), at(NOW));
    admitted.unwrap().event.unwrap().cost_micros
}

#[test]
fn cache_writes_are_not_also_billed_as_input() {
    let usage =
        json!({ "input_tokens": 12_307, "cache_write_tokens": 12_304, "output_tokens": 550 });
    let config = "prices: { models: { own: { input: 3, cache_write: 3.75, output: 15 } } }";
    assert_eq!(cost(config, "own", usage.clone()), Some(54_399));
    assert_eq!(cost("", "claude-sonnet-4-5", usage), Some(54_399));
}

#[test]
fn reasoning_is_part_of_the_output() {
    let usage = json!({ "input_tokens": 14_746, "output_tokens": 1944, "reasoning_tokens": 1360 });
    let config = "prices: { models: { gpt-5: { input: 30, output: 180 } } }";
    assert_eq!(cost(config, "gpt-5", usage), Some(792_300));
}

#[test]
fn a_model_is_not_priced_as_another_whose_name_starts_alike() {
    let million = |model| cost("", model, json!({ "input_tokens": 1_000_000 }));
    assert_eq!(million("gpt-4"), Some(30_000_000));
    assert_eq!(million("gpt-4.1-nano"), Some(100_000));
    assert_eq!(million("openai/gpt-4.1-nano"), Some(100_000));
    assert_eq!(cost("", "gpt-5", json!({ "input_tokens": 200_000_000 })), Some(250_000_000));
    assert_eq!(cost("", "gpt-4.1-nano", json!({ "input_tokens": 1 })), Some(1));
}

#[test]
fn detectors_never_see_a_made_up_cost() {
    let usage = json!({ "input_tokens": 1000 });
    assert_eq!(cost("", "big-4.1", usage.clone()), None);

    let stored = |kind, fields| {
        let admitted = admit::admit(event(kind, fields), &Config::default(), at(NOW));
        admitted.unwrap().event.unwrap().cost_micros
    };
    assert_eq!(stored("model_call", json!({ "model": "gpt-5", "usage": usage })), None);
    let stated = json!({ "model": "gpt-5", "usage": usage, "cost_micros": 7 });
    assert_eq!(stored("model_response", stated), Some(7));
}

#[test]
fn cached_rates_agree_with_the_catalog_on_both_sides_of_each_tier() {
    let (prices, mut compared) = (Config::default().prices, 0);
    let providers = Calculator::bundled().providers();
    for provider in providers.filter(|it| ["anthropic", "openai", "google"].contains(&it.id())) {
        for (model, input_tokens) in provider.models().flat_map(|model| {
            [5000, 200_000, 200_001, 272_000, 272_001].map(|input| (model.id(), input))
        }) {
            let usage = fleetward_proto::Usage {
                input_tokens,
                output_tokens: 900,
                cache_read_tokens: 2000,
                cache_write_tokens: 1000,
                reasoning_tokens: 400,
            };
            let Some(ours) = prices.cost(provider.id(), model, usage, at(NOW)) else { continue };
            let counts = genai_prices::Usage::from([
                (UsageKey::INPUT_TOKENS, input_tokens as f64),
                (UsageKey::OUTPUT_TOKENS, 900.0),
                (UsageKey::CACHE_READ_TOKENS, 2000.0),
                (UsageKey::CACHE_WRITE_TOKENS, 1000.0),
                (UsageKey::OUTPUT_REASONING_TOKENS, 400.0),
            ]);
            let request = PriceRequest::new(model, &counts)
                .with_provider_id(provider.id())
                .with_timestamp(SystemTime::try_from(jiff::Timestamp::from(at(NOW))).unwrap());
            let Ok(theirs) = genai_prices::calculate(&request) else { continue };
            let theirs = theirs.total_price * 1e6;
            assert!(
                (ours as f64 - theirs).abs() < 1.01,
                "{model}, {input_tokens}: {ours} {theirs}"
            );
            compared += 1;
        }
    }
    assert!(compared > 400, "only {compared} prices were compared");
}
