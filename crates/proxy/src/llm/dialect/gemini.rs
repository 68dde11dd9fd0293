//! Gemini's `generateContent`. Requests may spell a key in either of two cases.

use fleetward_proto::Usage;

use super::{Ask, Dialect, Part};
use crate::json::{Edits, Object, Raw};
use crate::llm::talk::{Answer, Call, Message, Outcome, Turn};

pub struct Gemini;

impl Dialect for Gemini {
    fn ask<'a>(&self, request: &Object<'a>) -> Ask<'a> {
        let config = request.any(&["generationConfig", "generation_config"]).fields();
        let each = config.any(&["maxOutputTokens", "max_output_tokens"]).count();
        let candidates = config.any(&["candidateCount", "candidate_count"]).count().max(1);
        Ask {
            messages: request.get("contents").items(),
            most_output: each.saturating_mul(candidates),
            ..Ask::default()
        }
    }

    fn message<'a>(&self, message: Raw<'a>) -> Message<'a> {
        let (message, mut turn, mut results) = (message.fields(), Turn::default(), Vec::new());
        for part in message.get("parts").objects() {
            if !part.get("thought").is_true() {
                turn.text.push_str(&part.get("text").string());
            }
            turn.calls.extend(call_of(&part));
            results.extend(outcome_of(&part));
        }
        match &*message.get("role").string() {
            "model" if results.is_empty() => Message::Model(turn),
            _ => Message::Told { text: turn.text, results },
        }
    }

    fn steer<'a>(&self, request: &Object<'a>, note: &str, edits: &mut Edits<'a>) {
        edits.add(
            request,
            "contents",
            format_args!(r#"{{"role":"user","parts":[{{"text":{note}}}]}}"#),
            0,
        );
    }

    fn read_event(&self, event: &Object<'_>, answer: &mut Answer) -> Part {
        let mut has_finished = answer.is_billed;
        for candidate in event.get("candidates").objects() {
            let index = candidate.get("index").count();
            for part in candidate.get("content").get("parts").objects() {
                match part.get("text").string() {
                    thought if part.get("thought").is_true() => answer.count(&thought),
                    text => answer.say(index, &text),
                }
                let pieces =
                    part.get("functionCall").fields().any(&["partialArgs", "willContinue"]);
                answer.is_opaque |= !matches!(pieces.text(), "" | "false");
                answer.choice(index).calls.extend(call_of(&part));
            }
            if index == 0 {
                let chosen = candidate.get("logprobsResult").get("chosenCandidates");
                answer.add_logprobs(chosen, "logProbability");
            }
            has_finished |= !candidate.get("finishReason").is_null();
        }
        has_finished |= !event.get("promptFeedback").get("blockReason").is_null();
        answer.note_error(event.get("error"));
        answer.bill(usage(event.get("usageMetadata")));
        answer.is_billed &= has_finished;
        if has_finished && answer.choices.len() <= 1 { Part::Closing } else { Part::Middle }
    }

    fn keeps_call_ids(&self) -> bool {
        false
    }
}

fn call_of(part: &Object<'_>) -> Option<Call> {
    let call =
        Some(part.any(&["functionCall", "function_call"])).filter(|it| !it.is_null())?.fields();
    Some(Call::new(call.get("id"), &call.get("name").string(), call.get("args")))
}

fn outcome_of<'a>(part: &Object<'a>) -> Option<Outcome<'a>> {
    let written = part.any(&["functionResponse", "function_response"]);
    let written = (!written.is_null()).then(|| written.fields())?;
    // A response must be an object, so clients wrap what the tool gave.
    let (whole, wrapper) = (written.get("response"), written.get("response").fields());
    let inner = wrapper.any(&["output", "result", "error"]);
    Some(Outcome {
        call_id: written.get("id").string().into(),
        tool: written.get("name").string().into(),
        content: if wrapper.len() == 1 && !inner.is_null() { inner } else { whole },
        ok: (wrapper.len() == 1 && !wrapper.get("error").is_null()).then_some(false),
    })
}

pub(super) fn usage(written: Raw<'_>) -> Usage {
    let written = written.fields();
    let count = |key| written.get(key).count();
    let input_tokens = count("promptTokenCount").saturating_add(count("toolUsePromptTokenCount"));
    let (said, thought) = (count("candidatesTokenCount"), count("thoughtsTokenCount"));
    // Some replies have already counted the thoughts among the candidates.
    let has_thoughts = input_tokens.saturating_add(said) == count("totalTokenCount");
    Usage {
        input_tokens,
        output_tokens: if has_thoughts { said } else { said.saturating_add(thought) },
        cache_read_tokens: count("cachedContentTokenCount"),
        cache_write_tokens: 0,
        reasoning_tokens: thought,
    }
}
