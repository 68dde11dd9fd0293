//! Anthropic's Messages API.

use fleetward_proto::Usage;

use super::{Ask, Dialect, Part, from_user};
use crate::json::{Edits, Object, Raw};
use crate::llm::talk::{Answer, Call, Message, Outcome, Turn};

pub struct Anthropic;

impl Dialect for Anthropic {
    fn ask<'a>(&self, request: &Object<'a>) -> Ask<'a> {
        Ask {
            messages: request.get("messages").items(),
            most_output: request.get("max_tokens").count(),
            ..Ask::default()
        }
    }

    fn message<'a>(&self, message: Raw<'a>) -> Message<'a> {
        let message = message.fields();
        let content = message.get("content");
        let mut turn = Turn { text: content.string().into(), calls: Vec::new() };
        let mut results = Vec::new();
        for block in content.objects() {
            turn.text.push_str(&block.get("text").string());
            turn.calls.extend(call_of(&block));
            if block.get("type").string() == "tool_result" {
                results.push(Outcome {
                    call_id: block.get("tool_use_id").string().into(),
                    content: block.get("content"),
                    ok: block.get("is_error").is_true().then_some(false),
                    ..Outcome::default()
                });
            }
        }
        match &*message.get("role").string() {
            "assistant" => Message::Model(turn),
            "system" => Message::Instruction,
            _ => Message::Told { text: turn.text, results },
        }
    }

    fn steer<'a>(&self, request: &Object<'a>, note: &str, edits: &mut Edits<'a>) {
        // The start of an answer that the model is to complete must stay last.
        let last = request.get("messages").items().pop().unwrap_or_default();
        let is_prefilled = last.get("role").string() == "assistant";
        edits.add(request, "messages", from_user(note), is_prefilled.into());
    }

    fn read_event(&self, event: &Object<'_>, answer: &mut Answer) -> Part {
        let slot = event.get("index").count();
        match &*event.get("type").string() {
            "message_start" => {
                self.read_whole(&event.get("message").fields(), answer);
                answer.is_billed = false;
            }
            "content_block_start" => add_block(&event.get("content_block").fields(), slot, answer),
            "content_block_delta" => {
                let delta = event.get("delta").fields();
                answer.say(0, &delta.get("text").string());
                let piece = delta.any(&["partial_json", "thinking"]).string();
                answer.count(&piece);
                if let Some(call) = answer.choice(0).call_in(slot) {
                    call.args.push_str(&piece);
                }
            }
            "message_delta" => {
                answer.bill(usage(event.get("usage"), answer.usage));
                return Part::Closing;
            }
            "message_stop" => return Part::Last,
            _ => answer.note_error(event.get("error")),
        }
        Part::Middle
    }

    fn read_whole(&self, body: &Object<'_>, answer: &mut Answer) {
        for (slot, block) in (0..).zip(body.get("content").objects()) {
            add_block(&block, slot, answer);
        }
        answer.bill(usage(body.get("usage"), Usage::default()));
    }
}

fn add_block(block: &Object<'_>, slot: u64, answer: &mut Answer) {
    answer.say(0, &block.get("text").string());
    answer.choice(0).calls.extend(call_of(block).map(|call| Call { slot, ..call }));
}

fn call_of(block: &Object<'_>) -> Option<Call> {
    // In a stream, an empty input is a placeholder for the pieces to come.
    let input = || Some(block.get("input")).filter(|input| input.fields().len() > 0);
    (block.get("type").string() == "tool_use").then(|| {
        Call::new(block.get("id"), &block.get("name").string(), input().unwrap_or_default())
    })
}

/// Counts are running totals: each one given replaces the `earlier`.
fn usage(written: Raw<'_>, earlier: Usage) -> Usage {
    let written = written.fields();
    // Compaction is billed, and left out of the totals.
    let compactions: Vec<_> = (written.get("iterations").objects())
        .filter(|iteration| iteration.get("type").string() == "compaction")
        .collect();
    let count = |key: &str, earlier: u64| match written.get(key).count() {
        0 => earlier,
        count => compactions.iter().map(|it| it.get(key).count()).fold(count, u64::saturating_add),
    };
    let cached = earlier.cache_read_tokens.saturating_add(earlier.cache_write_tokens);
    let uncached = count("input_tokens", earlier.input_tokens.saturating_sub(cached));
    let cache_read_tokens = count("cache_read_input_tokens", earlier.cache_read_tokens);
    let cache_write_tokens = count("cache_creation_input_tokens", earlier.cache_write_tokens);
    Usage {
        input_tokens: uncached.saturating_add(cache_read_tokens).saturating_add(cache_write_tokens),
        output_tokens: count("output_tokens", earlier.output_tokens),
        cache_read_tokens,
        cache_write_tokens,
        reasoning_tokens: written.get("output_tokens_details").get("thinking_tokens").count(),
    }
}
