//! The configuration file: what it may say, and which settings a given agent gets.

mod error;
mod values;

use std::sync::Arc;
use std::time::Duration;

use fleetward_proto::{Labels, OutageRule};
use foldhash::HashMap;
use parking_lot::RwLock;
use serde::Deserialize;
use serde_json::Value;

pub use self::error::ConfigError;
pub use self::values::{Fraction, Period};
use crate::detect::DetectorSettings;
use crate::gate::GateSettings;
use crate::{Subject, ids};

/// What may differ from one agent to the next.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub mode: Mode,
    pub capture: Capture,
    pub outage: OutageRule,
    /// The name of the endpoint that carries out this agent's remedies.
    pub remediator: Option<String>,
    pub detectors: DetectorSettings,
    pub gate: GateSettings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Enforce,
    /// Record what would have been stopped, and stop nothing. People's orders still bind.
    Observe,
}

impl Mode {
    pub fn outage_rule(self, configured: OutageRule) -> OutageRule {
        match self {
            Self::Enforce => configured,
            Self::Observe => OutageRule::Allow,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capture {
    /// Keep goals, arguments and results, redacted and cut to size.
    #[default]
    Content,
    /// Keep only their fingerprints.
    None,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For each token, at each gateway.
    pub events_per_second: std::num::NonZeroU32,
    /// How much of each argument or result is kept.
    pub kept_bytes: usize,
    /// How long a check waits for the detectors to read its run's earlier events.
    pub detector_wait: Period,
    /// How long a quiet run's window is kept.
    pub idle_run: Period,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            events_per_second: const { std::num::NonZeroU32::new(500_000).unwrap() },
            kept_bytes: 16 << 10,
            detector_wait: Period(Duration::from_millis(500)),
            idle_run: Period(Duration::from_hours(2)),
        }
    }
}

/// How remediators are called.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Remediation {
    pub deadline: Period,
    pub attempts: std::num::NonZeroU32,
    /// The wait before the second attempt. It doubles each time.
    pub backoff: Period,
}

impl Default for Remediation {
    fn default() -> Self {
        Self {
            deadline: Period(Duration::from_secs(10)),
            attempts: const { std::num::NonZeroU32::new(5).unwrap() },
            backoff: Period(Duration::from_millis(500)),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    defaults: Settings,
    overrides: Vec<Override<Settings>>,
    limits: Limits,
    remediation: Remediation,
}

/// The same file with its settings as written, so that an override changes only what it names.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Layers {
    defaults: Value,
    overrides: Vec<Override<Value>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Override<S> {
    #[serde(rename = "match")]
    selector: Selector,
    set: S,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selector {
    pub agent: Option<String>,
    pub labels: Labels,
}

impl Selector {
    pub fn matches(&self, subject: Subject<'_>) -> bool {
        self.agent.as_ref().is_none_or(|agent| agent == subject.agent)
            && subject.has_labels(&self.labels)
    }
}

#[derive(Debug)]
pub struct Config {
    /// A hash of the file's meaning. Every decision names it.
    pub version: String,
    pub limits: Limits,
    pub remediation: Remediation,
    /// Every remediator that the file names.
    pub remediators: Vec<String>,
    defaults: Arc<Settings>,
    overrides: Vec<Override<Value>>,
    written_defaults: Value,
    /// By the overrides that match, merged on first use.
    merged: RwLock<HashMap<Vec<usize>, Arc<Settings>>>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new(File::default(), Layers::default(), &Value::Null)
    }
}

impl Config {
    /// `name` is how errors refer to the file.
    pub fn parse(name: &str, yaml: &str) -> Result<Self, ConfigError> {
        let file: Option<File> = error::parse(name, yaml)?;
        let layers: Option<Layers> = error::parse(name, yaml)?;
        Ok(Self::new(
            file.unwrap_or_default(),
            layers.unwrap_or_default(),
            &error::parse(name, yaml)?,
        ))
    }

    fn new(file: File, layers: Layers, whole: &Value) -> Self {
        let all_settings =
            std::iter::once(&file.defaults).chain(file.overrides.iter().map(|layer| &layer.set));
        Self {
            version: ids::derive("cfg", &[&whole.to_string()]),
            remediators: all_settings.filter_map(|settings| settings.remediator.clone()).collect(),
            limits: file.limits,
            remediation: file.remediation,
            defaults: Arc::new(file.defaults),
            overrides: layers.overrides,
            written_defaults: layers.defaults,
            merged: RwLock::default(),
        }
    }

    /// The defaults, with every matching override laid over them in the file's order.
    pub fn settings(&self, subject: Subject<'_>) -> Arc<Settings> {
        let matches = |index: &usize| self.overrides[*index].selector.matches(subject);
        let matching: Vec<usize> = (0..self.overrides.len()).filter(matches).collect();
        if matching.is_empty() {
            return Arc::clone(&self.defaults);
        }
        if let Some(settings) = self.merged.read().get(&matching) {
            return Arc::clone(settings);
        }
        let mut written = self.written_defaults.clone();
        matching.iter().for_each(|index| lay_over(&mut written, &self.overrides[*index].set));
        // Each layer parsed alone and no field depends on another, so this cannot fail.
        let settings =
            Settings::deserialize(written).map_or_else(|_| Arc::clone(&self.defaults), Arc::new);
        self.merged.write().insert(matching, Arc::clone(&settings));
        settings
    }
}

/// Maps merge key by key; anything else is replaced.
fn lay_over(below: &mut Value, above: &Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            above
                .iter()
                .for_each(|(key, value)| lay_over(below.entry(key).or_insert(Value::Null), value));
        }
        (below, above) => *below = above.clone(),
    }
}
