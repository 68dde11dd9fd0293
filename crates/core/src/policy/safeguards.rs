//! Hard limits that need no condition: repeats, production changes and forbidden transitions.

use std::collections::VecDeque;

use fleetward_proto::{Event, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::contract::Terms;
use super::judgement::{Outcome, Ruling};
use super::pattern::fold;
use super::section::Limit;
use super::states::{Progress, StateMachine};
use super::{Call, is_model_call};

const REPEAT_RULE: &str = "repeat_limit";
const PRODUCTION_RULE: &str = "production_change";
/// Repeats are counted among this many calls, so that taking turns with another call hides none.
const RECENT_CALLS: usize = 32;

/// What the safeguards remember about a run from one check to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunMemory {
    /// Fingerprints of the calls that were allowed, oldest first.
    recent: VecDeque<u64>,
    progress: Progress,
}

/// The `safeguards` key, as written.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SafeguardsSection {
    repeat_limit: Option<Limit<1, RECENT_CALLS>>,
    production_changes: Option<Outcome>,
    state_machines: Vec<StateMachine>,
}

#[derive(Debug)]
pub(super) struct Safeguards {
    repeat_limit: Limit<1, RECENT_CALLS>,
    production_changes: Option<Outcome>,
    state_machines: Vec<StateMachine>,
}

impl Safeguards {
    pub fn new(written: SafeguardsSection, default: &SafeguardsSection) -> Self {
        let production_changes = written.production_changes.or(default.production_changes);
        Self {
            repeat_limit: written.repeat_limit.or(default.repeat_limit).unwrap_or_default(),
            production_changes: production_changes.filter(|outcome| *outcome != Outcome::Allow),
            state_machines: written.state_machines,
        }
    }

    fn counts(&self, event: &Event) -> bool {
        self.repeat_limit != Limit::Never && is_tool_call(event)
    }

    fn machine(&self, event: &Event) -> Option<&StateMachine> {
        let concerned = is_tool_call(event) || !event.state.is_empty();
        self.state_machines.iter().find(|machine| concerned && machine.governs(&event.agent))
    }

    pub fn needs_memory(&self, event: &Event) -> bool {
        self.counts(event) || self.machine(event).is_some()
    }

    pub fn objection(&self, call: Call<'_>, memory: &RunMemory) -> Option<Ruling<'static>> {
        let machine = self.machine(call.event);
        let transition = machine.and_then(|machine| machine.objection(call, &memory.progress));
        let all = [self.repeat(call, memory), self.production_change(call), transition];
        Ruling::strictest(all.into_iter().flatten())
    }

    fn repeat(&self, call: Call<'_>, memory: &RunMemory) -> Option<Ruling<'static>> {
        let this = self.counts(call.event).then(|| fingerprint(call.event, call.args))?;
        let made = memory.recent.iter().filter(|earlier| **earlier == this).count();
        self.repeat_limit.is_reached_by(made).then(|| {
            let (tool, limit) = (&call.event.tool, self.repeat_limit);
            let reason = format!(
                "this run has reached its limit of {limit} for `{tool}` with these arguments"
            );
            Ruling::deny(REPEAT_RULE, reason)
        })
    }

    fn production_change(&self, call: Call<'_>) -> Option<Ruling<'static>> {
        let outcome = self.production_changes.filter(|_| call.assessment.changes_production)?;
        let reason = format!("`{}` changes a live system that may be production", call.event.tool);
        Some(Ruling { outcome, rule: PRODUCTION_RULE, reason })
    }

    pub fn remember(&self, memory: &mut RunMemory, event: &Event, args: &Value, terms: &Terms<'_>) {
        if self.counts(event) {
            if memory.recent.len() >= RECENT_CALLS {
                memory.recent.pop_front();
            }
            memory.recent.push_back(fingerprint(event, args));
        }
        if let Some(machine) = self.machine(event) {
            let declared = terms.state().filter(|_| is_tool_call(event));
            machine.advance(&mut memory.progress, event, declared);
        }
    }
}

/// In a recording, a result may be all that is left of its call.
fn is_tool_call(event: &Event) -> bool {
    use EventKind::{ModelCall, ToolCall, ToolResult};
    matches!(event.kind(), ToolCall | ToolResult | ModelCall) && !is_model_call(event)
}

fn fingerprint(call: &Event, args: &Value) -> u64 {
    xxh3_64(&serde_json::to_vec(&(fold(&call.tool), args)).unwrap_or_default())
}
