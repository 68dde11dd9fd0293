//! OpenAI's Responses API.

use serde_json::json;

use super::plain::openai_usage;
use super::{Ask, Dialect, Part, from_user};
use crate::json::{Edits, Object, Raw};
use crate::llm::talk::{Answer, Call, MOST_CALLS, Message, Outcome, Turn, text_of};

pub struct Responses;

impl Dialect for Responses {
    fn ask<'a>(&self, request: &Object<'a>) -> Ask<'a> {
        let conversation = request.get("conversation");
        let conversation =
            if conversation.is_string() { conversation } else { conversation.get("id") };
        // Even as a stream: it goes on when that is cut, and its client takes it up again.
        let is_deferred = request.get("background").is_true();
        Ask {
            messages: request.get("input").items(),
            most_output: request.get("max_output_tokens").count(),
            follows: request.get("previous_response_id").string().into(),
            conversation: conversation.string().into(),
            is_deferred,
            hides_calls: is_deferred && !request.get("tools").items().is_empty(),
            ..Ask::default()
        }
    }

    fn message<'a>(&self, message: Raw<'a>) -> Message<'a> {
        if message.is_string() {
            return Message::words(message);
        }
        let item = message.fields();
        let content = item.get("content");
        match (&*item.get("role").string(), &*item.get("type").string()) {
            ("assistant", _) => Message::Model(Turn { text: text_of(content), calls: Vec::new() }),
            ("user", _) => Message::words(content),
            ("system" | "developer", _) => Message::Instruction,
            (
                _,
                "function_call_output"
                | "custom_tool_call_output"
                | "local_shell_call_output"
                | "shell_call_output"
                | "apply_patch_call_output"
                | "computer_call_output"
                | "mcp_approval_response",
            ) => Message::result(Outcome {
                call_id: item.any(&["call_id", "approval_request_id", "id"]).string().into(),
                content: item.any(&["output", "approve"]),
                ok: (item.get("status").string() == "failed").then_some(false),
                ..Outcome::default()
            }),
            _ => match call_of(&item) {
                Some(call) => Message::Model(Turn { text: String::new(), calls: vec![call] }),
                None => Message::Instruction,
            },
        }
    }

    fn steer<'a>(&self, request: &Object<'a>, note: &str, edits: &mut Edits<'a>) {
        match request.get("input") {
            input if input.is_string() => {
                let both = format!("[{},{}]", from_user(input.text()), from_user(note));
                edits.set(request, "input", both);
            }
            _ => edits.add(request, "input", from_user(note), 0),
        }
    }

    fn read_event(&self, event: &Object<'_>, answer: &mut Answer) -> Part {
        let (slot, delta) = (event.get("output_index").count(), event.get("delta").string());
        match &*event.get("type").string() {
            "response.output_text.delta" => {
                answer.say(0, &delta);
                answer.add_logprobs(event.get("logprobs"), "logprob");
            }
            "response.output_item.added" | "response.output_item.done" => {
                put_call(&event.get("item").fields(), slot, answer);
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.read_whole(&event.get("response").fields(), answer);
                return Part::Last;
            }
            "error" => answer.note_error(event.any(&["error", "message"])),
            _ => {
                answer.count(&delta);
                if let Some(call) = answer.choice(0).call_in(slot) {
                    call.args.push_str(&delta);
                }
            }
        }
        Part::Middle
    }

    fn read_whole(&self, body: &Object<'_>, answer: &mut Answer) {
        let was_streamed = !answer.choice(0).text.is_empty();
        for (slot, item) in (0..).zip(body.get("output").objects()) {
            put_call(&item, slot, answer);
            if !was_streamed && item.get("type").string() == "message" {
                for part in item.get("content").objects() {
                    answer.say(0, &part.get("text").string());
                    answer.add_logprobs(part.get("logprobs"), "logprob");
                }
            }
        }
        answer.id = body.get("id").string().into();
        answer.note_error(body.get("error"));
        answer.bill(openai_usage(body.get("usage")));
    }
}

/// A stream tells of a call up to three times, and the last is the fullest.
fn put_call(item: &Object<'_>, slot: u64, answer: &mut Answer) {
    let Some(call) = call_of(item) else { return };
    let calls = &mut answer.choice(0).calls;
    let is_same =
        |known: &&mut Call| known.id == call.id && (known.slot == slot || known.args == call.args);
    match calls.iter_mut().rev().take(MOST_CALLS).find(is_same) {
        Some(known) => *known = Call { slot, ..call },
        None => calls.push(Call { slot, ..call }),
    }
}

/// The call, if it is one that the client carries out or approves.
fn call_of(item: &Object<'_>) -> Option<Call> {
    let (id, name) = (item.any(&["call_id", "id"]), item.get("name").string());
    let (action, args) = (item.any(&["action", "actions"]), item.get("arguments"));
    Some(match &*item.get("type").string() {
        "function_call" | "mcp_approval_request" => Call::new(id, &name, args),
        "custom_tool_call" => {
            Call { is_free_text: true, ..Call::new(id, &name, item.get("input")) }
        }
        "local_shell_call" => Call::new(id, "local_shell", action),
        "shell_call" if item.get("environment").get("container_id").is_null() => {
            let commands =
                Vec::from_iter(action.get("commands").items().into_iter().map(Raw::string));
            let args = json!({ "command": commands.join("\n") }).to_string();
            Call { args, ..Call::new(id, "shell", Raw::default()) }
        }
        "apply_patch_call" => Call::new(id, "apply_patch", item.get("operation")),
        "computer_call" => Call::new(id, "computer", action),
        _ => return None,
    })
}
