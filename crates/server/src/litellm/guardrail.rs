//! The generic guardrail. A request is a check on the model, and a response one on each tool call.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fleetward_core::values::{flatten, unwrap_json};
use fleetward_core::{admit, ids};
use fleetward_proto::{
    CheckRequest, CheckResponse, Event, EventKind, MAX_BATCH_EVENTS, Measure, Usage, Verdict,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FromProxy, Origin};
use crate::acts::fresh_id;
use crate::api::{Failure, Outcome};
use crate::auth::Caller;
use crate::gateway::Gateway;

/// For the estimate of a call's size. The logger brings the true counts.
const BYTES_PER_TOKEN: usize = 4;
const ANSWER_TOKENS: u64 = 2000;

#[derive(Deserialize)]
pub(super) struct Question {
    input_type: Phase,
    litellm_call_id: Option<String>,
    model: Option<String>,
    texts: Option<Vec<String>>,
    /// In OpenAI's chat format, whichever the client spoke.
    structured_messages: Option<Vec<Value>>,
    tool_calls: Option<Vec<Value>>,
    #[serde(default)]
    request_data: Value,
    request_headers: Option<HashMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    Request,
    Response,
}

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Ruling {
    None,
    Blocked { blocked_reason: String },
    GuardrailIntervened { texts: Vec<String> },
}

/// A failed check blocks too: LiteLLM can be set to let errors through, and hides their reasons.
pub(super) async fn judge(
    State(gateway): State<Arc<Gateway>>,
    FromProxy(caller, question): FromProxy<Question>,
) -> Json<Ruling> {
    let call_id = question.litellm_call_id.clone().unwrap_or_else(|| fresh_id("call"));
    let headers = question.request_headers.as_ref();
    let own = Origin { key: &question.request_data, headers, call_id: &call_id }.event();
    let own = Event { call_id, ..own };
    let ruling = match question.input_type {
        Phase::Request => before_model(&gateway, &caller, question, own).await,
        Phase::Response => before_tools(&gateway, &caller, question, own).await,
    };
    Json(ruling.unwrap_or_else(|Failure(refusal)| blocked(&refusal.reason)))
}

async fn before_model(
    gateway: &Gateway,
    caller: &Caller,
    question: Question,
    own: Event,
) -> Outcome<Ruling> {
    // Before it is copied into each result.
    admit::validate(&Event { kind: EventKind::ModelCall.into(), ..own.clone() })?;
    let messages = question.structured_messages.unwrap_or_default();
    let pending = latest_results(&messages, &own);
    let texts = question.texts.unwrap_or_default();
    let input_tokens = (texts.iter().map(String::len).sum::<usize>() / BYTES_PER_TOKEN) as u64;
    let call = Event {
        id: ids::derive("evt", &[&own.call_id, "call"]),
        kind: EventKind::ModelCall.into(),
        goal: latest_request(&messages).unwrap_or_default(),
        model: question.model.unwrap_or_default(),
        usage: Some(Usage { input_tokens, output_tokens: ANSWER_TOKENS, ..Usage::default() }),
        ..own
    };
    let answer = gateway.check(caller, CheckRequest { event: Some(call), pending }).await?;
    Ok(refusal("the model", &answer).unwrap_or_else(|| steered(texts, &answer)))
}

/// LiteLLM cannot take one call out of a response, so the first refusal blocks them all.
async fn before_tools(
    gateway: &Gateway,
    caller: &Caller,
    question: Question,
    own: Event,
) -> Outcome<Ruling> {
    for (index, written) in question.tool_calls.iter().flatten().enumerate() {
        let call = Event {
            id: ids::derive("evt", &[&own.call_id, "tool", &index.to_string()]),
            kind: EventKind::ToolCall.into(),
            turn: own.call_id.clone(),
            ..tool_call(written, &own)
        };
        let name = format!("`{}`", call.tool);
        let request = CheckRequest { event: Some(call), pending: Vec::new() };
        if let Some(blocked) = refusal(&name, &gateway.check(caller, request).await?) {
            return Ok(blocked);
        }
    }
    Ok(Ruling::None)
}

/// What the user has just asked. As the goal, it vouches for the addresses and accounts in it.
fn latest_request(messages: &[Value]) -> Option<String> {
    let last = messages.last().filter(|message| message["role"] == "user")?;
    flatten(last["content"].clone()).as_str().map(str::to_owned)
}

/// The results that have come since the model last spoke. Earlier requests have told the rest.
fn latest_results(messages: &[Value], own: &Event) -> Vec<Event> {
    let Some(spoke) = messages.iter().rposition(|message| message["role"] == "assistant") else {
        return Vec::new();
    };
    // A call has one result. Calls that share an id get theirs in order.
    let mut unanswered = HashMap::<_, VecDeque<_>>::new();
    for call in messages[spoke]["tool_calls"].as_array().into_iter().flatten() {
        unanswered.entry(&call["id"]).or_default().push_back(call);
    }
    // Some providers number their calls afresh in each turn, so the place is part of the name.
    let turn = ids::derive("turn", &[&spoke.to_string(), &messages[spoke].to_string()]);
    let results = messages.iter().enumerate().skip(spoke).filter_map(|(index, message)| {
        let id = message.get("tool_call_id")?;
        let call = unanswered.get_mut(id)?.pop_front()?;
        Some(Event {
            id: ids::derive("evt", &[&turn, &index.to_string()]),
            kind: EventKind::ToolResult.into(),
            turn: turn.clone(),
            result: Some(flatten(message["content"].clone()).into()),
            ..tool_call(call, own)
        })
    });
    results.take(MAX_BATCH_EVENTS).collect()
}

/// A function's call, or a custom tool's with its free text.
fn tool_call(written: &Value, own: &Event) -> Event {
    let (call, args) = match &written["custom"] {
        Value::Null => (&written["function"], "arguments"),
        custom => (custom, "input"),
    };
    let args = match &call[args] {
        Value::String(text) => unwrap_json(fleetward_core::json::mend_surrogates(text).into()),
        other => other.clone(),
    };
    Event {
        tool: call["name"].as_str().unwrap_or_default().to_owned(),
        // Gemini's ids can carry a signature of kilobytes.
        call_id: ids::derive("call", &[written["id"].as_str().unwrap_or_default()]),
        args: Some(args.into()),
        ..own.clone()
    }
}

fn refusal(callee: &str, answer: &CheckResponse) -> Option<Ruling> {
    (answer.verdict() != Verdict::Allow)
        .then(|| blocked(&fleetward_core::check::explain(callee, answer)))
}

fn blocked(reason: &str) -> Ruling {
    Ruling::Blocked { blocked_reason: format!("Fleetward: {reason}") }
}

/// The client never sees a steer, so its history keeps none, and each request gets them anew.
fn steered(mut texts: Vec<String>, answer: &CheckResponse) -> Ruling {
    let steers = answer.restrictions.iter().filter(|order| order.measure() == Measure::Steer);
    let notes: String = steers.map(|steer| format!("\n\nFleetward: {}", steer.message)).collect();
    match texts.last_mut() {
        Some(last) if !notes.is_empty() => {
            last.push_str(&notes);
            Ruling::GuardrailIntervened { texts }
        }
        _ => Ruling::None,
    }
}
