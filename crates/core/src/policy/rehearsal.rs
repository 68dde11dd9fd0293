//! Checks answered with no plane, as a gateway with no restrictions or budgets would answer them.

use fleetward_proto::{CheckResponse, Event, Severity, Timestamp, Verdict};
use serde_json::Value;

use crate::check::{self, Content, Situation};
use crate::{Config, Refusal, admit};

/// One run, from its start.
#[derive(Debug)]
pub struct Rehearsal<'c> {
    config: &'c Config,
    situation: Situation,
}

impl<'c> Rehearsal<'c> {
    pub fn new(config: &'c Config, severity: Severity) -> Self {
        Self { config, situation: Situation { severity, ..Situation::default() } }
    }

    /// Nothing is recorded, so the answer names no decision and no hold.
    pub fn check(&mut self, call: Event) -> Result<CheckResponse, Refusal> {
        let call = admit::as_call(call)?;
        let content = Content::of(&call)?;
        let call = self.admit(call)?;
        let answer = check::decide(&call, &content, &self.situation, self.config);
        if answer.verdict() == Verdict::Allow {
            self.config.policy.remember(&mut self.situation.memory, &call, &content.args);
        }
        Ok(answer)
    }

    pub fn change_state(&mut self, change: Event) -> Result<(), Refusal> {
        let change = self.admit(change)?;
        self.config.policy.remember(&mut self.situation.memory, &change, &Value::Null);
        Ok(())
    }

    /// The event as a gateway's policy sees it. Its arguments are judged apart, and whole.
    fn admit(&self, event: Event) -> Result<Event, Refusal> {
        let admitted =
            admit::admit(Event { args: None, ..event }, self.config, Timestamp::default());
        Ok(admitted?.event.unwrap_or_default())
    }
}
