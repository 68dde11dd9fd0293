//! Every spelling of what a span can say. In each list, the first that a span has is taken.

use fleetward_proto::{EventKind, Identity, Usage};
use serde_json::{Map, Value};

use super::{Attributes, Span, Step};
use crate::values::{micros, name, unwrap_json};

const CONVERSATION: &[&str] = &["gen_ai.conversation.id", "session.id"];
const AGENT: &[&str] = &["gen_ai.agent.name", "agent.name"];
const END_USER: &[&str] = &["user.id", "enduser.id"];
const ENVIRONMENT: &[&str] = &["deployment.environment.name", "deployment.environment"];
const SERVICE: &[&str] = &["service.name"];
const VERSION: &[&str] = &["gen_ai.agent.version", "service.version"];
const LABEL_PREFIX: &str = "fleetward.label.";

const TOOL: &[&str] = &["gen_ai.tool.name", "tool.name"];
const CALL_ID: &[&str] = &["gen_ai.tool.call.id", "tool_call.id", "tool.id"];
const ARGUMENTS: &[&str] = &["gen_ai.tool.call.arguments", "gen_ai.tool.args", "input.value"];
const RESULT: &[&str] = &["gen_ai.tool.call.result", "gen_ai.output", "output.value"];

const MODEL: &[&str] =
    &["gen_ai.request.model", "gen_ai.response.model", "llm.model_name", "embedding.model_name"];
const PROVIDER: &[&str] = &["gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"];
const PROMPT: &[&str] =
    &["gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "input.value"];
const ANSWER: &[&str] = &[
    "gen_ai.output.messages",
    "gen_ai.completion",
    "gen_ai.output",
    "llm.output_messages",
    "output.value",
];

const INPUT_TOKENS: &[&str] =
    &["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"];
const OUTPUT_TOKENS: &[&str] =
    &["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"];
const CACHE_READ: &[&str] = &[
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
];
const CACHE_WRITE: &[&str] = &[
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
];
const REASONING: &[&str] =
    &["gen_ai.usage.reasoning.output_tokens", "llm.token_count.completion_details.reasoning"];
const COST: &[&str] = &["gen_ai.usage.cost", "llm.cost.total"];
const COST_PARTS: [&[&str]; 2] = [
    &["gen_ai.usage.input_cost", "llm.cost.prompt"],
    &["gen_ai.usage.output_cost", "llm.cost.completion"],
];

/// What OpenInference writes in place of content that it was told to hide.
const HIDDEN: &str = "__REDACTED__";
/// The fields of a message that are left when its content is not captured.
const ENVELOPE: &[&str] = &["role", "type", "name", "id", "tool_call_id", "index", "finish_reason"];
/// In the key or the `type` of the part of a message that calls a tool.
const TOOL_CALL: &[&str] = &["tool_call", "tool_use", "function_call"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Tool,
    Chat,
    Embedding,
}

impl Span {
    pub fn conversation(&self) -> Option<String> {
        text(&self.attributes, CONVERSATION)
    }

    /// The agent that the span itself names, which most do not.
    pub fn agent(&self) -> Option<String> {
        text(&self.attributes, AGENT)
    }

    /// The sending process, which is the same for all its spans whenever they come. It has no run.
    pub fn service(&self) -> Identity {
        let resource = &*self.resource;
        let own = labels(resource).map(|(key, value)| (key.to_owned(), name(value.clone())));
        let environment = text(resource, ENVIRONMENT).map(|value| ("env".to_owned(), value));
        let agent = text(resource, AGENT).or_else(|| text(resource, SERVICE));
        Identity {
            agent: agent.unwrap_or_default(),
            version: text(resource, VERSION).unwrap_or_default(),
            labels: environment.into_iter().chain(own).collect(),
            run: String::new(),
        }
    }

    /// About how much each call of [`Self::service`] copies.
    pub fn service_bytes(&self) -> usize {
        let named = [AGENT, SERVICE, VERSION, ENVIRONMENT].into_iter().flatten();
        let named = named.filter_map(|key| Some(("", self.resource.get(*key)?)));
        let size = |(key, value): (&str, &Value)| {
            size_of::<(String, String)>() + key.len() + value.to_string().len()
        };
        named.map(size).chain(labels(&self.resource).map(size)).sum()
    }

    pub(super) fn end_user(&self) -> Option<String> {
        text(&self.attributes, END_USER)
    }

    pub(super) fn operation(&self) -> Option<Operation> {
        let kinds = ["openinference.span.kind", "gen_ai.operation.name", "llm.request.type"];
        let has = |key| self.attributes.contains_key(key);
        match text(&self.attributes, &kinds).map(|kind| kind.to_lowercase()).as_deref() {
            _ if self.is_ours() => None,
            Some("tool" | "execute_tool") => Some(Operation::Tool),
            Some("embedding" | "embeddings") => Some(Operation::Embedding),
            Some(
                "llm" | "chat" | "call_llm" | "completion" | "text_completion" | "generate_content",
            ) => Some(Operation::Chat),
            // The oldest conventions name no operation.
            None if has("gen_ai.tool.name") => Some(Operation::Tool),
            None if has("gen_ai.request.model") && self.agent().is_none() => Some(Operation::Chat),
            _ => None,
        }
    }

    pub(super) fn into_tool_step(mut self) -> Step {
        let named = || self.name.trim_start_matches("execute_tool ").to_owned();
        let tool = text(&self.attributes, TOOL).unwrap_or_else(named);
        let call_id = text(&self.attributes, CALL_ID).unwrap_or_default();
        let (args, result) = (self.take(ARGUMENTS).map(unwrap_json), self.take(RESULT));
        let mut step = self.into_step(EventKind::ToolResult, args, result);
        // Instrumentations leave content out unless they are told to capture it.
        step.event.result_incomplete = step.result.is_none() && !step.event.failed();
        (step.event.tool, step.event.call_id) = (tool, call_id);
        step
    }

    pub(super) fn into_model_step(mut self, operation: Operation) -> Step {
        let [model, provider] = [MODEL, PROVIDER].map(|keys| text(&self.attributes, keys));
        let parts = COST_PARTS.into_iter().filter_map(|keys| self.number(keys));
        let cost = self.number(COST).or(parts.reduce(|sum, part| sum + part));
        let usage = self.usage();
        // As text, the calls of a healthy batch job are nearly alike. Tool spans tell them apart.
        let is_talk = |answer: &Value| operation == Operation::Chat && !calls_tools(answer);
        let answer = self.last_message(ANSWER).filter(is_talk);
        // Without its answer, a prompt that ends as the last one did would pass for a repeat.
        let prompt = self.last_message(PROMPT).filter(|_| answer.is_some());

        let mut step = self.into_step(EventKind::ModelResponse, prompt, answer);
        step.event.model = model.unwrap_or_default();
        step.event.provider = provider.unwrap_or_default();
        (step.event.usage, step.event.cost_micros) = (Some(usage), cost.map(micros));
        step
    }

    fn usage(&self) -> Usage {
        let count = |keys| self.number(keys).unwrap_or(0.0) as u64;
        let (input, read, written) = (count(INPUT_TOKENS), count(CACHE_READ), count(CACHE_WRITE));
        let cached = read.saturating_add(written);
        Usage {
            // Some instrumentations copy Anthropic's count, which leaves the cache out.
            input_tokens: if cached > input { input.saturating_add(cached) } else { input },
            output_tokens: count(OUTPUT_TOKENS),
            cache_read_tokens: read,
            cache_write_tokens: written,
            reasoning_tokens: count(REASONING),
        }
    }

    fn number(&self, keys: &[&str]) -> Option<f64> {
        let value = keys.iter().find_map(|key| self.attributes.get(*key))?;
        value.as_f64().or_else(|| value.as_str()?.parse().ok())
    }

    fn take(&mut self, keys: &[&str]) -> Option<Value> {
        let value = keys.iter().find_map(|key| self.attributes.remove(*key));
        value.filter(|value| !value.is_null() && value != HIDDEN)
    }

    /// The messages before it are history, which earlier spans have told.
    fn last_message(&mut self, keys: &[&str]) -> Option<Value> {
        let message = keys.iter().find_map(|key| match self.take(&[key]).map(unwrap_json) {
            Some(whole) => Some(crate::digest::last_message(&whole).clone()),
            None => self.last_flattened(key),
        });
        message.filter(says_anything)
    }

    /// The last item of a list that is written as `LIST.INDEX.FIELD`.
    fn last_flattened(&self, list: &str) -> Option<Value> {
        let fields = self.attributes.iter().filter_map(|(key, value)| {
            let (index, field) = key.strip_prefix(list)?.strip_prefix('.')?.split_once('.')?;
            Some((index.parse::<u32>().ok()?, field, value))
        });
        let last = fields.clone().map(|(index, ..)| index).max()?;
        let own = fields.filter(|(index, ..)| *index == last);
        let own = own.map(|(_, field, value)| (field.to_owned(), value.clone()));
        Some(own.collect::<Map<_, _>>().into())
    }
}

fn labels(resource: &Attributes) -> impl Iterator<Item = (&str, &Value)> {
    let from_the_first = resource.range(LABEL_PREFIX.to_owned()..);
    from_the_first.map_while(|(key, value)| Some((key.strip_prefix(LABEL_PREFIX)?, value)))
}

fn text(attributes: &Attributes, keys: &[&str]) -> Option<String> {
    let values = keys.iter().filter_map(|key| attributes.get(*key));
    values.filter(|value| !value.is_null()).cloned().map(name).find(|text| !text.trim().is_empty())
}

/// Messages with their content left out are all alike, and must not count as repeats.
fn says_anything(message: &Value) -> bool {
    let is_envelope = |key: &str| key.rsplit('.').next().is_some_and(|it| ENVELOPE.contains(&it));
    match message {
        Value::Null => false,
        Value::String(text) => !text.is_empty() && text != HIDDEN,
        Value::Array(items) => items.iter().any(says_anything),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| !is_envelope(key) && says_anything(value))
        }
        Value::Bool(_) | Value::Number(_) => true,
    }
}

fn calls_tools(answer: &Value) -> bool {
    let is_call = |word: &str| TOOL_CALL.iter().any(|name| word.contains(name));
    match answer {
        Value::Array(items) => items.iter().any(calls_tools),
        Value::Object(fields) => fields.iter().any(|(key, value)| match value.as_str() {
            Some(kind) if key == "type" => is_call(kind),
            _ => (is_call(key) && says_anything(value)) || calls_tools(value),
        }),
        _ => false,
    }
}
