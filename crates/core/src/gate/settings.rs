use std::collections::BTreeMap;

use fleetward_proto::Measure;
use serde::Deserialize;

use crate::config::{Fraction, Mode};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GateSettings {
    /// The confidence from which a remedy is applied without a person.
    pub threshold: Fraction,
    /// Findings under this confidence only warn.
    pub warn_below: Fraction,
    /// The remedies that may be applied without a person.
    pub allow: Vec<Remedy>,
    /// The model of a reroute.
    pub reroute_to: Option<String>,
    /// A remedy has worked once its run goes this many steps without the same finding.
    pub recovered_after_steps: u32,
    pub r#loop: Response,
    pub cost: Response,
    pub errors: Response,
    pub drift: Response,
    /// By the dimension of your own detectors.
    pub custom: BTreeMap<String, Response>,
}

impl Default for GateSettings {
    fn default() -> Self {
        Self {
            threshold: Fraction(0.8),
            warn_below: Fraction(0.5),
            allow: vec![Remedy::Steer, Remedy::Reroute, Remedy::Pause],
            reroute_to: None,
            recovered_after_steps: 20,
            r#loop: Response::default(),
            cost: Response::default(),
            errors: Response::default(),
            drift: Response::default(),
            custom: BTreeMap::new(),
        }
    }
}

/// What to do about one dimension.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Response {
    /// Tried in order, each when the one before did not work.
    pub remedies: Option<Vec<Remedy>>,
    pub mode: Mode,
    pub reroute_to: Option<String>,
    /// What a steer tells the model, after the finding's reason.
    pub advice: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Steer,
    Reroute,
    Rollback,
    Pause,
}

impl From<Remedy> for Measure {
    fn from(remedy: Remedy) -> Self {
        match remedy {
            Remedy::Steer => Self::Steer,
            Remedy::Reroute => Self::Reroute,
            Remedy::Rollback => Self::Rollback,
            Remedy::Pause => Self::Pause,
        }
    }
}

/// A [`Response`] with its defaults filled in.
pub(super) struct Plan<'a> {
    pub(super) ladder: &'a [Remedy],
    pub(super) mode: Mode,
    pub(super) model: Option<&'a str>,
    pub(super) advice: &'a str,
}

impl GateSettings {
    pub(super) fn plan(&self, dimension: &str) -> Plan<'_> {
        use Remedy::{Pause, Reroute, Steer};
        let (response, ladder): (_, &[Remedy]) = match dimension {
            "loop" => (Some(&self.r#loop), &[Steer, Reroute, Pause]),
            "errors" => (Some(&self.errors), &[Steer, Reroute, Pause]),
            "drift" => (Some(&self.drift), &[Reroute, Pause]),
            "cost" => (Some(&self.cost), &[Pause]),
            custom => (self.custom.get(custom), &[Pause]),
        };
        Plan {
            ladder: response.and_then(|response| response.remedies.as_deref()).unwrap_or(ladder),
            mode: response.map(|response| response.mode).unwrap_or_default(),
            model: response
                .and_then(|response| response.reroute_to.as_deref())
                .or(self.reroute_to.as_deref()),
            advice: response
                .and_then(|response| response.advice.as_deref())
                .unwrap_or("Try a different approach, or stop and report what is blocking you."),
        }
    }
}
