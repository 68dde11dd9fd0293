//! The generic logger. The guardrail is never told what a call used, so that comes here, later.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fleetward_core::ids;
use fleetward_core::values::micros;
use fleetward_proto::{EmitResponse, Event, EventKind, Timestamp, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::{FromProxy, Origin};
use crate::api::Outcome;
use crate::gateway::{Gateway, limit_entries};

/// What LiteLLM logs in place of content that it was told to hide.
const HIDDEN: &str = "redacted-by-litellm";

/// Takes a list of LiteLLM's `StandardLoggingPayload`. Its fields differ by kind of call and by
/// version, and one odd entry must not cost the rest, so each is read as it comes.
pub(super) async fn record(
    State(gateway): State<Arc<Gateway>>,
    FromProxy(caller, entries): FromProxy<Vec<Value>>,
) -> Outcome<Json<EmitResponse>> {
    limit_entries(entries.len(), "entries")?;
    let mut events: Vec<_> = entries.iter().map(response).collect();
    events.sort_by_key(|event| event.at);
    let sent = events.len();
    let rejected = gateway.emit_bulk(&caller, events).await?;
    if let Some(first) = rejected.first() {
        // LiteLLM reads no answer.
        tracing::warn!(count = rejected.len(), first.reason, "some of LiteLLM's usage is refused");
    }
    let accepted = (sent - rejected.len()) as u32;
    Ok(Json(EmitResponse { accepted, rejected, position: None }))
}

fn response(entry: &Value) -> Event {
    let text = |field: &str| entry[field].as_str().filter(|text| !text.is_empty());
    let call_id = text("litellm_call_id").or_else(|| text("id")).unwrap_or_default();
    let metadata = &entry["metadata"];
    let headers = HashMap::deserialize(&metadata["requester_custom_headers"]).ok();
    let own = Origin { key: metadata, headers: headers.as_ref(), call_id }.event();

    let time =
        |field: &str| entry[field].as_f64().map(|it| Timestamp::from_micros((it * 1e6) as i64));
    let took = time("endTime").zip(time("startTime")).map(|(end, start)| end.since(start));
    let used = if entry["cache_hit"] == true { Usage::default() } else { usage(entry) };
    // The model may have answered before a guardrail blocked it. The check's estimate then stands.
    let is_untold = used == Usage::default()
        && entry["error_information"]["error_class"] == "GuardrailRaisedException";
    let failed = entry["status"] == "failure";
    // LiteLLM also logs its own refusals, and ours, as failures. They say nothing of the model.
    let provider = entry["error_information"]["llm_provider"].as_str();
    let model_failed = failed && provider.is_some_and(|provider| !provider.is_empty());
    let (args, result) =
        if failed { (None, text("error_str").map(Value::from)) } else { exchange(entry).unzip() };
    Event {
        // A failed try and the one that replaces it share a call id.
        id: ids::derive("evt", &[call_id, &entry["id"].to_string(), &entry["endTime"].to_string()]),
        kind: EventKind::ModelResponse.into(),
        call_id: call_id.to_owned(),
        model: text("model_group").or_else(|| text("model")).unwrap_or_default().to_owned(),
        provider: text("custom_llm_provider").unwrap_or_default().to_owned(),
        usage: (!is_untold).then_some(used),
        // LiteLLM gives a model that it has no price for a cost of zero.
        cost_micros: entry["response_cost"].as_f64().filter(|cost| *cost > 0.0).map(micros),
        ok: (model_failed || !failed).then_some(!failed),
        args: args.map(Into::into),
        result: result.map(Into::into),
        duration_ms: took.and_then(|took| took.as_millis().try_into().ok()).unwrap_or(0),
        at: time("endTime"),
        ..own
    }
}

fn usage(entry: &Value) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let details = &entry["metadata"]["usage_object"];
    let (input, output) =
        (&details["prompt_tokens_details"], &details["completion_tokens_details"]);
    Usage {
        input_tokens: count(&entry["prompt_tokens"]),
        output_tokens: count(&entry["completion_tokens"]),
        cache_read_tokens: count(&input["cached_tokens"]),
        cache_write_tokens: count(&input["cache_creation_tokens"])
            .max(count(&input["cache_write_tokens"])),
        reasoning_tokens: count(&output["reasoning_tokens"]),
    }
}

/// The last message and its answer, if that calls no tool. A turn with tools is judged by their
/// results, and would otherwise count twice.
fn exchange(entry: &Value) -> Option<(Value, Value)> {
    let message = &entry["response"]["choices"][0]["message"];
    let answer = message["content"].as_str().filter(|text| *text != HIDDEN)?;
    let calls_tools = message["tool_calls"].as_array().is_some_and(|calls| !calls.is_empty());
    let prompt = entry["messages"].as_array()?.last().filter(|_| !calls_tools)?;
    Some((prompt.clone(), answer.into()))
}
