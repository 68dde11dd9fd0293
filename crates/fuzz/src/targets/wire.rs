//! What the proxies read. Whatever they pass on must be what they have judged.

use fleetward_proxy::mcp::Parcel;
use fleetward_proxy::sse::{Frame, Splitter};
use serde_json::Value;

use super::{Target, lines};

/// Every byte is kept, and it does not matter where the chunks were cut.
pub const SSE: Target = Target {
    name: "sse",
    seeds: || lines("event: a⏎data: é⏎data:  two⏎⏎: ping⏎⏎id: 7⏎retry: 10⏎data:{}⏎⏎data: [DONE]⏎⏎"),
    check: |input| {
        let whole = frames(input, usize::MAX);
        assert_eq!(whole.iter().flat_map(|frame| frame.0.to_vec()).collect::<Vec<_>>(), input);
        assert!(whole.iter().all(|frame| !frame.data().contains('\r')));
        assert!([1, 2, 7].into_iter().all(|size| frames(input, size) == whole));
    },
};

fn frames(stream: &[u8], chunk_bytes: usize) -> Vec<Frame> {
    let (mut splitter, mut frames) = (Splitter::default(), Vec::new());
    for chunk in stream.chunks(chunk_bytes) {
        splitter.push(chunk);
        frames.extend(std::iter::from_fn(|| splitter.next_frame()));
    }
    frames.into_iter().chain(splitter.finish()).collect()
}

/// A message is one line, in which another parser finds the same call, also under a new id.
pub const MCP: Target = Target {
    name: "mcp",
    seeds: || lines(include_str!("../../seeds/mcp.jsonl")),
    check: |input| {
        let read = |json: Option<&str>| json.and_then(|it| serde_json::from_str::<Value>(it).ok());
        for message in Parcel::open(input).messages.into_iter().flatten() {
            assert!(!message.text.contains(['\r', '\n']));
            let Some(theirs) = read(Some(&message.under_id("\"new\""))) else { continue };
            assert_eq!(theirs["method"].as_str().unwrap_or_default(), message.method);
            assert_eq!(theirs["id"] == "new", message.id().is_some());
            if message.method == "tools/call" {
                assert_eq!(theirs["params"]["name"].as_str(), message.subject().as_deref());
                let judged = read(message.field("arguments")).unwrap_or_default();
                assert_eq!(theirs["params"]["arguments"], judged);
            }
        }
    },
};
