//! The policy: what a call may do, decided before it runs.
//!
//! Identity, contracts, rules, safeguards and risk may each object to a call. The strictest
//! objection is the verdict, and among equals the first. `docs/policy.md` is the user's view.

mod condition;
mod contract;
mod destinations;
mod identity;
mod judgement;
mod observing;
mod pattern;
mod rehearsal;
mod risk;
mod rules;
mod safeguards;
mod scenario;
mod schema;
mod section;
mod states;

use std::time::Duration;

use fleetward_proto::{Event, EventKind, Severity};
use fleetward_risk::Assessment;
use serde::Deserialize;
use serde_json::Value;

use self::contract::{Contracts, Terms, TrustLevel};
use self::identity::Agents;
use self::judgement::Ruling;
pub use self::judgement::{Judgement, Outcome};
pub use self::pattern::Pattern;
pub use self::rehearsal::Rehearsal;
use self::risk::Risk;
use self::rules::Rules;
pub use self::safeguards::RunMemory;
use self::safeguards::Safeguards;
pub use self::scenario::{Ending, Scenario, Trial};
pub use self::schema::Schema;
use self::section::Section;
pub use self::section::{DEFAULT, in_force};
use crate::memory;

/// The `policy` section of the configuration, compiled.
#[derive(Debug, Deserialize)]
#[serde(from = "Section")]
pub struct Policy {
    agents: Agents,
    contracts: Contracts,
    trusted_up_to: TrustLevel,
    rules: Rules,
    safeguards: Safeguards,
    risk: Risk,
    pub memory: memory::Settings,
    hold_deadline: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Section::default().into()
    }
}

/// All that is known about a call.
#[derive(Clone, Copy)]
struct Call<'a> {
    event: &'a Event,
    args: &'a Value,
    terms: &'a Terms<'a>,
    assessment: &'a Assessment,
    severity: Severity,
}

impl Policy {
    /// Judges a call by its whole, unredacted arguments. `call` is the check's event without content.
    pub fn judge(
        &self,
        call: &Event,
        args: &Value,
        severity: Severity,
        memory: &RunMemory,
    ) -> Judgement {
        let terms = self.contracts.terms(call);
        let assessment = self.risk.assess(call, args, &terms);
        let call = Call { event: call, args, terms: &terms, assessment: &assessment, severity };

        let objections = [
            self.agents.objection(call.event),
            terms.objection(args, self.trusted_up_to),
            self.rules.objection(call),
            self.safeguards.objection(call, memory),
        ];
        let by_risk = || match self.risk.ruling(call) {
            held if held.outcome == Outcome::Hold => self.rules.exemption(call).unwrap_or(held),
            other => other,
        };
        let ruling = match Ruling::strictest(objections.into_iter().flatten()) {
            Some(denial) if denial.outcome == Outcome::Deny => denial,
            Some(hold) => Some(by_risk()).filter(|it| it.outcome == Outcome::Deny).unwrap_or(hold),
            None => by_risk(),
        };
        ruling.into_judgement(assessment.risk)
    }

    /// Whether judging or remembering this event involves its run's memory. If not, none is loaded.
    pub fn needs_memory(&self, event: &Event) -> bool {
        self.safeguards.needs_memory(event)
    }

    /// Takes in a call that was allowed, with its arguments, or an emitted `state_change`.
    pub fn remember(&self, memory: &mut RunMemory, event: &Event, args: &Value) {
        self.safeguards.remember(memory, event, args, &self.contracts.terms(event));
    }

    /// How long a hold waits for an answer, and an approval for its call.
    pub fn hold_deadline(&self) -> Duration {
        self.hold_deadline
    }

    /// Whether the tool's contract contradicts a caller who says that the call only reads.
    pub(crate) fn declares_a_change(&self, call: &Event) -> bool {
        self.contracts.terms(call).declare_a_change()
    }

    /// How an event's result breaks its tool's output schema. What a failure says is not output.
    pub(crate) fn output_violation(&self, event: &Event, result: &Value) -> Option<String> {
        if event.kind() != EventKind::ToolResult || event.ok == Some(false) {
            return None;
        }
        // Of an MCP result that is reported whole, only this part has a schema.
        let result = result.get("content").and(result.get("structuredContent")).unwrap_or(result);
        self.contracts.terms(event).output_violation(result).map(judgement::presentable)
    }
}

fn is_model_call(event: &Event) -> bool {
    // Naming a tool makes it a tool's call, whatever kind the caller gives.
    event.kind() == EventKind::ModelCall && event.tool.is_empty()
}
