//! Fingerprints of an event's content: all that detectors ever see of it.
//!
//! The hashes are stored, and compared across versions of this program. A change to one makes the
//! runs that are live during the upgrade forget what they have seen, and nothing worse.

mod call;
mod reading;
#[cfg(test)]
mod tests;
mod volatile;
mod words;

use fleetward_proto::{Digest, Event, EventKind};
use serde_json::Value;

use self::reading::Opening;
use self::volatile::Masking;
pub(crate) use self::words::Sketch;
use self::words::Words;

/// The result of every refusal by a policy.
const REFUSED: u64 = u64::MAX;
/// The `tool` of a custom event whose `goal` is what a person has just asked for.
pub const PROMPT: &str = "(prompt)";

/// `args` and `result` are whole and redacted.
pub fn of(event: &Event, args: Option<&Value>, result: Option<&Value>) -> Digest {
    let mut digest = Digest { failed: event.failed(), ..Digest::default() };
    match event.kind() {
        EventKind::ToolCall | EventKind::ToolResult | EventKind::Error => {
            call::describe(&mut digest, &event.tool, args);
            digest.lookup |= event.read_only;
            if let Some(result) = result {
                describe_outcome(&mut digest, event, result);
            }
            digest.unavailable |= digest.failed && event.tool.is_empty() && is_models(event);
        }
        EventKind::ModelCall | EventKind::ModelResponse => {
            describe_talk(&mut digest, args.map(last_message), result);
            digest.unavailable = digest.failed && event.kind() == EventKind::ModelResponse;
        }
        EventKind::Message => {
            describe_talk(&mut digest, args, result);
            digest.courtesy = result.or(args).is_some_and(|said| Opening::of(said).is_courtesy());
        }
        _ if is_prompt(event) && !event.goal.is_empty() => {
            digest.args = present(volatile::hash(&event.goal.as_str().into(), Masking::Volatile));
        }
        _ => {}
    }
    digest
}

pub(crate) fn is_prompt(event: &Event) -> bool {
    event.kind() == EventKind::Custom && event.tool == PROMPT
}

/// What the event's success or failure may be owed to, if other runs can share it:
/// `model:NAME`, `provider:NAME` or `tool:NAME`.
pub fn dependency(event: &Event) -> Option<String> {
    let named = |kind: &str, name: &str| (!name.is_empty()).then(|| [kind, name].join(":"));
    let tool = || named("tool", &event.tool);
    let model = || named("model", &event.model).or_else(|| named("provider", &event.provider));
    match event.kind() {
        EventKind::ModelResponse => model(),
        EventKind::ToolResult => tool(),
        EventKind::Error => tool().or_else(model),
        _ => None,
    }
}

fn is_models(event: &Event) -> bool {
    event.kind() == EventKind::Error && !(event.model.is_empty() && event.provider.is_empty())
}

fn describe_outcome(digest: &mut Digest, event: &Event, result: &Value) {
    let opening = Opening::of(result);
    digest.failed |= event.ok.is_none() && reading::is_error(result, &opening);
    digest.unavailable = digest.failed && opening.is_outage();
    digest.absent = digest.failed && opening.is_absence();
    digest.moot = (digest.failed && opening.is_done_already())
        || (digest.absent && call::removes(&event.tool));
    digest.blank = opening.is_blank();
    digest.substantial = opening.is_substantial();
    digest.detailed = opening.is_detailed();
    digest.pending = opening.is_pending();
    digest.note |= opening.is_summary();
    let masking = match digest.failed {
        false if digest.pending || opening.is_unchanged() => Masking::PollCounts,
        false => Masking::Volatile,
        true if opening.is_whole() => Masking::LineNumbers,
        true => Masking::AllButScores,
    };
    // A refusal is the same answer, whichever wording of the call it quotes.
    let refused = digest.failed && opening.is_refusal();
    digest.result = if refused { REFUSED } else { present(volatile::hash(result, masking)) };
}

fn describe_talk(digest: &mut Digest, said: Option<&Value>, heard: Option<&Value>) {
    if let Some(words) = said.map(Words::of_talk) {
        digest.args = present(words.hash());
        digest.args_sketch = words.sketch(0).0;
    }
    if let Some(words) = heard.map(Words::of_talk) {
        digest.result = present(words.hash());
        digest.result_sketch = words.sketch(0).0;
        digest.blank = words.count() == 0;
        digest.substantial = words.count() >= reading::SUBSTANTIAL_WORDS;
    }
}

/// A retry repeats its last message, while the history before it grows.
pub(crate) fn last_message(prompt: &Value) -> &Value {
    let mut lists = ["messages", "input", "contents"].into_iter().filter_map(|key| prompt.get(key));
    let messages = lists.find_map(Value::as_array).or(prompt.as_array());
    messages.and_then(|messages| messages.last()).unwrap_or(prompt)
}

fn among(words: &[&str], word: &[u8]) -> bool {
    words.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
}

/// Zero stands for a value that is absent.
fn present(hash: u64) -> u64 {
    hash.max(1)
}
