//! OpenAI chat transcripts.

use fleetward_proto::EventKind;
use serde::Deserialize;
use serde_json::Value;

use super::speaker::Speaker;
use super::{chars, flatten, id_from_content, name, step, unwrap_json};
use crate::replay::recording::Step;
use crate::replay::{Outcome, Recording};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Transcript {
    id: Option<Value>,
    source: Option<String>,
    outcome: Option<Outcome>,
    messages: Vec<Message>,
    /// The same conversation with real tool calls, where `messages` has them as text.
    fncall_messages: Option<Vec<Message>>,
}

#[derive(Deserialize)]
struct Message {
    role: Speaker,
    #[serde(default)]
    content: Value,
    tool_calls: Option<Vec<ToolCall>>,
    tool_call_id: Option<String>,
    /// The older form of a single call.
    function_call: Option<Function>,
}

#[derive(Deserialize)]
struct ToolCall {
    id: Option<String>,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Option<Value>,
}

pub(super) fn parse(text: &str) -> serde_json::Result<Recording> {
    Ok(serde_json::from_str::<Transcript>(text)?.into_recording(text))
}

pub(super) fn parse_messages(text: &str) -> serde_json::Result<Recording> {
    let messages = serde_json::from_str(text)?;
    Ok(Transcript { messages, ..Transcript::default() }.into_recording(text))
}

impl Transcript {
    fn into_recording(self, text: &str) -> Recording {
        let mut messages = self.fncall_messages.unwrap_or(self.messages).into_iter().peekable();
        let until_assistant = |messages: &mut std::iter::Peekable<_>| {
            std::iter::from_fn(|| messages.next_if(|it: &Message| it.role != Speaker::Agent))
                .collect()
        };
        let opening: Vec<Message> = until_assistant(&mut messages);
        let goal = opening.into_iter().find(|message| message.role == Speaker::User);
        let goal = goal.map_or(Value::from(""), |goal| flatten(goal.content));

        let mut steps = Vec::new();
        while let Some(answer) = messages.next() {
            let turn = format!("turn-{}", steps.len() + 1);
            steps.extend(answer.into_steps(&turn, until_assistant(&mut messages)));
        }
        let id = self.id.map_or_else(|| id_from_content(text), name);
        let goal_chars = chars(&goal);
        let mut recording = Recording::from_steps(id, self.source, name(goal), goal_chars, steps);
        recording.outcome = self.outcome;
        recording
    }
}

impl Message {
    /// The steps of an assistant's message: each call that was answered, or else what it said.
    fn into_steps(self, turn: &str, mut replies: Vec<Message>) -> Vec<Step> {
        let said = flatten(self.content);
        let older = self.function_call.map(|function| ToolCall { id: None, function });
        let calls: Vec<_> = self.tool_calls.into_iter().flatten().chain(older).collect();
        if calls.is_empty() {
            let reply = replies.into_iter().find(|reply| reply.role == Speaker::User);
            let reply = reply.map(|reply| flatten(reply.content));
            return vec![step(EventKind::Message, 0, Some(said), reply)];
        }
        let mut thought = chars(&said);
        let answered = |call: ToolCall| {
            let answers = |reply: &Message| {
                reply.role == Speaker::Tool
                    && (reply.tool_call_id.is_none() || reply.tool_call_id == call.id)
            };
            let result = flatten(replies.remove(replies.iter().position(answers)?).content);
            let args = call.function.arguments.map(unwrap_json);
            let thought = std::mem::take(&mut thought);
            let mut step = step(EventKind::ToolResult, thought, args, Some(result));
            (step.event.tool, step.event.turn) = (call.function.name, turn.to_owned());
            Some(step)
        };
        calls.into_iter().filter_map(answered).collect()
    }
}
