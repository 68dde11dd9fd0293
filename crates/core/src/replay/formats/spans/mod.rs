//! OpenTelemetry spans with `gen_ai.*` attributes. A run is a conversation, or else a trace.

mod wire;

use std::collections::BTreeMap;

use fleetward_proto::{EventKind, Timestamp, Usage};
use serde_json::Value;

pub(super) use self::wire::{parse_otlp, parse_sdk, parse_sdk_list};
use super::{micros, name, step, unwrap_json};
use crate::replay::Recording;
use crate::replay::recording::Step;

const CONVERSATION: &str = "gen_ai.conversation.id";
const MODEL_OPERATIONS: &[&str] = &["call_llm", "chat", "generate_content", "text_completion"];

pub(in crate::replay) struct Span {
    trace: String,
    service: Option<Value>,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    attributes: BTreeMap<String, Value>,
    /// The status message of a span that failed.
    error: Option<String>,
}

/// Spans are exported as they end, so a trace is whole only when its file is.
#[derive(Default)]
pub(in crate::replay) struct Traces(BTreeMap<String, Vec<Span>>);

impl Traces {
    pub(in crate::replay) fn add(&mut self, spans: Vec<Span>) {
        let of_agents = |span: &Span| span.attributes.keys().any(|key| key.starts_with("gen_ai."));
        for span in spans.into_iter().filter(of_agents) {
            self.0.entry(span.trace.clone()).or_default().push(span);
        }
    }

    pub(in crate::replay) fn into_recordings(self) -> impl Iterator<Item = Recording> {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for (trace, spans) in self.0 {
            let conversation = spans.iter().find_map(|span| span.attributes.get(CONVERSATION));
            runs.entry(conversation.cloned().map_or(trace, name)).or_default().extend(spans);
        }
        runs.into_iter().map(|(id, spans)| recording(id, spans))
    }
}

fn recording(id: String, mut spans: Vec<Span>) -> Recording {
    spans.sort_by_key(|span| span.end);
    let agent = spans.iter().find_map(|span| span.attributes.get("gen_ai.agent.name"));
    let source = agent.or_else(|| spans.iter().find_map(|span| span.service.as_ref()));
    let source = source.cloned().map(name);

    let mut steps = Vec::new();
    // A model's answer is part of the tool call that follows it, or else a step by itself.
    let mut answer = None;
    let mut turn = String::new();
    for (index, span) in spans.into_iter().enumerate() {
        let operation = span.attributes.get("gen_ai.operation.name").and_then(Value::as_str);
        if operation == Some("execute_tool") {
            let mut step = span.into_tool_step();
            step.event.turn.clone_from(&turn);
            step.turn = answer.take().map(|answer: Step| answer.event);
            steps.push(step);
        } else if operation.is_some_and(|operation| MODEL_OPERATIONS.contains(&operation)) {
            steps.extend(answer.replace(span.into_model_step()));
            turn = format!("turn-{index}");
        }
    }
    steps.extend(answer);
    Recording::from_steps(id, source, String::new(), 0, steps)
}

impl Span {
    /// The first of these `gen_ai.` attributes that the span has.
    fn take(&mut self, names: &[&str]) -> Option<Value> {
        names.iter().find_map(|name| self.attributes.remove(&format!("gen_ai.{name}")))
    }

    fn count(&mut self, names: &[&str]) -> u64 {
        self.take(names).and_then(|count| count.as_u64()).unwrap_or(0)
    }

    fn into_tool_step(mut self) -> Step {
        let tool = self.take(&["tool.name"]).map(name).unwrap_or_default();
        let args = self.take(&["tool.call.arguments", "tool.args"]).map(unwrap_json);
        let result = self.take(&["tool.call.result", "output"]);
        let mut step = self.into_step(EventKind::ToolResult, args, result);
        step.event.tool = tool;
        step
    }

    fn into_model_step(mut self) -> Step {
        let model = self.take(&["request.model", "response.model"]).map(name).unwrap_or_default();
        let provider = self.take(&["provider.name", "system"]).map(name).unwrap_or_default();
        let usage = Usage {
            input_tokens: self.count(&["usage.input_tokens", "usage.prompt_tokens"]),
            output_tokens: self.count(&["usage.output_tokens", "usage.completion_tokens"]),
            cache_read_tokens: self.count(&["usage.cache_read.input_tokens"]),
            ..Usage::default()
        };
        let costs = ["usage.input_cost", "usage.output_cost"].map(|cost| self.take(&[cost]));
        let cost = costs.iter().flatten().filter_map(Value::as_f64).reduce(|sum, cost| sum + cost);
        let prompt = self.take(&["input.messages", "prompt"]).map(unwrap_json);
        let answer = self.take(&["output.messages", "completion", "output"]).map(unwrap_json);

        let mut step = self.into_step(EventKind::ModelResponse, prompt, answer);
        // The prompt repeats what earlier steps have counted.
        step.chars_said = 0;
        (step.event.model, step.event.provider) = (model, provider);
        (step.event.usage, step.event.cost_micros) = (Some(usage), cost.map(micros));
        step
    }

    fn into_step(self, kind: EventKind, args: Option<Value>, result: Option<Value>) -> Step {
        let failed = self.error.is_some() || self.attributes.contains_key("error.type");
        let mut step = step(kind, 0, args, result.or(self.error.map(Value::from)));
        let took = self.end.zip(self.start).map(|(end, start)| end.since(start).as_millis());
        step.event.duration_ms = took.and_then(|millis| millis.try_into().ok()).unwrap_or(0);
        step.event.ok = failed.then_some(false);
        step.event.at = self.end;
        step
    }
}
