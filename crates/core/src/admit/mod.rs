//! The one door into the log: an event is checked, redacted, fingerprinted, cut and stamped.

mod cut;
mod validate;

use std::time::Duration;

use fleetward_proto::{Admitted, Event, EventKind, Json, Timestamp};
use prost::Message;
use serde_json::Value;

pub use self::cut::CUT_NOTICE_BYTES;
use self::cut::keep;
pub(crate) use self::cut::{CUT_NOTICE_END, cut};
pub use self::validate::{
    MAX_ANCESTORS, MAX_LABELS, MAX_NAME_BYTES, labels, name, required, scope, validate,
};
use crate::config::Capture;
use crate::{Config, Refusal, digest, json, quality, redact};

/// Under Kafka's default limit on a message.
const MAX_RECORD_BYTES: usize = 900_000;
pub const MAX_KEPT_BYTES: usize = 64 << 10;
/// Counts above this are mistakes, and sums of them could overflow.
const MAX_COUNT: u64 = 1 << 40;
/// A sender cannot date an event back further than this.
pub(crate) const MAX_BUFFERED: Duration = Duration::from_hours(24);

/// `event` must have its id, and its lineage if it has ancestors.
pub fn admit(mut event: Event, config: &Config, now: Timestamp) -> Result<Admitted, Refusal> {
    validate(&event)?;
    event.read_only = event.read_only && !config.policy.declares_a_change(&event);
    // A stream that ends with no usage is often reported as zeros, which would make it free.
    event.usage = event.usage.filter(|usage| *usage != Default::default());
    let logprobs = std::mem::take(&mut event.logprobs);
    event.quality = event.quality.or_else(|| quality::from_logprobs(&logprobs));
    let mut args = parse("args", event.args.take().as_ref())?;
    let mut result = parse("result", event.result.take().as_ref())?;
    let violation = result.as_ref().and_then(|it| config.policy.output_violation(&event, it));
    for remark in [&mut event.schema_violation, &mut event.changed_tools] {
        if !remark.is_empty() {
            *remark = note(std::mem::take(remark));
        }
    }
    let reported = (!event.is_call()).then(|| std::mem::take(&mut event.schema_violation));
    event.output_violation = violation.or(reported).unwrap_or_default();
    let mut preconditions = parse("preconditions", event.preconditions.take().as_ref())?;
    event.origin = config.policy.origin(&event);
    let mut observed = config.policy.marks(&event, args.as_ref(), result.as_ref());
    args.iter_mut().chain(&mut result).chain(&mut preconditions).for_each(redact::json);
    redact_description(&mut event);
    let claims = std::mem::take(&mut event.claims);
    let digest = digest::of(&event, args.as_ref(), result.as_ref());

    match config.settings((&event).into()).capture {
        Capture::Content => {
            let limit = config.limits.kept_bytes.min(MAX_KEPT_BYTES);
            observed.testimony = config.policy.testimony(&event, claims, result.as_ref());
            event.args = args.map(|args| keep(&args, limit));
            event.result = result.map(|result| keep(&result, limit));
            event.preconditions = preconditions.map(|preconditions| keep(&preconditions, limit));
            // Postgres cannot store NUL. In JSON text it is always escaped.
            event.goal = cut(&event.goal.replace('\0', "\u{fffd}"), limit).into_owned();
        }
        Capture::None => {
            event.goal.clear();
            observed.about.clear();
            // It may name a key of the arguments.
            if !event.schema_violation.is_empty() {
                event.schema_violation = "its input schema".into();
            }
        }
    }
    event.at = Some(now - Duration::from_millis(event.buffered_ms.into()).min(MAX_BUFFERED));
    event.cost_micros = event.cost_micros.or_else(|| cost_of(&event, config));
    let observed =
        (!observed.marks.is_empty() || !observed.testimony.is_empty()).then_some(observed);
    let admitted =
        Admitted { event: Some(event), digest: Some(digest), observed, ..Admitted::default() };
    if admitted.encoded_len() > MAX_RECORD_BYTES {
        return Err(Refusal::too_large(format!(
            "even cut to size, the event is over {MAX_RECORD_BYTES} bytes"
        )));
    }
    Ok(admitted)
}

/// When an admitted event reached its gateway.
pub fn heard(event: &Event) -> Timestamp {
    event.at.unwrap_or_default() + Duration::from_millis(event.buffered_ms.into()).min(MAX_BUFFERED)
}

/// An unknown price stays unknown: the fallback is for budgets, and would mislead the detectors.
fn cost_of(event: &Event, config: &Config) -> Option<u64> {
    let usage = event.usage.filter(|_| !event.is_call())?;
    Some(config.prices.cost(&event.provider, &event.model, usage, event.at?)?.min(MAX_COUNT))
}

/// The names that say whose event this is are left whole; [`validate`] has refused a key there.
fn redact_description(event: &mut Event) {
    let Event {
        goal,
        end_user,
        tool,
        call_id,
        turn,
        model,
        provider,
        traceparent,
        state,
        working_folder,
        ..
    } = event;
    [goal, end_user, tool, call_id, turn, model, provider, traceparent, state, working_folder]
        .into_iter()
        .for_each(redact::text);
    event.origin.iter_mut().for_each(|origin| redact::text(&mut origin.source));
    redact::text(&mut event.tool_server);
    redact::labels(&mut event.labels);
    for ancestor in event.lineage.iter_mut().flat_map(|lineage| &mut lineage.ancestors) {
        redact::labels(&mut ancestor.labels);
    }
}

/// Gives a check's event the kind that it implies.
pub fn as_call(mut event: Event) -> Result<Event, Refusal> {
    match event.kind() {
        EventKind::Unspecified if !event.tool.is_empty() => event.set_kind(EventKind::ToolCall),
        EventKind::Unspecified if !event.model.is_empty() => event.set_kind(EventKind::ModelCall),
        EventKind::ToolCall if !event.tool.is_empty() => {}
        EventKind::ModelCall => {}
        EventKind::Unspecified | EventKind::ToolCall => {
            return Err(Refusal::invalid("a check needs a `tool` or a `model`"));
        }
        other => {
            return Err(Refusal::invalid(format!(
                "a check is a tool_call or a model_call, not a {other}"
            )));
        }
    }
    Ok(event)
}

/// Why a person or an outside program did something. It is required.
pub fn reason(text: String) -> Result<String, Refusal> {
    if text.trim().is_empty() {
        return Err(Refusal::invalid("give a `reason`: whoever finds this will need it"));
    }
    Ok(note(text))
}

/// Free text from a person or an outside program, made fit to store.
pub fn note(mut text: String) -> String {
    redact::text(&mut text);
    cut(&text, 2000).replace('\0', "\u{fffd}")
}

pub(crate) fn parse(field: &str, json: Option<&Json>) -> Result<Option<Value>, Refusal> {
    let parsed = json.map(|Json { text }| json::parse(text));
    parsed.transpose().map_err(|error| {
        Refusal::invalid(format!("`{field}` is not JSON of at most 127 levels: {error}"))
    })
}
