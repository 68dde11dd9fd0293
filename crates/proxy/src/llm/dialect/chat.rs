//! OpenAI's chat completions and text completions, as it and compatible servers write them.

use super::plain::openai_usage;
use super::{Ask, Dialect, Part, from_user};
use crate::json::{Edits, Object, Raw};
use crate::llm::talk::{Answer, Call, Message, Outcome, Turn, text_of};

pub struct Chat;

impl Dialect for Chat {
    fn ask<'a>(&self, request: &Object<'a>) -> Ask<'a> {
        let each = request.any(&["max_completion_tokens", "max_tokens"]).count();
        Ask {
            messages: request.get("messages").items(),
            most_output: each.saturating_mul(request.get("n").count().max(1)),
            omits_usage: request.get("stream").is_true()
                && !request.get("stream_options").get("include_usage").is_true(),
            ..Ask::default()
        }
    }

    fn message<'a>(&self, message: Raw<'a>) -> Message<'a> {
        let message = message.fields();
        let content = message.get("content");
        match &*message.get("role").string() {
            "assistant" => {
                let mut turn = Turn { text: text_of(content), calls: Vec::new() };
                add_calls(&message, &mut turn, false);
                Message::Model(turn)
            }
            "tool" | "function" => Message::result(Outcome {
                call_id: message.get("tool_call_id").string().into(),
                tool: message.get("name").string().into(),
                content,
                ok: None,
            }),
            "system" | "developer" => Message::Instruction,
            _ => Message::words(content),
        }
    }

    fn steer<'a>(&self, request: &Object<'a>, note: &str, edits: &mut Edits<'a>) {
        if !request.get("messages").is_null() {
            edits.add(request, "messages", from_user(note), 0);
        }
    }

    fn ask_for_usage<'a>(&self, request: &Object<'a>, edits: &mut Edits<'a>) {
        match request.get("stream_options").fields() {
            options if options.len() > 0 => edits.set(&options, "include_usage", true),
            _ => edits.set(request, "stream_options", r#"{"include_usage":true}"#),
        }
    }

    fn read_event(&self, event: &Object<'_>, answer: &mut Answer) -> Part {
        let (mut choices, mut has_finished, produced) = (0, false, answer.produced_bytes());
        for choice in event.get("choices").objects() {
            let (index, delta) = (choice.get("index").count(), choice.get("delta"));
            let said = choice.any(&["delta", "message"]).fields();
            answer.say(index, &text_of(said.get("content")));
            answer.say(index, &choice.get("text").string());
            answer.count(&said.any(&["reasoning_content", "reasoning", "refusal"]).string());
            let args = add_calls(&said, answer.choice(index), !delta.is_null());
            answer.count(&args);
            if index == 0 {
                answer.add_logprobs(choice.get("logprobs").get("content"), "logprob");
            }
            choices += 1;
            has_finished |= !choice.get("finish_reason").string().is_empty();
        }
        answer.note_error(event.get("error"));
        // Usage that more output follows was only a count so far.
        answer.is_billed &= answer.produced_bytes() == produced;
        let usage = event.get("usage");
        if !usage.is_null() {
            answer.bill(openai_usage(usage));
        }
        match choices {
            0 if !usage.is_null() => Part::Usage,
            // One choice's end must not hold back the others.
            _ if has_finished && answer.choices.len() == 1 => Part::Closing,
            _ => Part::Middle,
        }
    }
}

/// Returns the arguments that were added.
fn add_calls(message: &Object<'_>, turn: &mut Turn, are_pieces: bool) -> String {
    let listed = message.get("tool_calls").objects().map(|call| {
        let (slot, custom) = (call.get("index").count(), call.get("custom"));
        (slot, call.get("id"), call.any(&["custom", "function"]), !custom.is_null())
    });
    let legacy = (u64::MAX, Raw::default(), message.get("function_call"), false);
    let mut added = String::new();
    for (slot, id, callee, is_free_text) in listed.chain((!legacy.2.is_null()).then_some(legacy)) {
        let callee = callee.fields();
        let args = callee.any(&["arguments", "input"]);
        let piece =
            Call { slot, is_free_text, ..Call::new(id, &callee.get("name").string(), args) };
        added.push_str(&piece.args);
        // Some servers give every call the same index, and some repeat the name in every piece.
        let is_another = |call: &Call| {
            !(piece.id.is_empty() || piece.tool.is_empty() || call.id.is_empty())
                && piece.id != call.id
        };
        match turn.call_in(slot).filter(|call| are_pieces && !is_another(call)) {
            Some(call) => {
                if call.id.is_empty() {
                    call.id = piece.id;
                }
                if call.tool != piece.tool {
                    call.tool.push_str(&piece.tool);
                }
                call.args.push_str(&piece.args);
            }
            None => turn.calls.push(piece),
        }
    }
    added
}
