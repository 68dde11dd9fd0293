//! A declared state machine, and where a run is in it.

use std::collections::BTreeMap;
use std::fmt;

use fleetward_proto::Event;
use serde::{Deserialize, Serialize};

use super::Call;
use super::judgement::Ruling;
use super::pattern::{Pattern, fold};

const RULE: &str = "state_machine";

/// A state's name, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String")]
pub(super) struct State(String);

impl From<String> for State {
    fn from(name: String) -> Self {
        Self(fold(&name).into_owned())
    }
}

impl State {
    fn claimed_by(event: &Event) -> Option<Self> {
        Some(Self::from(event.state.clone())).filter(|state| !state.0.is_empty())
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// The last state that the run was allowed to enter. `None` is the initial one.
    state: Option<State>,
    /// Where the run has since said that it went, though it may not.
    strayed_to: Option<State>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StateMachine {
    /// Without any, it governs every agent.
    #[serde(default)]
    agents: Vec<Pattern>,
    initial: State,
    /// If there are any, all other moves are forbidden.
    #[serde(default)]
    transitions: BTreeMap<State, Vec<State>>,
    #[serde(default)]
    forbidden: Vec<Move>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Move {
    from: Pattern,
    to: Pattern,
}

impl StateMachine {
    pub fn governs(&self, agent: &str) -> bool {
        let agent = fold(agent);
        self.agents.is_empty() || self.agents.iter().any(|pattern| pattern.covers(&agent))
    }

    fn current<'a>(&'a self, progress: &'a Progress) -> &'a State {
        progress.state.as_ref().unwrap_or(&self.initial)
    }

    fn permits(&self, from: &State, to: &State) -> bool {
        let listed = self.transitions.is_empty()
            || self.transitions.get(from).is_some_and(|next| next.contains(to));
        let forbidden =
            self.forbidden.iter().any(|it| it.from.covers(&from.0) && it.to.covers(&to.0));
        from == to || (listed && !forbidden)
    }

    pub fn objection(&self, call: Call<'_>, progress: &Progress) -> Option<Ruling<'static>> {
        let (from, claimed) = (self.current(progress), State::claimed_by(call.event));
        let reason = match (call.terms.state(), claimed.as_ref(), &progress.strayed_to) {
            (_, _, Some(to)) => format!(
                "this run went from {from} to {to}, which is forbidden; it must first go back"
            ),
            (Some(declared), Some(claimed), _) if declared != claimed => {
                format!("`{}` enters the state {declared}, not {claimed}", call.event.tool)
            }
            (Some(to), _, _) | (_, Some(to), _) if !self.permits(from, to) => {
                format!("going from {from} to {to} is forbidden")
            }
            _ => return None,
        };
        Some(Ruling::deny(RULE, reason))
    }

    /// An emitted change cannot be refused, so a forbidden one is kept against the run's next calls.
    pub fn advance(&self, progress: &mut Progress, event: &Event, declared: Option<&State>) {
        let Some(to) = declared.cloned().or_else(|| State::claimed_by(event)) else { return };
        if self.permits(self.current(progress), &to) {
            *progress = Progress { state: Some(to), strayed_to: None };
        } else {
            progress.strayed_to = Some(to);
        }
    }
}
