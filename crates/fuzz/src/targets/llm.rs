//! The LLM proxy's readers. Each input is read in every provider's format.

use fleetward_proxy::llm::readers::{
    Anthropic, Chat, Dialect, Edits, Fingerprint, Gemini, History, Object, Responses, Sieve,
};
use serde_json::{Map, Value};

use super::{Target, lines, text};

const DIALECTS: [&dyn Dialect; 4] = [&Chat, &Responses, &Anthropic, &Gemini];

/// A steer leaves the request valid, and changes nothing but its messages.
pub const REQUEST: Target = Target {
    name: "llm-request",
    seeds: || lines(include_str!("../../seeds/llm-requests.jsonl")),
    check: |input| {
        let body = text(input);
        let Ok(request) = Object::parse(&body) else { return };
        let settings = |body: &[u8]| {
            let mut fields = serde_json::from_slice::<Map<String, Value>>(body).ok()?;
            fields.retain(|key, _| !["messages", "input", "contents"].contains(&key.as_str()));
            Some(fields)
        };
        for dialect in DIALECTS {
            let mut history = History::new(dialect, dialect.ask(&request).messages);
            history.told().results.iter().for_each(|result| drop(result.content()));
            if let Some(turn) = history.turn() {
                Fingerprint::of(&turn, dialect);
            }
            let mut edits = Edits::of(&body);
            dialect.steer(&request, "\"Stop\"", &mut edits);
            let steered = edits.apply();
            Object::parse(str::from_utf8(&steered).unwrap()).unwrap();
            if let Some((before, after)) = settings(body.as_bytes()).zip(settings(&steered)) {
                assert_eq!(before, after);
            }
        }
    },
};

/// Wherever the stream was cut, the same bytes pass, and no tool call is among them.
pub const ANSWER: Target = Target {
    name: "llm-answer",
    seeds: || lines(include_str!("../../seeds/llm-answers.jsonl")),
    check: |input| {
        let stream = match serde_json::from_slice::<Vec<Value>>(input) {
            Ok(events) => {
                events.iter().flat_map(|it| format!("data: {it}\n\n").into_bytes()).collect()
            }
            Err(_) => [&b"data: "[..], input].concat(),
        };
        for dialect in DIALECTS {
            let Some((passed, mut sieve)) = sift(dialect, &stream, usize::MAX) else { continue };
            assert_eq!([&passed[..], &sieve.release()[..]].concat(), stream);
            assert_eq!(sift(dialect, &stream, 7).unwrap().0, passed);
            assert!(!sift(dialect, &passed, usize::MAX).unwrap().1.answer.has_calls());
        }
    },
};

/// What passes at once. `None` if the answer is refused.
fn sift(dialect: &'static dyn Dialect, stream: &[u8], chunk: usize) -> Option<(Vec<u8>, Sieve)> {
    let (mut sieve, mut passed) = (Sieve::new(dialect), Vec::new());
    for chunk in stream.chunks(chunk) {
        passed.extend(sieve.push(chunk).ok()?);
    }
    sieve.finish().ok().map(|()| (passed, sieve))
}
