//! The plain format: a run is a goal and a list of steps.

use fleetward_proto::{Event, EventKind, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::{counts, id_from_content, name, step, uncut_chars};
use crate::replay::recording::Step;
use crate::replay::{Outcome, Recording};

/// The tool of a turn in which the model called none.
const MESSAGE: &str = "(message)";

#[derive(Deserialize)]
struct Run {
    id: Option<Value>,
    source: Option<String>,
    model: Option<String>,
    goal: Option<String>,
    outcome: Option<Outcome>,
    steps: Vec<Written>,
}

#[derive(Deserialize)]
struct Written {
    tool: String,
    args: Option<Value>,
    result: Option<Value>,
    ok: Option<bool>,
    thought: Option<String>,
    #[serde(default, deserialize_with = "counts::input_tokens")]
    input_tokens: Option<u64>,
    #[serde(default, deserialize_with = "counts::output_tokens")]
    output_tokens: Option<u64>,
    #[serde(default, deserialize_with = "counts::duration_ms")]
    duration_ms: Option<u32>,
    turn: Option<Value>,
}

pub(super) fn parse(text: &str) -> serde_json::Result<Recording> {
    let run: Run = serde_json::from_str(text)?;
    let id = run.id.map_or_else(|| id_from_content(text), name);
    let (model, goal) = (run.model.unwrap_or_default(), run.goal.unwrap_or_default());
    let steps = run.steps.into_iter().map(|step| step.into_step(&model)).collect();
    let goal_chars = uncut_chars(&goal);
    let mut recording = Recording::from_steps(id, run.source, goal, goal_chars, steps);
    recording.outcome = run.outcome;
    Ok(recording)
}

impl Written {
    fn into_step(self, model: &str) -> Step {
        let usage = (self.input_tokens.is_some() || self.output_tokens.is_some()).then(|| Usage {
            input_tokens: self.input_tokens.unwrap_or(0),
            output_tokens: self.output_tokens.unwrap_or(0),
            ..Usage::default()
        });
        let turn = usage.map(|usage| Event {
            kind: EventKind::ModelResponse.into(),
            model: model.to_owned(),
            usage: Some(usage),
            ..Event::default()
        });
        let (kind, tool) = match self.tool.as_str() {
            MESSAGE => (EventKind::Message, String::new()),
            _ => (EventKind::ToolResult, self.tool),
        };
        let thought = self.thought.as_deref().map_or(0, uncut_chars);
        let step = step(kind, thought, self.args, self.result);
        let event = Event {
            tool,
            ok: self.ok,
            duration_ms: self.duration_ms.unwrap_or(0),
            turn: self.turn.map(name).unwrap_or_default(),
            ..step.event
        };
        Step { turn, event, ..step }
    }
}
