//! What the proxy says in its own name.

use fleetward::Refusal;
use fleetward_proto::Code;
use serde_json::{Map, Value, json};

use super::message::Message;
use crate::json;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
pub const CANCELLED: &str = "notifications/cancelled";

pub fn response(id: Option<&str>, member: &str, json: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{},"{member}":{json}}}"#, id.unwrap_or("null"))
}

pub fn error(id: Option<&str>, code: i32, reason: &str) -> String {
    let error = json!({ "code": code, "message": format!("Fleetward: {reason}") });
    response(id, "error", &error.to_string())
}

/// A tool's result, since a JSON-RPC error may never reach the model.
pub fn refusal(call: &Message, refusal: &Refusal, was_sent: bool, steers: &[String]) -> String {
    let (code, text) = explain(refusal);
    let fate = match was_sent {
        true => "The tool was told to stop, and may have had an effect.",
        false => "The tool did not run.",
    };
    let text = format!("{text} {fate}");
    // The result of a call that asks for a task must be a task.
    if call.field("task").is_some() {
        return error(call.id(), INTERNAL_ERROR, &text);
    }
    let content = std::iter::once(json!({ "type": "text", "text": text }));
    let content: Vec<_> = content.chain(steers.iter().map(|it| steer(it))).collect();
    let mut result =
        json!({ "content": content, "isError": true, "_meta": { "fleetward/refusal": code } });
    if call.is_stateless() {
        result["resultType"] = "complete".into();
    }
    response(call.id(), "result", &result.to_string())
}

/// The code for programs, and the words for the model.
fn explain(refusal: &Refusal) -> (&str, String) {
    let why = refusal.to_string();
    let why = why.trim_end_matches('.');
    let (code, text) = match refusal {
        Refusal::Denied { code, .. } => {
            return (code, format!("Denied by Fleetward policy: {why}."));
        }
        Refusal::Killed { .. } | Refusal::OutOfTouch => {
            (Code::Killed, format!("Fleetward has stopped this run: {why}. Do not go on."))
        }
        Refusal::Paused { .. } => {
            (Code::Paused, format!("Fleetward has paused this run: {why}. Stop and tell the user."))
        }
        Refusal::Held { hold, .. } => (
            Code::Held,
            format!(
                "Waiting for a person to approve {hold}: {why}. Make the same call again later."
            ),
        ),
        Refusal::RateLimited { .. } => (Code::RateLimited, format!("{why}. Try again later.")),
        Refusal::Unauthorized { .. } => {
            (Code::Unauthenticated, format!("Fleetward refuses the proxy's token: {why}."))
        }
        Refusal::Invalid { .. } => {
            (Code::Invalid, format!("Fleetward cannot check this call: {why}."))
        }
        _ => (Code::Unavailable, format!("Fleetward is unavailable: {why}. Try again later.")),
    };
    (code.as_str(), text)
}

fn steer(message: &str) -> Value {
    json!({ "type": "text", "text": format!("Note from Fleetward: {message}") })
}

/// The response, with steers after its content. They are taken only if they can be delivered.
pub fn steered(response: Message, take_steers: impl FnOnce() -> Vec<String>) -> String {
    let Some(content) = response.field("content").filter(|it| it.starts_with('[')) else {
        return response.text;
    };
    let blocks: Vec<_> = take_steers().iter().map(|it| steer(it).to_string()).collect();
    if blocks.is_empty() {
        return response.text;
    }
    let comma = if json::items(content).is_ok_and(|items| items.is_empty()) { "" } else { "," };
    let closing_bracket = json::span(&response.text, content).end - 1;
    let mut text = response.text;
    text.insert_str(closing_bracket, &format!("{comma}{}", blocks.join(",")));
    text
}

/// `None` if the request did not ask for progress.
pub fn progress(request: &Message, beat: u32, message: &str) -> Option<String> {
    // Progress must grow, and the server's own starts low once the call runs.
    let progress = f64::from(beat) / 1e6;
    let token = request.meta.get("progressToken")?;
    let params = json!({ "progressToken": token, "progress": progress, "message": message });
    Some(notification("notifications/progress", &params.to_string()))
}

/// Tells the server to stop work on `request`, which it knows as `id`.
pub fn cancellation(request: &Message, id: &str, reason: &str) -> String {
    let meta = request.meta.as_object().into_iter().flatten();
    let envelope = meta.filter(|(key, _)| key.starts_with("io.modelcontextprotocol/"));
    let envelope: Map<_, _> = envelope.map(|(key, value)| (key.clone(), value.clone())).collect();
    let (reason, envelope) = (Value::from(reason), Value::from(envelope));
    notification(
        CANCELLED,
        &format!(r#"{{"requestId":{id},"reason":{reason},"_meta":{envelope}}}"#),
    )
}

fn notification(method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params}}}"#)
}
