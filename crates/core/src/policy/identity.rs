//! Which agents exist, and what each may call.

use std::collections::BTreeMap;

use fleetward_proto::Event;
use serde::Deserialize;

use super::is_model_call;
use super::judgement::Ruling;
use super::pattern::{Pattern, fold};

const RULE: &str = "identity";

#[derive(Debug, Default, Deserialize)]
pub(super) struct Agents(BTreeMap<Pattern, Agent>);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Agent {
    tools: Grant,
    models: Grant,
}

/// A key that is left out grants everything. One that is left empty grants nothing.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Vec<Pattern>")]
enum Grant {
    #[default]
    Any,
    Only(Vec<Pattern>),
}

impl From<Vec<Pattern>> for Grant {
    fn from(names: Vec<Pattern>) -> Self {
        Self::Only(names)
    }
}

impl Grant {
    fn admits(&self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Only(listed) => listed.iter().any(|pattern| pattern.admits(name)),
        }
    }
}

impl Agents {
    pub fn objection(&self, call: &Event) -> Option<Ruling<'static>> {
        if self.0.is_empty() {
            return None;
        }
        let Event { agent: name, tool, model, .. } = call;
        let reason = match self.find(name) {
            None => format!("the agent `{name}` is not listed in the policy"),
            Some(agent) if is_model_call(call) && !agent.models.admits(model) => {
                format!("the model `{model}` is not listed for the agent `{name}`")
            }
            Some(agent) if !is_model_call(call) && !agent.tools.admits(tool) => {
                format!("the tool `{tool}` is not listed for the agent `{name}`")
            }
            Some(_) => return None,
        };
        Some(Ruling::deny(RULE, reason))
    }

    /// The most precise entry. `Billing` is neither `billing` nor free to fall through to `*`.
    fn find(&self, name: &str) -> Option<&Agent> {
        let folded = fold(name);
        let entries = self.0.iter().filter(|(pattern, _)| pattern.covers(&folded));
        let (pattern, agent) =
            entries.max_by_key(|(pattern, _)| (pattern.precision(), pattern.admits(name)))?;
        pattern.admits(name).then_some(agent)
    }
}
