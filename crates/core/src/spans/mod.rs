//! OpenTelemetry GenAI and OpenInference spans, as events. Live OTLP and `replay` both read them here.

mod attributes;
pub mod json;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fleetward_proto::{Event, EventKind, Timestamp};
use serde_json::Value;

use self::attributes::Operation;
use crate::ids;

/// Spans may come this many model calls out of order and still find their place.
const REMEMBERED_CALLS: usize = 32;

/// Marks the spans that Fleetward exports. Unlike a resource, it survives a collector's rewriting.
pub const OUR_ROLE: &str = "fleetward.role";

pub type Attributes = BTreeMap<String, Value>;

#[derive(Debug, Default)]
pub struct Span {
    /// In lower-case hexadecimal, as are `id` and `parent`.
    pub trace: String,
    pub id: String,
    /// Empty for the root of a trace.
    pub parent: String,
    pub name: String,
    pub resource: Arc<Attributes>,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    pub attributes: Attributes,
    /// The status message of a span that failed.
    pub error: Option<String>,
}

/// A tool's result or a model's response, with no agent or run yet. `at` is by the sender's clock.
pub struct Step {
    pub event: Event,
    pub args: Option<Value>,
    pub result: Option<Value>,
}

impl From<Step> for Event {
    fn from(Step { event, args, result }: Step) -> Self {
        Self { args: args.map(Into::into), result: result.map(Into::into), ..event }
    }
}

/// By their ends, with a span before one that encloses it.
pub fn sort(spans: &mut [Span]) {
    spans.sort_by_key(|span| (span.end, std::cmp::Reverse(span.start)));
}

/// Reads the spans of one run, as nearly in [`sort`]'s order as they can be had.
#[derive(Debug, Default)]
pub struct Reader {
    /// The model's latest turns, by when they ended.
    turns: BTreeMap<Option<Timestamp>, String>,
    /// The parents of the model spans whose usage has been counted.
    counted_under: VecDeque<String>,
    /// The model spans whose usage has been counted, with those known to be inside them.
    counted_over: VecDeque<String>,
}

impl Reader {
    /// Only tool and model spans are steps. Agent spans repeat their children's usage.
    pub fn read(&mut self, span: Span) -> Option<Step> {
        let id = ids::derive("evt", &[&span.trace, &span.id]);
        let traceparent = format!("00-{}-{}-01", span.trace, span.id);
        let mut step = match span.operation()? {
            Operation::Tool => {
                let turn = self.turns.range(..=span.end).next_back().map(|(_, turn)| turn.clone());
                let mut step = span.into_tool_step();
                step.event.turn = turn.unwrap_or_default();
                step
            }
            operation @ (Operation::Chat | Operation::Embedding) => {
                self.model_step(span, operation)?
            }
        };
        (step.event.id, step.event.traceparent) = (id, traceparent);
        Some(step)
    }

    fn model_step(&mut self, span: Span, operation: Operation) -> Option<Step> {
        // A framework's span around the client library's is the same call. The first to come counts.
        let is_wrapper = self.counted_under.contains(&span.id);
        let turn = ids::derive("turn", &[&span.id, &format!("{:?}", span.end)]);
        let is_wrapped = self.counted_over.contains(&span.parent);
        let (id, parent, end) = (span.id.clone(), span.parent.clone(), span.end);
        let step = span.into_model_step(operation);
        let has_usage = step.event.tokens() > 0;
        if is_wrapped || (has_usage && !is_wrapper) {
            remember(&mut self.counted_over, id);
        }
        if !is_wrapped && (has_usage || is_wrapper) {
            remember(&mut self.counted_under, parent);
        }
        if is_wrapper || (is_wrapped && has_usage) {
            return None;
        }
        if operation == Operation::Chat {
            self.turns.insert(end, turn);
            if self.turns.len() > REMEMBERED_CALLS {
                self.turns.pop_first();
            }
        }
        Some(step)
    }
}

fn remember(latest: &mut VecDeque<String>, id: String) {
    if !id.is_empty() && !latest.contains(&id) {
        latest.truncate(REMEMBERED_CALLS - 1);
        latest.push_front(id);
    }
}

impl Span {
    /// Reading our own spans as an agent's would export them again, without end.
    pub fn is_ours(&self) -> bool {
        self.attributes.contains_key(OUR_ROLE)
    }

    pub fn is_step(&self) -> bool {
        self.operation().is_some()
    }

    fn into_step(self, kind: EventKind, args: Option<Value>, result: Option<Value>) -> Step {
        let failed = self.error.is_some() || self.attributes.contains_key("error.type");
        let took = self.end.zip(self.start).map(|(end, start)| end.since(start).as_millis());
        let event = Event {
            kind: kind.into(),
            end_user: self.end_user().unwrap_or_default(),
            duration_ms: took.and_then(|millis| millis.try_into().ok()).unwrap_or(0),
            ok: failed.then_some(false),
            at: self.end,
            ..Event::default()
        };
        let error = self.error.filter(|message| !message.is_empty());
        Step { event, args, result: result.or(error.map(Value::from)) }
    }
}
