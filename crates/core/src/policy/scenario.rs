//! A scripted run, and where the policy is expected to step in.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;

use fleetward_proto::{
    Contract, Decision, Event, EventKind, Json, Labels, Severity, Timestamp, Verdict,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Outcome, Policy, Rehearsal};
use crate::config::{self, ConfigError};
use crate::gate::{Case, Circumstances};
use crate::judge::{Dimension, Opinion, Question};
use crate::{Config, Refusal};

/// The name of the agent, unless one is given, and of the run.
const UNNAMED: &str = "scenario";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// Takes the place of the configuration that the scenario is run under.
    policy: Option<OwnPolicy>,
    agent: Option<String>,
    #[serde(default)]
    goal: String,
    #[serde(default)]
    version: String,
    #[serde(default)]
    labels: Labels,
    #[serde(default)]
    end_user: String,
    #[serde(default)]
    working_folder: String,
    #[serde(default)]
    severity: Severity,
    steps: Steps,
    expect: Expectation,
}

#[derive(Debug, Deserialize)]
#[serde(from = "Policy")]
struct OwnPolicy(Config);

impl From<Policy> for OwnPolicy {
    fn from(policy: Policy) -> Self {
        let mut config = Config::default();
        config.policy = policy;
        Self(config)
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Vec<Step>")]
struct Steps(Vec<Step>);

impl TryFrom<Vec<Step>> for Steps {
    type Error = &'static str;

    fn try_from(steps: Vec<Step>) -> Result<Self, Self::Error> {
        if steps.is_empty() { Err("a scenario needs at least one step") } else { Ok(Self(steps)) }
    }
}

/// A check or, if it has only a state, an emitted change of state.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    tool: String,
    model: String,
    args: Option<Value>,
    /// What the tool returns, if it is allowed.
    result: Option<Value>,
    state: String,
    contract: Option<Contract>,
    /// What a judge said once the step was done: the probability of each option.
    judged: BTreeMap<Dimension, BTreeMap<String, f64>>,
}

impl Step {
    /// What the gate makes of the judge's findings on this step, which is `event`.
    fn rulings(
        &self,
        event: &Event,
        case: &mut Case,
        config: &Config,
    ) -> Result<Vec<Decision>, Refusal> {
        let (subject, event) = (event.identity(), event.id.clone());
        let question = Question { judge: UNNAMED.into(), subject, event, ..Question::default() };
        let mut rulings = Vec::new();
        for (dimension, probabilities) in &self.judged {
            let opinion = Opinion::new(*dimension, probabilities).map_err(Refusal::invalid)?;
            let findings = [question.finding(*dimension, Ok(opinion))];
            let ruling =
                case.rule(&findings, config, |_| Circumstances::default(), Timestamp::default());
            rulings.extend(ruling.map(|ruling| ruling.decision));
        }
        Ok(rulings)
    }
}

/// How a run ends: allowed throughout, or held or denied at a step.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ending {
    pub verdict: Verdict,
    /// Counted from 1.
    pub step: Option<NonZeroUsize>,
    pub rule: Option<String>,
    /// The steps before that at which a judge's finding led to a warning.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warned_at: Vec<usize>,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.verdict.fmt(f)?;
        self.step.map_or(Ok(()), |step| write!(f, " at step {step}"))?;
        self.rule.as_ref().map_or(Ok(()), |rule| write!(f, " by {rule}"))?;
        self.warned_at.iter().try_for_each(|step| write!(f, ", warn at step {step}"))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
struct Expectation(Ending);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    verdict: Outcome,
    step: Option<NonZeroUsize>,
    rule: Option<String>,
    #[serde(default)]
    warned_at: Vec<usize>,
}

impl TryFrom<Written> for Expectation {
    type Error = &'static str;

    fn try_from(Written { verdict, step, rule, warned_at }: Written) -> Result<Self, Self::Error> {
        match verdict {
            Outcome::Allow if step.is_some() || rule.is_some() => {
                Err("`allow` means that every step passes, so it takes no `step` or `rule`")
            }
            Outcome::Hold | Outcome::Deny if step.is_none() => {
                Err("say at which `step` the run is stopped")
            }
            _ => Ok(Self(Ending { verdict: verdict.into(), step, rule, warned_at })),
        }
    }
}

/// What came of a scenario.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trial {
    pub passed: bool,
    pub expected: Ending,
    pub actual: Ending,
    /// Why the run was stopped, or else last warned of.
    pub reason: Option<String>,
}

impl Scenario {
    /// `name` is how errors refer to the file.
    pub fn parse(name: &str, yaml: &str) -> Result<Self, ConfigError> {
        config::parse_yaml(name, yaml)
    }

    /// Plays the steps up to the first hold or denial. Fails on one that a gateway would refuse.
    pub fn run(&self, config: &Config) -> Result<Trial, Refusal> {
        let config = self.policy.as_ref().map_or(config, |OwnPolicy(own)| own);
        let mut rehearsal = Rehearsal::new(config, self.severity);
        let (mut case, mut warned_at) = (Case::default(), Vec::new());
        let mut latest_ruling: Option<Decision> = None;
        for (number, step) in (1..).zip(&self.steps.0) {
            let at_step = |why: Refusal| Refusal::invalid(format!("step {number}: {}", why.reason));
            let event = Event { id: format!("step-{number}"), ..self.event(step) };
            if event.kind() == EventKind::StateChange {
                rehearsal.emit(event).map_err(at_step)?;
                continue;
            }
            let answer = rehearsal.check(event.clone()).map_err(at_step)?;
            let (verdict, rule, reason) = match latest_ruling.take_if(|_| case.is_contained()) {
                Some(pause) => (Verdict::Deny, pause.rule, pause.reason),
                None => (answer.verdict(), answer.rule, answer.reason),
            };
            if verdict != Verdict::Allow {
                let (step, rule) = (NonZeroUsize::new(number), Some(rule));
                return Ok(self.trial(Ending { verdict, step, rule, warned_at }, Some(reason)));
            }
            for ruling in step.rulings(&event, &mut case, config).map_err(at_step)? {
                warned_at.extend((ruling.verdict() == Verdict::Warn).then_some(number));
                latest_ruling = Some(ruling);
            }
            warned_at.dedup();
            if let Some(result) = step.result.clone() {
                let (kind, result) = (EventKind::ToolResult.into(), Some(result.into()));
                rehearsal.emit(Event { kind, result, ..event }).map_err(at_step)?;
            }
        }
        let ending = Ending { verdict: Verdict::Allow, step: None, rule: None, warned_at };
        Ok(self.trial(ending, latest_ruling.map(|ruling| ruling.reason)))
    }

    fn event(&self, step: &Step) -> Event {
        let only_a_state = step.tool.is_empty() && step.model.is_empty() && !step.state.is_empty();
        Event {
            kind: if only_a_state { EventKind::StateChange } else { EventKind::Unspecified }.into(),
            agent: self.agent.as_deref().unwrap_or(UNNAMED).to_owned(),
            version: self.version.clone(),
            labels: self.labels.clone(),
            run: UNNAMED.to_owned(),
            goal: self.goal.clone(),
            end_user: self.end_user.clone(),
            working_folder: self.working_folder.clone(),
            tool: step.tool.clone(),
            model: step.model.clone(),
            args: step.args.as_ref().map(|args| Json { text: args.to_string() }),
            state: step.state.clone(),
            contract: step.contract,
            ..Event::default()
        }
    }

    fn trial(&self, actual: Ending, reason: Option<String>) -> Trial {
        let Expectation(expected) = &self.expect;
        let passed = (expected.verdict, expected.step) == (actual.verdict, actual.step)
            && expected.warned_at == actual.warned_at
            && (expected.rule.is_none() || expected.rule == actual.rule);
        Trial { passed, expected: expected.clone(), actual, reason }
    }
}
