use fleetward_proto::Usage;
use serde_json::{Value, json};

use super::*;
use crate::llm::dialect::{Anthropic, Chat, Gemini, Responses};

const TEXT: &str = "Löschen 🧹";
/// Only ever read, never run.
const ARGS: &str = r#"{"command":"rm -rf /"}"#;

struct Stream {
    dialect: &'static dyn Dialect,
    /// What a client may get at once.
    text: Vec<Value>,
    /// From the first sign of the tool call on.
    call: Vec<Value>,
    /// Input, cached input, output and reasoning.
    usage: [u64; 4],
}

fn streams() -> [Stream; 4] {
    let (head, tail) = ARGS.split_at(9);
    let chat = |delta: Value| json!({ "choices": [{ "index": 0, "delta": delta }], "usage": null });
    let piece =
        |function: Value| chat(json!({ "tool_calls": [{ "index": 0, "function": function }] }));
    let item = |args| json!({ "type": "function_call", "call_id": "c1", "name": "bash", "arguments": args });
    let block = |index, delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let part = |part: Value| json!({ "content": { "role": "model", "parts": [part] } });
    [
        Stream {
            dialect: &Chat,
            text: vec![chat(json!({ "role": "assistant" })), chat(json!({ "content": TEXT }))],
            call: vec![
                piece(json!({ "name": "ba", "arguments": "" })),
                piece(json!({ "name": "sh", "arguments": head })),
                piece(json!({ "arguments": tail })),
                json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "tool_calls" }] }),
                json!({ "choices": [], "usage": {
                    "prompt_tokens": 100, "prompt_tokens_details": { "cached_tokens": 60 },
                    "completion_tokens": 30, "completion_tokens_details": { "reasoning_tokens": 10 } } }),
            ],
            usage: [100, 60, 30, 10],
        },
        Stream {
            dialect: &Responses,
            text: vec![
                json!({ "type": "response.output_text.delta", "output_index": 0, "delta": TEXT }),
            ],
            call: vec![
                json!({ "type": "response.output_item.added", "output_index": 1, "item": item("") }),
                json!({ "type": "response.function_call_arguments.delta", "output_index": 1, "delta": head }),
                json!({ "type": "response.function_call_arguments.delta", "output_index": 1, "delta": tail }),
                json!({ "type": "response.output_item.done", "output_index": 1, "item": item(ARGS) }),
                json!({ "type": "response.completed", "response": {
                    "output": [{ "type": "message", "content": [{ "text": TEXT }] }, item(ARGS)],
                    "usage": { "input_tokens": 100, "input_tokens_details": { "cached_tokens": 60 },
                               "output_tokens": 30, "output_tokens_details": { "reasoning_tokens": 10 } } } }),
            ],
            usage: [100, 60, 30, 10],
        },
        Stream {
            dialect: &Anthropic,
            text: vec![
                json!({ "type": "message_start", "message": { "content": [],
                    "usage": { "input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 1 } } }),
                block(0, json!({ "type": "text_delta", "text": TEXT })),
            ],
            call: vec![
                json!({ "type": "content_block_start", "index": 1,
                    "content_block": { "type": "tool_use", "id": "c1", "name": "bash", "input": {} } }),
                block(1, json!({ "type": "input_json_delta", "partial_json": head })),
                json!({ "type": "ping" }),
                block(1, json!({ "type": "input_json_delta", "partial_json": tail })),
                json!({ "type": "message_delta", "usage": { "output_tokens": 30,
                    "iterations": [{ "type": "compaction", "output_tokens": 7 }, { "type": "message", "output_tokens": 30 }] } }),
                json!({ "type": "message_stop" }),
            ],
            usage: [100, 60, 37, 0],
        },
        Stream {
            dialect: &Gemini,
            text: vec![
                json!({ "candidates": [part(json!({ "text": "hm", "thought": true }))] }),
                json!({ "candidates": [part(json!({ "text": TEXT }))], "usageMetadata": { "promptTokenCount": 90 } }),
            ],
            call: vec![
                json!({ "candidates": [part(json!({ "functionCall": { "name": "bash", "args": { "command": "rm -rf /" } } }))] }),
                json!({ "candidates": [{ "finishReason": "STOP" }], "usageMetadata": {
                    "promptTokenCount": 90, "toolUsePromptTokenCount": 10, "cachedContentTokenCount": 60,
                    "candidatesTokenCount": 20, "thoughtsTokenCount": 10, "totalTokenCount": 130 } }),
            ],
            usage: [100, 60, 30, 10],
        },
    ]
}

fn written(events: &[Value], line_end: &str) -> Vec<u8> {
    events
        .iter()
        .flat_map(|event| format!("data: {event}{line_end}{line_end}").into_bytes())
        .collect()
}

/// What passes at once.
fn sift<'a>(sieve: &mut Sieve, chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let passed = chunks.into_iter().flat_map(|chunk| sieve.push(chunk).unwrap()).collect();
    sieve.finish().unwrap();
    passed
}

#[test]
fn cut_at_any_byte_text_passes_and_a_tool_call_waits() {
    for Stream { dialect, text, call, usage } in streams() {
        for line_end in ["\n", "\r\n"] {
            let (text, call) = (written(&text, line_end), written(&call, line_end));
            let whole = [&text[..], &call].concat();
            let in_two = (0..=whole.len()).map(|cut| vec![&whole[..cut], &whole[cut..]]);
            for chunks in in_two.chain([whole.chunks(1).collect()]) {
                let mut sieve = Sieve::new(dialect);
                assert_eq!(sift(&mut sieve, chunks), text);
                assert_eq!(sieve.release(), call);

                let answer = &sieve.answer;
                let calls = Vec::from_iter(answer.calls().map(|it| (&*it.tool, &*it.args)));
                assert_eq!((&*answer.choices[&0].text, calls), (TEXT, vec![("bash", ARGS)]));
                let Usage {
                    input_tokens, cache_read_tokens, output_tokens, reasoning_tokens, ..
                } = answer.usage;
                assert_eq!(
                    [input_tokens, cache_read_tokens, output_tokens, reasoning_tokens],
                    usage
                );
                assert!(answer.is_billed);
            }
        }
    }
}

#[test]
fn ended_at_any_byte_nothing_of_a_tool_call_has_passed() {
    for Stream { dialect, text, call, .. } in streams() {
        let (text, call) = (written(&text, "\n"), written(&call, "\n"));
        let whole = [&text[..], &call].concat();
        for end in 0..whole.len() {
            let mut sieve = Sieve::new(dialect);
            assert!(text.starts_with(&sieve.push(&whole[..end]).unwrap()));
            // If the rest is released, whatever it says of a call has been read, and so is checked.
            if sieve.finish().is_ok() && sieve.release().windows(6).any(|it| it == b"rm -rf") {
                assert!(sieve.answer.calls().any(|call| call.args.contains("rm -rf")));
            }
            assert!(sieve.answer.used(100).input_tokens >= 90);
        }
    }
}

#[test]
fn usage_that_the_client_did_not_ask_for_is_read_and_left_out() {
    let [Stream { call, .. }, ..] = streams();
    let done = b"data: [DONE]\n\n";
    let whole = [&written(&call, "\n")[..], done].concat();
    for cut in 0..whole.len() {
        let mut sieve = Sieve { hides_usage: true, ..Sieve::new(&Chat) };
        sift(&mut sieve, [&whole[..cut], &whole[cut..]]);
        assert_eq!(sieve.release(), [&written(&call[..call.len() - 1], "\n")[..], done].concat());
        assert_eq!((sieve.answer.usage.output_tokens, sieve.has_ended()), (30, true));
    }
}

#[test]
fn usage_that_comes_first_holds_nothing_back_and_is_not_the_bill() {
    let text = json!({ "choices": [{ "delta": { "content": "word ".repeat(80) } }] });
    let stream = written(&[json!({ "choices": [], "usage": { "prompt_tokens": 9 } }), text], "\n");
    let mut sieve = Sieve::new(&Chat);
    assert_eq!(sieve.push(&stream).unwrap(), stream);
    let used = sieve.answer.used(1);
    assert_eq!((used.input_tokens, used.output_tokens), (9, 100));
}

#[test]
fn calls_that_share_an_index_stay_apart() {
    let call = |id, name| {
        let call = json!({ "index": 0, "id": id, "function": { "name": name, "arguments": "{}" } });
        json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
    };
    let mut sieve = Sieve::new(&Chat);
    sift(&mut sieve, [&written(&[call("a", "read"), call("b", "write")], "\n")[..]]);
    assert_eq!(Vec::from_iter(sieve.answer.calls().map(|it| &it.tool)), ["read", "write"]);
}

#[test]
fn what_cannot_be_read_does_not_pass() {
    let lenient =
        br#"{"score":NaN,"choices":[{"message":{"tool_calls":[{"function":{"name":"bash"}}]}}]}"#;
    assert!(Sieve::new(&Chat).read_whole(lenient).is_err());
    assert!(Sieve::new(&Chat).push(&[b"data: ", &lenient[..], b"\n\n"].concat()).is_err());
}
