//! What an agent reports, and what it asks to do.

use std::fmt::Display;
use std::time::Duration;

use fleetward_proto::{self as proto, Claim, EventKind, Json, Origin, Sensitivity, Trust, Usage};
use serde::Serialize;

use crate::Refusal;

/// Something that happened in a run. The run adds its identity and an id.
#[derive(Clone, Debug)]
#[must_use = "an event is recorded only when it is emitted"]
pub struct Event(pub(crate) proto::Event);

impl Event {
    /// A tool call that was not checked, with what it returned.
    pub fn tool_result(
        tool: impl Into<String>,
        args: impl Serialize,
        result: impl Serialize,
    ) -> Self {
        let Self(event) = Self::new(EventKind::ToolResult, result).ok(true);
        let args = Some(json(args).unwrap_or_else(|error| why_not(&error)));
        Self(proto::Event { tool: tool.into(), args, ..event })
    }

    /// A tool call that was not checked, with why it failed.
    pub fn tool_error(tool: impl Into<String>, args: impl Serialize, error: impl Display) -> Self {
        Self::tool_result(tool, args, error.to_string()).ok(false)
    }

    pub fn model_response(model: impl Into<String>, answer: impl Serialize) -> Self {
        Self::new(EventKind::ModelResponse, answer).model(model).ok(true)
    }

    /// Input that no call asked for, such as a webhook or an email. `source` is declared in the
    /// policy like a tool, and is untrusted otherwise.
    pub fn observation(source: impl Into<String>, content: impl Serialize) -> Self {
        let Self(event) = Self::new(EventKind::Observation, content);
        let origin = Some(Origin { source: source.into(), ..Origin::default() });
        Self(proto::Event { origin, ..event })
    }

    pub fn message(content: impl Serialize) -> Self {
        Self::new(EventKind::Message, content)
    }

    pub fn error(error: impl Display) -> Self {
        Self::new(EventKind::Error, error.to_string())
    }

    /// The run is now in this state of the policy's state machine.
    pub fn state_change(state: impl Into<String>) -> Self {
        let kind = EventKind::StateChange.into();
        Self(proto::Event { kind, state: state.into(), ..proto::Event::default() })
    }

    pub fn custom(content: impl Serialize) -> Self {
        Self::new(EventKind::Custom, content)
    }

    pub(crate) fn new(kind: EventKind, content: impl Serialize) -> Self {
        let written = json(content);
        let result_incomplete = written.is_err();
        let result = Some(written.unwrap_or_else(|error| why_not(&error)));
        Self(proto::Event { kind: kind.into(), result, result_incomplete, ..Default::default() })
    }

    /// Strangers can have written this result, whatever the policy says of its source.
    pub fn untrusted(mut self) -> Self {
        self.0.origin.get_or_insert_default().set_trust(Trust::Untrusted);
        self
    }

    /// Raises what the policy says of this result's source. It cannot lower it.
    pub fn sensitivity(mut self, sensitivity: Sensitivity) -> Self {
        self.0.origin.get_or_insert_default().set_sensitivity(sensitivity);
        self
    }

    /// A statement for which this event's content is the evidence.
    pub fn claim(
        self,
        subject: impl Into<String>,
        relation: impl Into<String>,
        object: impl Into<String>,
    ) -> Self {
        let (subject, relation, object) = (subject.into(), relation.into(), object.into());
        self.claims([Claim { subject, relation, object, many: false }])
    }

    pub fn claims(mut self, claims: impl IntoIterator<Item = Claim>) -> Self {
        self.0.claims.extend(claims);
        self
    }

    /// Your own id, unique within the run. An id that was seen before records nothing new.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.0.id = id.into();
        self
    }

    pub fn ok(mut self, ok: bool) -> Self {
        self.0.ok = Some(ok);
        self
    }

    /// Joins a result to its call.
    pub fn call_id(mut self, id: impl Into<String>) -> Self {
        self.0.call_id = id.into();
        self
    }

    /// The model turn that issued the call. Calls of one turn count as one attempt.
    pub fn turn(mut self, turn: impl Into<String>) -> Self {
        self.0.turn = turn.into();
        self
    }

    pub fn duration(mut self, duration: Duration) -> Self {
        self.0.duration_ms = saturating_millis(duration);
        self
    }

    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.0.model = model.into();
        self
    }

    pub fn provider(mut self, provider: impl Into<String>) -> Self {
        self.0.provider = provider.into();
        self
    }

    /// The two totals, which include cached and reasoning tokens.
    pub fn tokens(self, input_tokens: u64, output_tokens: u64) -> Self {
        let usage = Usage { input_tokens, output_tokens, ..self.0.usage.unwrap_or_default() };
        self.usage(usage)
    }

    pub fn usage(mut self, usage: Usage) -> Self {
        self.0.usage = Some(usage);
        self
    }

    /// In millionths of a US dollar.
    pub fn cost_micros(mut self, cost: u64) -> Self {
        self.0.cost_micros = Some(cost);
        self
    }

    /// From 0 (worst) to 1 (best). Any other score counts as unknown, and costs no event.
    pub fn quality(mut self, score: f64) -> Self {
        self.0.quality = (0.0..=1.0).contains(&score).then_some(score);
        self
    }

    /// Of the answer's tokens. The plane turns them into a quality score.
    pub fn logprobs(mut self, logprobs: impl IntoIterator<Item = f32>) -> Self {
        self.0.logprobs = logprobs.into_iter().collect();
        self
    }

    /// W3C trace context.
    pub fn traceparent(mut self, traceparent: impl Into<String>) -> Self {
        self.0.traceparent = traceparent.into();
        self
    }
}

impl From<proto::Event> for Event {
    fn from(event: proto::Event) -> Self {
        Self(event)
    }
}

/// Something that an agent is about to do.
#[derive(Clone, Debug)]
#[must_use = "a call is allowed only when it is checked"]
pub struct Call {
    event: proto::Event,
    /// Why some content is not JSON. A call is never judged without it.
    flaw: Option<String>,
}

impl Call {
    pub fn tool(tool: impl Into<String>, args: impl Serialize) -> Self {
        let kind = EventKind::ToolCall.into();
        Self::from(proto::Event { kind, tool: tool.into(), ..proto::Event::default() }).args(args)
    }

    pub fn model(model: impl Into<String>) -> Self {
        let kind = EventKind::ModelCall.into();
        Self::from(proto::Event { kind, model: model.into(), ..proto::Event::default() })
    }

    /// A tool's arguments, or a model's prompt.
    pub fn args(mut self, args: impl Serialize) -> Self {
        self.event.args = self.content("args", args);
        self
    }

    /// The values, read just now, on which the call relies. An approval lapses if they change.
    pub fn preconditions(mut self, preconditions: impl Serialize) -> Self {
        self.event.preconditions = self.content("preconditions", preconditions);
        self
    }

    fn content(&mut self, field: &str, value: impl Serialize) -> Option<Json> {
        json(value)
            .map_err(|error| self.flaw = Some(format!("`{field}` is not JSON: {error}")))
            .ok()
    }

    /// The ids of the beliefs on which the call relies. It is held if one is in doubt.
    pub fn beliefs(mut self, ids: impl IntoIterator<Item: Into<String>>) -> Self {
        self.event.beliefs.extend(ids.into_iter().map(Into::into));
        self
    }

    /// Comes back with the hold that this call got earlier, in this process or another.
    pub fn hold(mut self, hold: impl Into<String>) -> Self {
        self.event.hold = hold.into();
        self
    }

    /// The most that the call is expected to take. Budgets reserve this much.
    pub fn at_most_tokens(mut self, input_tokens: u64, output_tokens: u64) -> Self {
        self.event.usage = Some(Usage { input_tokens, output_tokens, ..Usage::default() });
        self
    }

    /// The absolute path of the folder in which cleaning up is everyday work.
    pub fn working_folder(mut self, folder: impl Into<String>) -> Self {
        self.event.working_folder = folder.into();
        self
    }

    /// The state of the policy's state machine that the call would enter.
    pub fn enters(mut self, state: impl Into<String>) -> Self {
        self.event.state = state.into();
        self
    }

    /// Tightens the tool's contract for this call. It cannot loosen it.
    pub fn contract(mut self, contract: proto::Contract) -> Self {
        self.event.contract = Some(contract);
        self
    }

    /// The call changes nothing, so it may go on during an outage.
    pub fn read_only(mut self) -> Self {
        self.event.read_only = true;
        self
    }

    /// The model's own id for a tool call. One is made up otherwise.
    pub fn call_id(mut self, id: impl Into<String>) -> Self {
        self.event.call_id = id.into();
        self
    }

    /// The model turn that issued the call. Calls of one turn count as one attempt.
    pub fn turn(mut self, turn: impl Into<String>) -> Self {
        self.event.turn = turn.into();
        self
    }

    pub fn provider(mut self, provider: impl Into<String>) -> Self {
        self.event.provider = provider.into();
        self
    }

    /// W3C trace context.
    pub fn traceparent(mut self, traceparent: impl Into<String>) -> Self {
        self.event.traceparent = traceparent.into();
        self
    }

    pub(crate) fn into_event(self) -> Result<proto::Event, Refusal> {
        match self.flaw {
            Some(reason) => Err(Refusal::Invalid { reason }),
            None => Ok(self.event),
        }
    }
}

impl From<proto::Event> for Call {
    fn from(mut event: proto::Event) -> Self {
        if event.kind() == EventKind::Unspecified {
            let asks_model = event.tool.is_empty() && !event.model.is_empty();
            event.set_kind(if asks_model { EventKind::ModelCall } else { EventKind::ToolCall });
        }
        Self { event, flaw: None }
    }
}

pub(crate) fn saturating_millis(duration: Duration) -> u32 {
    duration.as_millis().try_into().unwrap_or(u32::MAX)
}

fn json(value: impl Serialize) -> serde_json::Result<Json> {
    serde_json::to_string(&value).map(|text| Json { text })
}

/// Reporting never fails into the agent.
fn why_not(error: &serde_json::Error) -> Json {
    Json::string(&format!("[not JSON: {error}]"))
}
