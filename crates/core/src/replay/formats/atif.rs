//! Harbor's Agent Trajectory Interchange Format.

use fleetward_proto::{Event, EventKind, Timestamp, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::speaker::Speaker;
use super::{chars, counts, flatten, id_from_content, micros, name, step};
use crate::replay::Recording;
use crate::replay::recording::Step;

#[derive(Deserialize)]
struct Trajectory {
    session_id: Option<String>,
    #[serde(default)]
    agent: Agent,
    steps: Vec<Turn>,
}

#[derive(Default, Deserialize)]
struct Agent {
    name: Option<String>,
    model_name: Option<String>,
}

#[derive(Deserialize)]
struct Turn {
    source: Speaker,
    timestamp: Option<String>,
    model_name: Option<String>,
    #[serde(default)]
    message: Value,
    tool_calls: Option<Vec<ToolCall>>,
    observation: Option<Observation>,
    metrics: Option<Metrics>,
}

#[derive(Deserialize)]
struct ToolCall {
    tool_call_id: Option<String>,
    function_name: String,
    arguments: Option<Value>,
}

#[derive(Deserialize)]
struct Observation {
    results: Vec<Observed>,
}

#[derive(Deserialize)]
struct Observed {
    source_call_id: Option<String>,
    #[serde(default)]
    content: Value,
}

#[derive(Deserialize)]
struct Metrics {
    #[serde(default, deserialize_with = "counts::prompt_tokens")]
    prompt_tokens: Option<u64>,
    #[serde(default, deserialize_with = "counts::completion_tokens")]
    completion_tokens: Option<u64>,
    #[serde(default, deserialize_with = "counts::cached_tokens")]
    cached_tokens: Option<u64>,
    cost_usd: Option<f64>,
}

pub(super) fn parse(text: &str) -> serde_json::Result<Recording> {
    let Trajectory { session_id, agent, steps: turns } = serde_json::from_str(text)?;
    let goal = turns.iter().find(|turn| turn.source == Speaker::User);
    let goal = goal.map_or(Value::from(""), |goal| flatten(goal.message.clone()));

    let mut steps = Vec::new();
    let mut turns = turns.into_iter().peekable();
    while let Some(turn) = turns.find(|turn| turn.source == Speaker::Agent) {
        let reply = turns.next_if(|next| next.source == Speaker::User).map(|reply| reply.message);
        let label = format!("turn-{}", steps.len() + 1);
        steps.extend(turn.into_steps(&label, &agent, reply));
    }
    let id = session_id.unwrap_or_else(|| id_from_content(text));
    let goal_chars = chars(&goal);
    Ok(Recording::from_steps(id, agent.name, name(goal), goal_chars, steps))
}

impl Turn {
    fn into_steps(self, label: &str, agent: &Agent, reply: Option<Value>) -> Vec<Step> {
        let said = flatten(self.message);
        let mut results = self.observation.map_or_else(Vec::new, |seen| seen.results);
        let calls = self.tool_calls.unwrap_or_default();
        let mut steps = Vec::new();
        let mut thought = chars(&said);
        // Results that name no call belong to the last calls: a terminal is read once they have run.
        let unanswered = calls.len().saturating_sub(results.len());
        for (index, call) in calls.into_iter().enumerate() {
            let answers = |result: &Observed| match &result.source_call_id {
                None => index >= unanswered,
                id => *id == call.tool_call_id,
            };
            let result = results.iter().position(answers).map(|at| results.remove(at).content);
            let thought = std::mem::take(&mut thought);
            let mut step =
                step(EventKind::ToolResult, thought, call.arguments, result.map(flatten));
            (step.event.tool, step.event.turn) = (call.function_name, label.to_owned());
            steps.push(step);
        }
        if steps.is_empty() {
            let heard = results.pop().map(|result| result.content).or(reply);
            steps.push(step(EventKind::Message, 0, Some(said), heard.map(flatten)));
        }

        let at = self.timestamp.and_then(|time| time.parse::<jiff::Timestamp>().ok());
        steps.iter_mut().for_each(|step| step.event.at = at.map(Timestamp::from));
        let model = self.model_name.or_else(|| agent.model_name.clone()).unwrap_or_default();
        steps[0].turn = self.metrics.map(|metrics| metrics.into_response(model));
        steps
    }
}

impl Metrics {
    fn into_response(self, model: String) -> Event {
        Event {
            kind: EventKind::ModelResponse.into(),
            model,
            usage: Some(Usage {
                input_tokens: self.prompt_tokens.unwrap_or(0),
                output_tokens: self.completion_tokens.unwrap_or(0),
                cache_read_tokens: self.cached_tokens.unwrap_or(0),
                ..Usage::default()
            }),
            cost_micros: self.cost_usd.map(micros),
            ..Event::default()
        }
    }
}
