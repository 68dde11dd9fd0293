use std::time::Duration;

use serde::Deserialize;

use crate::config::{Fraction, Period};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FleetSettings {
    /// The stretch of time over which dependencies and agents are judged.
    pub window: Period,
    /// How many runs must meet a dependency's failure before it is not theirs.
    pub incident_runs: u64,
    /// A run that announced its start and has said nothing for this long gets a warning.
    pub silent_after: Period,
    pub pause_cap: PauseCap,
    pub autonomy: Autonomy,
}

impl Default for FleetSettings {
    fn default() -> Self {
        Self {
            window: Period(Duration::from_mins(1)),
            incident_runs: 3,
            silent_after: Period(Duration::from_mins(30)),
            pause_cap: PauseCap::default(),
            autonomy: Autonomy::default(),
        }
    }
}

/// How much of the fleet the gate may pause by itself.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PauseCap {
    pub per: Period,
    /// It may always pause this many runs.
    pub runs: u64,
    /// In a larger fleet, this share of the runs heard from.
    pub share: Fraction,
}

impl Default for PauseCap {
    fn default() -> Self {
        Self { per: Period(Duration::from_mins(10)), runs: 200, share: Fraction(0.2) }
    }
}

impl PauseCap {
    pub fn allowance(&self, runs_heard_from: u64) -> u64 {
        self.runs.max((runs_heard_from as f64 * self.share.0) as u64)
    }
}

/// When false alarms cost a dimension its automatic action.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Autonomy {
    pub per: Period,
    pub false_alarms: std::num::NonZeroU64,
    /// Of the escalations that operators have judged.
    pub share: Fraction,
}

impl Default for Autonomy {
    fn default() -> Self {
        Self {
            per: Period(Duration::from_hours(24)),
            false_alarms: const { std::num::NonZeroU64::new(5).unwrap() },
            share: Fraction(0.5),
        }
    }
}

impl Autonomy {
    pub fn is_withdrawn(&self, real: u64, false_alarms: u64) -> bool {
        false_alarms >= self.false_alarms.get()
            && false_alarms as f64 >= self.share.0 * (real + false_alarms) as f64
    }
}

/// What all of an agent's runs together may use in one window before an incident opens.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLimits {
    pub max_tokens: Option<u64>,
    pub max_dollars: Option<u64>,
    pub max_calls: Option<u64>,
    /// How many times its usual tokens or dollars make a spike.
    pub spike_ratio: std::num::NonZeroU32,
}

impl Default for AgentLimits {
    fn default() -> Self {
        Self {
            max_tokens: None,
            max_dollars: None,
            max_calls: None,
            spike_ratio: const { std::num::NonZeroU32::new(10).unwrap() },
        }
    }
}
