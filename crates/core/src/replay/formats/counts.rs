//! Counts, which a program that keeps them as floats writes as `1200.0`.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Up to here, a float holds every whole number.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

fn whole(value: &Value) -> Option<u64> {
    let exact = |number: &f64| number.fract() == 0.0 && (0.0..=LARGEST_EXACT).contains(number);
    value.as_u64().or_else(|| value.as_f64().filter(exact).map(|number| number as u64))
}

fn read<'de, D: Deserializer<'de>, T: TryFrom<u64>>(
    field: &str,
    from: D,
) -> Result<Option<T>, D::Error> {
    let Some(value) = Option::<Value>::deserialize(from)? else { return Ok(None) };
    let count = whole(&value).and_then(|count| count.try_into().ok());
    let bad = || Error::custom(format!("`{field}` is not a count: {:.40}", value.to_string()));
    count.map(Some).ok_or_else(bad)
}

/// Serde does not tell a reader which field it is reading, so each field has its own.
macro_rules! readers {
    ($($field:ident: $count:ty),*) => {$(
        pub(super) fn $field<'de, D: Deserializer<'de>>(from: D) -> Result<Option<$count>, D::Error> {
            read(stringify!($field), from)
        }
    )*};
}

readers!(input_tokens: u64, output_tokens: u64, duration_ms: u32);
readers!(prompt_tokens: u64, completion_tokens: u64, cached_tokens: u64);
