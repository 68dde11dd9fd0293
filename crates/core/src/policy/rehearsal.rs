//! Checks answered with no plane, as a gateway with no restrictions or budgets would answer them.

use fleetward_proto::{CheckResponse, Event, EventKind, Severity, Timestamp, Verdict};
use serde_json::Value;

use crate::check::{self, Content, Situation};
use crate::memory::Sightings;
use crate::{Config, Refusal, admit};

/// One run, from its start.
#[derive(Debug)]
pub struct Rehearsal<'c> {
    config: &'c Config,
    situation: Situation,
    sightings: Sightings,
    events: i64,
}

impl<'c> Rehearsal<'c> {
    pub fn new(config: &'c Config, severity: Severity) -> Self {
        Self {
            config,
            situation: Situation { severity, ..Situation::default() },
            sightings: Sightings::default(),
            events: 0,
        }
    }

    /// Nothing is recorded, so the answer names no decision and no hold.
    pub fn check(&mut self, call: Event) -> Result<CheckResponse, Refusal> {
        let call = admit::as_call(call)?;
        let content = Content::of(&call)?;
        let call = self.admit(call)?;
        let policy = &self.config.policy;
        self.situation.concern = policy.inquiry(&call, &content.args).and_then(|inquiry| {
            inquiry.concern(&call, &self.sightings, &[], &policy.memory, Timestamp::default())
        });
        let answer = check::decide(&call, &content, &self.situation, self.config);
        if answer.verdict() == Verdict::Allow {
            self.config.policy.remember(&mut self.situation.memory, &call, &content.args);
        }
        Ok(answer)
    }

    /// Takes in an event that is no check: a change of state, a goal or a result.
    pub fn emit(&mut self, event: Event) -> Result<(), Refusal> {
        let event = self.admit(event)?;
        if event.kind() == EventKind::StateChange {
            self.config.policy.remember(&mut self.situation.memory, &event, &Value::Null);
        }
        Ok(())
    }

    /// The event as a gateway's policy sees it.
    fn admit(&mut self, event: Event) -> Result<Event, Refusal> {
        let admitted = admit::admit(event, self.config, Timestamp::default())?;
        let event = admitted.event.unwrap_or_default();
        self.events += 1;
        self.sightings.take_in(self.events, &event, &admitted.observed.unwrap_or_default());
        Ok(event)
    }
}
