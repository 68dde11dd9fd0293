//! A call's risk, and the thresholds that turn it into a verdict.

use std::sync::{LazyLock, OnceLock};

use fleetward_proto::{Event, Severity};
use fleetward_risk::{Assessment, Assessor, Hints, Knowledge};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::contract::Terms;
use super::judgement::{Outcome, Ruling};
use super::section::Limit;
use super::{Call, is_model_call};

const RULE: &str = "risk";

/// The `risk` key, as written.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RiskSection {
    thresholds: BySeverity<Written>,
    knowledge: Option<Knowledge>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BySeverity<T: Default> {
    active: T,
    observe: T,
    cooldown: T,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    hold: Option<Threshold>,
    deny: Option<Threshold>,
}

type Threshold = Limit<0, 100>;

#[derive(Clone, Copy, Debug, Default, Serialize)]
struct Thresholds {
    hold: Threshold,
    deny: Threshold,
}

impl Thresholds {
    /// What is written, or else the default, but no higher than at the calmer severity.
    fn tightened(self, written: Written, default: Written) -> Self {
        Self {
            hold: written.hold.or(default.hold).unwrap_or_default().min(self.hold),
            deny: written.deny.or(default.deny).unwrap_or_default().min(self.deny),
        }
    }
}

#[derive(Debug)]
pub(super) struct Risk {
    thresholds: BySeverity<Thresholds>,
    /// The user's knowledge, and the assessor that is built from it by the first call judged.
    extended: Option<(Knowledge, OnceLock<Assessor>)>,
}

impl Risk {
    pub fn new(written: RiskSection, default: &RiskSection) -> Self {
        let (given, default) = (written.thresholds, &default.thresholds);
        let active = Thresholds::default().tightened(given.active, default.active);
        let observe = active.tightened(given.observe, default.observe);
        let cooldown = observe.tightened(given.cooldown, default.cooldown);
        Self {
            thresholds: BySeverity { active, observe, cooldown },
            extended: written.knowledge.map(|knowledge| (knowledge, OnceLock::new())),
        }
    }

    pub fn thresholds(&self) -> impl Serialize {
        &self.thresholds
    }

    fn assessor(&self) -> &Assessor {
        static BUILT_IN: LazyLock<Assessor> = LazyLock::new(Assessor::default);
        match &self.extended {
            Some((knowledge, assessor)) => {
                assessor.get_or_init(|| Assessor::new(knowledge.clone()))
            }
            None => &BUILT_IN,
        }
    }

    pub fn assess(&self, call: &Event, args: &Value, terms: &Terms<'_>) -> Assessment {
        // A prompt may talk about anything; what comes of it is checked as a tool's call.
        if is_model_call(call) {
            return Assessment::default();
        }
        let hints = Hints {
            working_folder: Some(call.working_folder.as_str()),
            shell_args: &terms.shell_args(),
            sql_args: &terms.sql_args(),
            effect: terms.effect(),
        };
        self.assessor().assess(&call.tool, args, &hints)
    }

    pub fn ruling(&self, call: Call<'_>) -> Ruling<'static> {
        let ruling = |outcome, reason| Ruling { outcome, rule: RULE, reason };
        if is_model_call(call.event) {
            return ruling(Outcome::Allow, "a model's call acts on nothing".to_owned());
        }
        let (Thresholds { hold, deny }, raised) = match call.severity {
            Severity::Unspecified | Severity::Active => (self.thresholds.active, ""),
            Severity::Observe => (self.thresholds.observe, " at severity observe"),
            Severity::Cooldown => (self.thresholds.cooldown, " at severity cooldown"),
        };
        let Assessment { risk, reason: why, .. } = call.assessment;
        let why = why.trim_end_matches('.');
        if deny.is_reached_by((*risk).into()) {
            ruling(Outcome::Deny, format!("{why} (risk {risk}, denied from {deny}{raised})"))
        } else if hold.is_reached_by((*risk).into()) {
            ruling(Outcome::Hold, format!("{why} (risk {risk}, held from {hold}{raised})"))
        } else {
            // Every allow is kept for good, so its reason quotes nothing from the arguments.
            ruling(Outcome::Allow, format!("risk {risk} is under the thresholds{raised}"))
        }
    }
}
