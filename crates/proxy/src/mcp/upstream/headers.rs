//! The headers of Streamable HTTP. Those that mirror a message are always made from it, so that
//! whatever routes by them sees the call that was judged.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::json;
use crate::mcp::message::{CALL, Message, VERSION_KEY};
use crate::mcp::peer::Peer;

pub const SESSION: &str = "mcp-session-id";
pub const VERSION: &str = "mcp-protocol-version";
const PARAM: &str = "mcp-param-";

/// Those of a caller's headers that go on to the server. No credential is among them.
pub fn passed_on(callers: &HeaderMap) -> HeaderMap {
    let passes = |name: &str| {
        [SESSION, VERSION, "traceparent", "tracestate"].contains(&name) || name.starts_with(PARAM)
    };
    let passing = callers.iter().filter(|(name, _)| passes(name.as_str()));
    passing.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub fn mirror(message: &Message, peer: &Peer) -> HeaderMap {
    let mut headers = peer.headers.lock().clone();
    let Some(version) = message.meta_string(VERSION_KEY) else {
        // Earlier revisions mirror nothing, and their servers would not compare.
        let params: Vec<_> =
            headers.keys().filter(|name| name.as_str().starts_with(PARAM)).cloned().collect();
        for name in params {
            headers.remove(name);
        }
        return headers;
    };
    set(&mut headers, VERSION, Some(version));
    let subject = message.subject();
    set(&mut headers, "mcp-method", Some(&message.method));
    set(&mut headers, "mcp-name", subject.as_deref());
    if let Some(name) = subject.filter(|_| message.method == CALL) {
        let arguments = message.field("arguments").and_then(json::value).unwrap_or_default();
        let tool = peer.guard.catalog.tool(&name);
        mirror_arguments(&mut headers, tool.input_schema(), &arguments);
    }
    headers
}

fn mirror_arguments(headers: &mut HeaderMap, schema: &Value, value: &Value) {
    if let Some(name) = schema["x-mcp-header"].as_str() {
        let text = match value {
            Value::String(text) => Some(text.clone()),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            _ => None,
        };
        set(headers, &format!("{PARAM}{name}"), text.as_deref());
    }
    for (key, schema) in schema["properties"].as_object().into_iter().flatten() {
        mirror_arguments(headers, schema, &value[key]);
    }
}

pub fn set(headers: &mut HeaderMap, name: &str, text: Option<&str>) {
    let Ok(name) = HeaderName::try_from(name) else { return };
    match text.and_then(|text| HeaderValue::try_from(encode(text)).ok()) {
        Some(value) => drop(headers.try_insert(name, value)),
        None => drop(headers.remove(name)),
    }
}

fn encode(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    if is_plain { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) }
}
