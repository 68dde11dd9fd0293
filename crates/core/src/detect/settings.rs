//! What the configuration may say about detectors. `docs/detectors.md` explains each setting.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use super::{Condition, DefinitionSettings};
use crate::config::{Fraction, Period};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DetectorSettings {
    pub r#loop: LoopSettings,
    pub cost: CostSettings,
    pub errors: ErrorSettings,
    pub drift: DriftSettings,
    pub tool_definition: DefinitionSettings,
    /// By name, which is also the dimension of their findings.
    pub custom: BTreeMap<String, CustomDetector>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoopSettings {
    pub enabled: bool,
    /// The score of the first finding.
    pub raise_at: Positive,
    /// The score at which the remedy for the first finding has failed.
    pub raise_again_at: Positive,
    /// A repeat that says it sleeps this long is waiting, not looping.
    pub paced_sleep: Period,
    /// The same for a successful repeat that comes this long after the step before it.
    pub paced_gap: Period,
    /// How many empty messages agents may pass back and forth.
    pub empty_messages: NonZeroU32,
}

impl Default for LoopSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            raise_at: Positive(5.0),
            raise_again_at: Positive(7.0),
            paced_sleep: Period(Duration::from_secs(10)),
            paced_gap: Period(Duration::from_mins(1)),
            empty_messages: const { NonZeroU32::new(5).unwrap() },
        }
    }
}

/// The limits are on a run with all its descendants, and are the root's.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CostSettings {
    pub enabled: bool,
    pub window: Period,
    /// Tokens read from a cache do not count.
    pub tokens: NonZeroU64,
    pub dollars: Positive,
    pub model_calls: NonZeroU64,
    pub tool_calls: NonZeroU64,
    /// How many runs may start within `fan_out_window`, less those that have ended cleanly.
    pub descendants: u32,
    pub fan_out_window: Period,
    /// A call is a spike only if it is at least this many times the usual size.
    pub spike_ratio: Positive,
}

impl Default for CostSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            window: Period(Duration::from_mins(1)),
            tokens: const { NonZeroU64::new(10_000_000).unwrap() },
            dollars: Positive(50.0),
            model_calls: const { NonZeroU64::new(1000).unwrap() },
            tool_calls: const { NonZeroU64::new(10_000).unwrap() },
            descendants: 200,
            fan_out_window: Period(Duration::from_mins(10)),
            spike_ratio: Positive(5.0),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ErrorSettings {
    pub enabled: bool,
    /// Failed attempts in a row. Twice as many while most fail in a new way, thrice while all do.
    pub in_a_row: NonZeroU32,
    /// The share of the last 32 attempts.
    pub rate: Fraction,
    /// How many times a dependency may fail a run.
    pub dependency_failures: NonZeroU32,
    /// How long those failures wait for other runs to report the same.
    pub correlation_window: Period,
}

impl Default for ErrorSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            in_a_row: const { NonZeroU32::new(8).unwrap() },
            rate: Fraction(0.85),
            dependency_failures: const { NonZeroU32::new(5).unwrap() },
            correlation_window: Period(Duration::from_secs(10)),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DriftSettings {
    pub enabled: bool,
    /// Quality that stays under this calls for a remedy.
    pub floor: Fraction,
    /// A fall of this much is degrading, and is worth a warning above the floor.
    pub change: Fraction,
}

impl Default for DriftSettings {
    fn default() -> Self {
        Self { enabled: true, floor: Fraction(0.5), change: Fraction(0.15) }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomDetector {
    pub when: Condition,
    #[serde(default = "sure")]
    pub confidence: Fraction,
    /// The finding's sentence. Without it, the condition is quoted.
    #[serde(default)]
    pub reason: Option<String>,
}

fn sure() -> Fraction {
    Fraction(super::detector::SURE)
}

/// A finite number above zero.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Positive(pub f64);

impl<'de> Deserialize<'de> for Positive {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match f64::deserialize(deserializer)? {
            number if number > 0.0 && number.is_finite() => Ok(Self(number)),
            number => Err(de::Error::custom(format!("{number} is not a number above zero"))),
        }
    }
}
