//! Which events are steps.

use fleetward_proto::{Decision, Event, EventKind, Verdict};
use serde::{Deserialize, Serialize};

use crate::check::is_refusal_of_the_call;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepKind {
    ToolResult,
    /// A check that policy denied.
    Denied,
    Message,
    Error,
    /// A model's failure, or its answer in a run that does nothing else.
    ModelResponse,
}

/// Picks the steps out of one run's events.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stepper {
    /// The model has answered, and no step has come of it yet.
    answered: bool,
}

impl Stepper {
    pub(crate) fn advance(&mut self, event: &Event, check: Option<&Decision>) -> Option<StepKind> {
        let kind = match event.kind() {
            _ if is_held_back(check) => return None,
            _ if is_denied(check) => StepKind::Denied,
            EventKind::ToolResult => StepKind::ToolResult,
            EventKind::Message => StepKind::Message,
            EventKind::Error => StepKind::Error,
            EventKind::ModelResponse if event.failed() => StepKind::ModelResponse,
            EventKind::ModelResponse => {
                let again = std::mem::replace(&mut self.answered, true);
                return again.then_some(StepKind::ModelResponse);
            }
            _ => return None,
        };
        self.answered = false;
        Some(kind)
    }
}

/// An attempt that a kill, an outage or a spent budget denied says nothing about the agent.
pub(super) fn is_held_back(check: Option<&Decision>) -> bool {
    is_denied(check) && !check.is_some_and(is_refusal_of_the_call)
}

fn is_denied(check: Option<&Decision>) -> bool {
    check.is_some_and(|check| check.verdict() == Verdict::Deny && !check.observed)
}
