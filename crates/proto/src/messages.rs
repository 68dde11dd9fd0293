//! What the messages mean, where the server and its clients must agree.

use std::collections::BTreeMap;
use std::fmt;

use crate::{
    Claim, Code, Event, EventKind, Identity, Measure, OutageRule, Restriction, Run, Scope,
    Timestamp,
};

pub type Labels = BTreeMap<String, String>;

impl Event {
    /// Root first, parent last.
    pub fn ancestors(&self) -> &[Identity] {
        self.lineage.as_ref().map_or(&[], |lineage| &lineage.ancestors)
    }

    /// Whose run is at the top of this event's tree. Empty if that run has not been heard from.
    pub fn root_agent(&self) -> &str {
        self.ancestors().first().map_or(&self.agent, |root| &root.agent)
    }

    /// The run at the top of this event's tree.
    pub fn root(&self) -> &str {
        self.ancestors().first().map_or(&self.run, |root| &root.run)
    }

    pub fn identity(&self) -> Identity {
        Identity {
            agent: self.agent.clone(),
            version: self.version.clone(),
            labels: self.labels.clone(),
            run: self.run.clone(),
        }
    }

    pub fn tokens(&self) -> u64 {
        self.usage.map_or(0, |usage| usage.input_tokens.saturating_add(usage.output_tokens))
    }

    /// The `usage` and cost of a call are an estimate, not spend.
    pub fn is_call(&self) -> bool {
        matches!(self.kind(), EventKind::ModelCall | EventKind::ToolCall)
    }

    /// The tool that was called, or the outside input that was observed.
    pub fn source(&self) -> &str {
        match &self.origin {
            Some(origin) if self.kind() == EventKind::Observation => &origin.source,
            _ => &self.tool,
        }
    }

    pub fn failed(&self) -> bool {
        self.ok == Some(false) || self.kind() == EventKind::Error
    }
}

impl Run {
    pub fn is(&self, agent: &str, run: &str) -> bool {
        self.identity.as_ref().is_some_and(|it| it.agent == agent && it.run == run)
    }

    /// Root first, parent last.
    pub fn ancestors(&self) -> &[Identity] {
        self.lineage.as_ref().map_or(&[], |lineage| &lineage.ancestors)
    }
}

impl OutageRule {
    /// Whether `call` may go on, unrecorded, when no restriction is known to forbid it.
    pub fn permits(self, call: &Event) -> bool {
        match self {
            Self::Allow => true,
            Self::Deny => false,
            Self::Reads | Self::Unspecified => {
                call.read_only || call.kind() == EventKind::ModelCall
            }
        }
    }
}

impl Measure {
    /// The code with which checks are denied under this measure, if they are.
    pub fn denial(self) -> Option<Code> {
        match self {
            Self::Kill => Some(Code::Killed),
            Self::Pause => Some(Code::Paused),
            Self::Steer
            | Self::Reroute
            | Self::Rollback
            | Self::Suspend
            | Self::Tighten
            | Self::Unspecified => None,
        }
    }
}

impl Restriction {
    pub fn stops(&self) -> bool {
        self.measure().denial().is_some()
    }

    pub fn in_force(&self, now: Timestamp) -> bool {
        self.lifted_at.is_none() && self.expires_at.is_none_or(|expiry| now < expiry)
    }
}

impl Scope {
    pub fn fleet() -> Self {
        Self { fleet: true, ..Self::default() }
    }

    pub fn agent(agent: impl Into<String>) -> Self {
        Self { agent: agent.into(), ..Self::default() }
    }

    /// One agent's run, where others may use the same id.
    pub fn run_of(agent: impl Into<String>, run: impl Into<String>) -> Self {
        Self { agent: agent.into(), ..Self::run(run) }
    }

    pub fn run(run: impl Into<String>) -> Self {
        Self { run: run.into(), ..Self::default() }
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.subject, self.relation, self.object)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fleet = self.fleet.then(|| "the fleet".to_owned());
        let run = (!self.run.is_empty()).then(|| format!("run {}", self.run));
        let agent = (!self.agent.is_empty()).then(|| format!("agent {}", self.agent));
        let labels = self.labels.iter().map(|(key, value)| format!("{key}={value}"));
        f.write_str(
            &[fleet, run, agent].into_iter().flatten().chain(labels).collect::<Vec<_>>().join(", "),
        )
    }
}
