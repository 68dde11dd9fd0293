//! The `policy` section as it is written, and how the default fills in what it leaves out.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use super::Policy;
use super::contract::{Contracts, TrustLevel};
use super::identity::Agents;
use super::risk::{Risk, RiskSection};
use super::rules::Rules;
use super::safeguards::{Safeguards, SafeguardsSection};
use crate::config::{self, Config, ConfigError, Period};
use crate::memory::SettingsSection;

/// The default policy as a configuration file, with comments. It is the only source of defaults.
pub const DEFAULT: &str = include_str!("default.yaml");
const DEFAULT_NAME: &str = "the default policy";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Section {
    agents: Agents,
    tools: Contracts,
    trust: Trust,
    rules: Rules,
    safeguards: SafeguardsSection,
    risk: RiskSection,
    memory: SettingsSection,
    holds: Holds,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Trust {
    allow_up_to: Option<TrustLevel>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Holds {
    deadline: Option<Deadline>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Period")]
struct Deadline(Period);

impl TryFrom<Period> for Deadline {
    type Error = &'static str;

    fn try_from(period: Period) -> Result<Self, Self::Error> {
        if period.0.is_zero() || period.0 > std::time::Duration::from_hours(24 * 365) {
            return Err("a hold's deadline must be more than nothing and at most 365d");
        }
        Ok(Self(period))
    }
}

/// A configuration file, of which only the policy is read.
#[derive(Default, Deserialize)]
struct File<P> {
    #[serde(default)]
    policy: P,
}

impl From<Section> for Policy {
    fn from(written: Section) -> Self {
        const WHOLE: &str = "the default policy is valid and leaves nothing out";
        static DEFAULTS: LazyLock<File<Section>> =
            LazyLock::new(|| config::parse_yaml(DEFAULT_NAME, DEFAULT).expect(WHOLE));
        let default = &DEFAULTS.policy;
        let Deadline(Period(hold_deadline)) =
            written.holds.deadline.or(default.holds.deadline).expect(WHOLE);
        Self {
            agents: written.agents,
            contracts: written.tools,
            trusted_up_to: written.trust.allow_up_to.or(default.trust.allow_up_to).expect(WHOLE),
            rules: written.rules,
            safeguards: Safeguards::new(written.safeguards, &default.safeguards),
            risk: Risk::new(written.risk, &default.risk),
            memory: written.memory.or(&default.memory).expect(WHOLE),
            hold_deadline,
        }
    }
}

/// The policy of a configuration file with the defaults filled in, as a file of its own.
pub fn in_force(name: &str, yaml: &str) -> Result<Value, ConfigError> {
    let compiled = Config::parse(name, yaml)?.policy;
    let read = |name, yaml: &str| {
        let file: Option<File<Value>> = config::parse_yaml(name, yaml)?;
        Ok(file.unwrap_or_default().policy)
    };
    let mut policy = read(DEFAULT_NAME, DEFAULT)?;
    lay_over(read(name, yaml)?, &mut policy);
    // A low threshold also lowers those of the raised severities.
    lay_over(json!({ "risk": { "thresholds": compiled.risk.thresholds() } }), &mut policy);
    Ok(json!({ "policy": policy }))
}

fn lay_over(above: Value, below: &mut Value) {
    match (above, below) {
        (Value::Null, _) => {}
        (Value::Object(above), Value::Object(below)) => {
            for (key, value) in above {
                lay_over(value, below.entry(key).or_insert(Value::Null));
            }
        }
        (above, below) => *below = above,
    }
}

/// A whole number from `MIN` to `MAX`, or `never`, which is higher than all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Limit<const MIN: usize, const MAX: usize> {
    At(usize),
    #[default]
    Never,
}

impl<const MIN: usize, const MAX: usize> Limit<MIN, MAX> {
    pub fn is_reached_by(self, number: usize) -> bool {
        Self::At(number) >= self
    }
}

impl<const MIN: usize, const MAX: usize> fmt::Display for Limit<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(number) => number.fmt(f),
            Self::Never => f.write_str("never"),
        }
    }
}

impl<const MIN: usize, const MAX: usize> Serialize for Limit<MIN, MAX> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::At(number) => number.serialize(serializer),
            Self::Never => serializer.collect_str(self),
        }
    }
}

impl<'de, const MIN: usize, const MAX: usize> Deserialize<'de> for Limit<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = String::deserialize(deserializer)?;
        match written.parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self::At(number)),
            _ if written == "never" => Ok(Self::Never),
            _ => Err(de::Error::custom(format!(
                "expected a whole number from {MIN} to {MAX}, or `never`"
            ))),
        }
    }
}
