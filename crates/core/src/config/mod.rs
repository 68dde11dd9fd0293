//! The configuration file: what it may say, and which settings a given agent gets.

mod error;
mod proxy;
mod values;
mod written;

use std::sync::Arc;
use std::time::Duration;

use fleetward_proto::{Labels, OutageRule};
use foldhash::HashMap;
use parking_lot::RwLock;
use serde::Deserialize;

pub use self::error::ConfigError;
pub use self::error::parse as parse_yaml;
pub use self::proxy::ProxySettings;
pub use self::values::{Fraction, Period};
use self::written::Written;
use crate::budget::{Budgets, ReservationSettings};
use crate::detect::DetectorSettings;
use crate::fleet::{AgentLimits, FleetSettings};
use crate::gate::GateSettings;
use crate::judge::{Judges, Judging};
use crate::notify::Notifications;
use crate::policy::Policy;
use crate::prices::Prices;
use crate::retention::Retention;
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
    pub agent_limits: AgentLimits,
    pub gate: GateSettings,
    pub judging: Judging,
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

impl Capture {
    /// On the answer to a gRPC `Check`, this header says that the plane keeps the run's content.
    pub const HEADER: &str = "fleetward-keeps-content";
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For each agent of each token, at each gateway.
    pub events_per_second: std::num::NonZeroU32,
    /// How much of each argument or result is kept.
    pub kept_bytes: usize,
    /// How long a check waits for the detectors to read its run's earlier events.
    pub detector_wait: Period,
    /// How long a quiet run's window is kept.
    pub idle_run: Period,
    /// How long agents stay with one gateway before they connect again.
    pub connection_age: Period,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            events_per_second: const { std::num::NonZeroU32::new(500_000).unwrap() },
            kept_bytes: 16 << 10,
            detector_wait: Period(Duration::from_millis(500)),
            idle_run: Period(Duration::from_hours(2)),
            connection_age: Period(Duration::from_mins(10)),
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
    policy: Policy,
    budgets: Budgets,
    reservations: ReservationSettings,
    prices: Prices,
    retention: Retention,
    proxy: ProxySettings,
    fleet: FleetSettings,
    notifications: Notifications,
    judges: Judges,
    limits: Limits,
    remediation: Remediation,
}

impl File {
    fn all_settings(&self) -> impl Iterator<Item = &Settings> {
        std::iter::once(&self.defaults).chain(self.overrides.iter().map(|layer| &layer.set))
    }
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
    pub policy: Policy,
    pub budgets: Budgets,
    pub reservations: ReservationSettings,
    pub prices: Prices,
    pub retention: Retention,
    pub proxy: ProxySettings,
    pub fleet: FleetSettings,
    pub notifications: Notifications,
    pub judges: Judges,
    pub limits: Limits,
    pub remediation: Remediation,
    /// Every remediator that the file names, but for its own webhooks.
    pub remediators: Vec<String>,
    defaults: Arc<Settings>,
    overrides: Vec<Override<Written>>,
    written_defaults: Written,
    /// By the overrides that match, merged on first use.
    merged: RwLock<HashMap<Vec<usize>, Arc<Settings>>>,
}

impl Default for Config {
    fn default() -> Self {
        Self::new(File::default(), &Written::Nothing)
    }
}

impl Config {
    /// `name` is how errors refer to the file.
    pub fn parse(name: &str, yaml: &str) -> Result<Self, ConfigError> {
        let yaml = yaml.trim_start_matches('\u{feff}');
        let file: Option<File> = error::parse(name, yaml)?;
        let file = file.unwrap_or_default();
        let judges_used = file.all_settings().filter_map(|it| it.judging.judge.as_deref());
        file.judges.check(judges_used).map_err(|why| ConfigError::new(name, yaml, None, &why))?;
        let mut config = Self::new(file, &Written::parse(name, yaml)?);
        // With no place given no line is quoted, and the fault may be a pasted secret.
        config.notifications.check(&config.remediators).map_err(|why| {
            ConfigError::new(name, yaml, None, &format!("under `notifications`: {why}"))
        })?;
        config.remediators.retain(|name| config.notifications.webhook(name).is_none());
        for index in 0..config.overrides.len() {
            config.merge(&[index]).map_err(|cause| {
                let message = format!("override {} does not fit the defaults: {cause}", index + 1);
                ConfigError::new(name, yaml, None, &message)
            })?;
        }
        Ok(config)
    }

    fn new(file: File, written: &Written) -> Self {
        Self {
            version: ids::derive("cfg", &[&written.to_string()]),
            remediators: file.all_settings().filter_map(|it| it.remediator.clone()).collect(),
            policy: file.policy,
            budgets: file.budgets,
            reservations: file.reservations,
            prices: file.prices,
            retention: file.retention,
            proxy: file.proxy,
            fleet: file.fleet,
            notifications: file.notifications,
            judges: file.judges,
            limits: file.limits,
            remediation: file.remediation,
            defaults: Arc::new(file.defaults),
            overrides: std::iter::zip(file.overrides, written.get("overrides").items())
                .map(|(typed, written)| Override {
                    selector: typed.selector,
                    set: written.get("set").clone(),
                })
                .collect(),
            written_defaults: written.get("defaults").clone(),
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
        // Each layer was checked, and no setting's range depends on another's, so this cannot fail.
        let merged = self.merge(&matching);
        debug_assert!(merged.is_ok(), "valid layers made invalid settings: {merged:?}");
        let settings = merged.map_or_else(|_| Arc::clone(&self.defaults), Arc::new);
        self.merged.write().insert(matching, Arc::clone(&settings));
        settings
    }

    fn merge(&self, overrides: &[usize]) -> Result<Settings, ConfigError> {
        let mut written = self.written_defaults.clone();
        overrides.iter().for_each(|index| self.overrides[*index].set.lay_over(&mut written));
        error::parse("merged settings", &written.to_string()).map(Option::unwrap_or_default)
    }
}
