//! Values that check their own range, so that a bad one is reported at its line.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Fraction(pub f64);

impl<'de> Deserialize<'de> for Fraction {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match f64::deserialize(deserializer)? {
            number @ 0.0..=1.0 => Ok(Self(number)),
            number => Err(de::Error::custom(format!("{number} is not between 0 and 1"))),
        }
    }
}

/// A length of time with its unit, such as `500ms`, `90s` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl std::str::FromStr for Period {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let length = |span: jiff::Span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
        let duration = written.parse().and_then(length).and_then(Duration::try_from);
        duration.map(Self).map_err(|_| {
            format!("`{written}` is not a length of time, such as 500ms, 90s, 2h or 7d")
        })
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
