//! The policy: what a call may do, decided before it runs.

use std::time::Duration;

use fleetward_proto::{Code, Event, Severity, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The `policy` section of the configuration, compiled.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {}

/// The policy's answer, before restrictions, approvals and budgets have their say.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// `Allow`, `Hold` or `Deny`.
    pub verdict: Verdict,
    /// `None` for an allow.
    pub code: Option<Code>,
    pub rule: String,
    /// One sentence, with no secret in it.
    pub reason: String,
    pub risk: u32,
}

/// What the safeguards remember about a run from one check to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunMemory {}

impl Policy {
    /// Judges a call by its whole, unredacted arguments. `call` is the check's event without content.
    pub fn judge(
        &self,
        _call: &Event,
        _args: &Value,
        _severity: Severity,
        _memory: &RunMemory,
    ) -> Judgement {
        Judgement {
            verdict: Verdict::Allow,
            code: None,
            rule: "default".into(),
            reason: "nothing restricts this run".into(),
            risk: 0,
        }
    }

    /// Whether judging or remembering this event involves its run's memory. If not, none is loaded.
    pub fn needs_memory(&self, _event: &Event) -> bool {
        false
    }

    /// Takes in a call that was allowed, with its arguments, or an emitted `state_change`.
    pub fn remember(&self, _memory: &mut RunMemory, _event: &Event, _args: &Value) {}

    /// How long a hold waits for an answer, and an approval for its call.
    pub fn hold_deadline(&self) -> Duration {
        Duration::from_mins(15)
    }
}
