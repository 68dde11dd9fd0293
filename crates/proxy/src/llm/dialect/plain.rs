//! Any other endpoint that may cost money: embeddings, images, audio, and those not invented yet.

use fleetward_proto::Usage;

use super::{Ask, Dialect, Part, gemini};
use crate::json::{Edits, Object, Raw};
use crate::llm::talk::{Answer, Message};

pub struct Plain;

impl Dialect for Plain {
    fn ask<'a>(&self, request: &Object<'a>) -> Ask<'a> {
        Ask {
            is_deferred: request.get("background").is_true(),
            hides_calls: !request.get("tools").items().is_empty(),
            ..Ask::default()
        }
    }

    fn message<'a>(&self, _message: Raw<'a>) -> Message<'a> {
        Message::Instruction
    }

    fn steer<'a>(&self, _request: &Object<'a>, _note: &str, _edits: &mut Edits<'a>) {}

    fn read_event(&self, event: &Object<'_>, answer: &mut Answer) -> Part {
        answer.bill(openai_usage(event.get("usage")));
        answer.bill(gemini::usage(event.get("usageMetadata")));
        Part::Middle
    }
}

/// Under the names that any of OpenAI's endpoints give it. Its totals include their details.
pub(super) fn openai_usage(written: Raw<'_>) -> Usage {
    let written = written.fields();
    let input = written.any(&["prompt_tokens_details", "input_tokens_details"]).fields();
    let output = written.any(&["completion_tokens_details", "output_tokens_details"]);
    let input_tokens =
        written.any(&["prompt_tokens", "input_tokens", "total_input_tokens"]).count();
    let said = written.any(&["completion_tokens", "output_tokens", "total_output_tokens"]).count();
    Usage {
        input_tokens,
        // Some compatible servers count reasoning only in the total.
        output_tokens: said.max(written.get("total_tokens").count().saturating_sub(input_tokens)),
        cache_read_tokens: input.get("cached_tokens").count(),
        cache_write_tokens: input.get("cache_write_tokens").count(),
        reasoning_tokens: output.get("reasoning_tokens").count(),
    }
}
