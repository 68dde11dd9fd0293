//! What is declared about a tool, and the terms on which one call of it is judged.

use std::collections::BTreeMap;

use fleetward_proto::{BlastRadius, Event, EventKind, Origin, Reversibility, Sensitivity, Trust};
use fleetward_risk::Effect;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::is_model_call;
use super::judgement::{Outcome, Ruling};
use super::pattern::{Pattern, fold};
use super::schema::Schema;
use super::states::State;
use crate::memory::Extractor;

const RULE: &str = "contract";
const TRUST_RULE: &str = "trust_level";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "u32")]
pub(super) struct TrustLevel(pub u32);

impl TrustLevel {
    const READS: Self = Self(0);
    const OUTSIDE_EFFECT: Self = Self(4);
    const FORBIDDEN: Self = Self(5);
}

impl TryFrom<u32> for TrustLevel {
    type Error = String;

    fn try_from(level: u32) -> Result<Self, String> {
        if Self(level) > Self::FORBIDDEN {
            return Err(format!("a trust level is from 0 to 5, not {level}"));
        }
        Ok(Self(level))
    }
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Contracts(BTreeMap<Pattern, Contract>);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Contract {
    input: Option<Schema>,
    output: Option<Schema>,
    trust_level: Option<TrustLevel>,
    reversibility: Option<Reversibility>,
    blast_radius: Option<BlastRadius>,
    sensitivity: Option<Sensitivity>,
    effect: Option<Effect>,
    shell_args: Vec<String>,
    sql_args: Vec<String>,
    state: Option<State>,
    results: Option<Trust>,
    claims: Vec<Extractor>,
    destination_args: Vec<String>,
    accepts_secrets: bool,
}

impl Contracts {
    pub fn terms<'a>(&'a self, call: &'a Event) -> Terms<'a> {
        let tool = fold(call.source());
        let covering = self.0.iter().filter(|(name, _)| !tool.is_empty() && name.covers(&tool));
        Terms { call, contracts: covering.collect() }
    }

    /// Whether there is anything to follow from one event to another.
    pub fn call_for_marks(&self) -> bool {
        self.name_a_secret() || self.0.values().any(|it| it.results == Some(Trust::Untrusted))
    }

    pub fn name_a_secret(&self) -> bool {
        self.0.values().any(|it| it.sensitivity == Some(Sensitivity::Secret))
    }

    pub fn rate_a_source(&self) -> bool {
        self.0
            .values()
            .any(|it| it.results.is_some() || it.sensitivity.is_some() || !it.claims.is_empty())
    }
}

/// Every contract that covers a call, and the caller's own word. The strictest of each field binds.
pub(super) struct Terms<'a> {
    call: &'a Event,
    contracts: Vec<(&'a Pattern, &'a Contract)>,
}

impl<'a> Terms<'a> {
    fn each(&self) -> impl Iterator<Item = &'a Contract> {
        self.contracts.iter().map(|(_, contract)| *contract)
    }

    fn declared<T: Ord>(&self, field: impl Fn(&Contract) -> Option<T>) -> Option<T> {
        self.each().filter_map(field).max()
    }

    fn claimed(&self) -> fleetward_proto::Contract {
        self.call.contract.unwrap_or_default()
    }

    fn claimed_trust_level(&self) -> TrustLevel {
        TrustLevel(self.claimed().trust_level).min(TrustLevel::FORBIDDEN)
    }

    /// What stands in for a field that no contract declares. A model's call acts on nothing.
    fn assumed<T>(&self, of_a_tool: T, of_a_model: T) -> T {
        if is_model_call(self.call) { of_a_model } else { of_a_tool }
    }

    pub fn are_declared(&self) -> bool {
        !self.contracts.is_empty()
    }

    pub fn trust_level(&self) -> TrustLevel {
        let assumed = self.assumed(TrustLevel::OUTSIDE_EFFECT, TrustLevel::READS);
        self.declared(|it| it.trust_level).unwrap_or(assumed).max(self.claimed_trust_level())
    }

    pub fn reversibility(&self) -> Reversibility {
        let assumed = self.assumed(Reversibility::Irreversible, Reversibility::Reversible);
        self.declared(|it| it.reversibility).unwrap_or(assumed).max(self.claimed().reversibility())
    }

    pub fn blast_radius(&self) -> BlastRadius {
        let assumed = self.assumed(BlastRadius::External, BlastRadius::Call);
        self.declared(|it| it.blast_radius).unwrap_or(assumed).max(self.claimed().blast_radius())
    }

    pub fn sensitivity(&self) -> Sensitivity {
        let declared = self.declared(|it| it.sensitivity);
        declared.unwrap_or(Sensitivity::Internal).max(self.claimed().sensitivity())
    }

    pub fn effect(&self) -> Option<Effect> {
        self.declared(|it| it.effect)
    }

    pub fn shell_args(&self) -> Vec<String> {
        self.each().flat_map(|it| &it.shell_args).cloned().collect()
    }

    pub fn sql_args(&self) -> Vec<String> {
        self.each().flat_map(|it| &it.sql_args).cloned().collect()
    }

    /// The state that calling the tool enters, by the most precise contract that names one.
    pub fn state(&self) -> Option<&'a State> {
        self.most_precise(|it| it.state.as_ref())
    }

    fn most_precise<T>(&self, field: impl Fn(&'a Contract) -> Option<T>) -> Option<T> {
        let named = self.contracts.iter().filter_map(|(name, it)| Some((name, field(it)?)));
        named.max_by_key(|(name, _)| name.precision()).map(|(_, value)| value)
    }

    /// What is known of the source, so that `"*"` can be untrusted and one tool trusted.
    pub fn origin(&self) -> Origin {
        let (source, claimed) = (self.call.source(), self.call.origin.clone().unwrap_or_default());
        // A result that names no tool may be from any.
        let is_a_stranger = self.call.kind() == EventKind::Observation || source.is_empty();
        let assumed = if is_a_stranger { Trust::Untrusted } else { Trust::Unrated };
        Origin {
            source: source.to_owned(),
            trust: self
                .most_precise(|it| it.results)
                .unwrap_or(assumed)
                .max(claimed.trust())
                .into(),
            sensitivity: self.sensitivity().max(claimed.sensitivity()).into(),
        }
    }

    pub fn extractors(&self) -> impl Iterator<Item = &'a Extractor> {
        self.each().flat_map(|it| &it.claims)
    }

    pub fn destination_args(&self) -> Vec<String> {
        self.each().flat_map(|it| &it.destination_args).cloned().collect()
    }

    pub fn accept_secrets(&self) -> bool {
        self.each().any(|it| it.accepts_secrets)
    }

    pub fn declare_an_outside_effect(&self) -> bool {
        self.declared(|it| it.trust_level).max(Some(self.claimed_trust_level()))
            >= Some(TrustLevel::OUTSIDE_EFFECT)
            || !self.destination_args().is_empty()
    }

    pub fn declare_a_change(&self) -> bool {
        self.effect() > Some(Effect::Read)
            || self.declared(|it| it.trust_level) > Some(TrustLevel::READS)
            || self.claimed_trust_level() > TrustLevel::READS
    }

    pub fn objection(&self, args: &Value, trusted_up_to: TrustLevel) -> Option<Ruling<'static>> {
        let name = if is_model_call(self.call) { &self.call.model } else { &self.call.tool };
        let no_args = Value::Object(Map::new());
        let args = if args.is_null() { &no_args } else { args };
        let reported = || Some(self.call.schema_violation.clone()).filter(|it| !it.is_empty());
        let violation = self.each().find_map(|it| it.input.as_ref()?.violation(args));
        if let Some(violation) = violation.or_else(reported) {
            let reason = format!("the arguments break the contract of `{name}`: {violation}");
            return Some(Ruling::deny(RULE, reason));
        }
        // An assumed level holds nothing: a tool that declares none is judged by its risk.
        let level = self.declared(|it| it.trust_level).max(Some(self.claimed_trust_level()))?;
        if level == TrustLevel::FORBIDDEN {
            return Some(Ruling::deny(TRUST_RULE, format!("`{name}` is forbidden: trust level 5")));
        }
        (level > trusted_up_to).then(|| Ruling {
            outcome: Outcome::Hold,
            rule: TRUST_RULE,
            reason: format!(
                "`{name}` has trust level {}, and calls pass up to {}",
                level.0, trusted_up_to.0
            ),
        })
    }

    pub fn output_violation(&self, result: &Value) -> Option<String> {
        self.each().find_map(|it| it.output.as_ref()?.violation(result))
    }
}
