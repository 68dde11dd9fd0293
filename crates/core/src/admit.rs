//! The one door into the log: an event is checked, redacted, fingerprinted, cut and stamped.

use std::sync::LazyLock;
use std::time::Duration;

use fleetward_proto::{Admitted, Event, EventKind, Identity, Json, Labels, Scope, Timestamp};
use prost::Message;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::config::Capture;
use crate::{Config, Refusal, Subject, digest, memory, quality, redact};

pub const MAX_NAME_BYTES: usize = 256;
const MAX_PATH_BYTES: usize = 4096;
pub const MAX_LABELS: usize = 32;
pub const MAX_ANCESTORS: usize = 256;
/// Under Kafka's default limit on a message.
const MAX_RECORD_BYTES: usize = 900_000;
pub const MAX_KEPT_BYTES: usize = 64 << 10;
/// What saying that something was cut may add to it.
pub const CUT_NOTICE_BYTES: usize = 32;
pub(crate) const CUT_NOTICE_END: &str = " bytes cut ...]";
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

/// Checks all but the content. It is cheap, so it can come before any look-up.
pub fn validate(event: &Event) -> Result<(), Refusal> {
    if event.kind() == EventKind::Unspecified {
        return Err(Refusal::invalid("`kind` is missing or unknown"));
    }
    required("agent", &event.agent)?;
    required("run", &event.run)?;
    validate_identity(event.into(), event.ancestors())?;
    identifier("id", &event.id)?;
    identifier("hold", &event.hold)?;
    identifier("parent", &event.parent)?;
    [
        ("end_user", &event.end_user),
        ("tool", &event.tool),
        ("call_id", &event.call_id),
        ("turn", &event.turn),
        ("model", &event.model),
        ("provider", &event.provider),
        ("traceparent", &event.traceparent),
        ("state", &event.state),
        ("tool_server", &event.tool_server),
    ]
    .into_iter()
    .try_for_each(|(field, value)| name(field, value))?;
    if event.kind() == EventKind::Observation {
        required("origin.source", event.source())
            .and(identifier("origin.source", event.source()))?;
    }
    memory::validate(event)?;
    event.beliefs.iter().try_for_each(|id| identifier("beliefs", id))?;
    if event.working_folder.len() > MAX_PATH_BYTES {
        return Err(Refusal::too_large(format!(
            "`working_folder` is longer than {MAX_PATH_BYTES} bytes"
        )));
    }
    if event.parent == event.run {
        return Err(Refusal::invalid("a run cannot be its own `parent`"));
    }
    if event.quality.is_some_and(|quality| !(0.0..=1.0).contains(&quality)) {
        return Err(Refusal::invalid("`quality` must be between 0 and 1"));
    }
    let usage = event.usage.unwrap_or_default();
    let buckets = [usage.cache_read_tokens, usage.cache_write_tokens, usage.reasoning_tokens];
    let mut counts = buckets.into_iter().chain([event.tokens()]).chain(event.cost_micros);
    if counts.any(|count| count > MAX_COUNT) {
        return Err(Refusal::invalid(format!(
            "tokens and `cost_micros` must be between 0 and {MAX_COUNT}"
        )));
    }
    Ok(())
}

pub fn validate_identity(subject: Subject<'_>, ancestors: &[Identity]) -> Result<(), Refusal> {
    if ancestors.len() > MAX_ANCESTORS {
        return Err(Refusal::too_large(format!(
            "a run may have at most {MAX_ANCESTORS} ancestors"
        )));
    }
    ancestors.iter().try_for_each(|ancestor| required("lineage.ancestors.run", &ancestor.run))?;
    std::iter::once(subject).chain(ancestors.iter().map(Subject::from)).try_for_each(|subject| {
        identifier("agent", subject.agent)?;
        identifier("version", subject.version)?;
        identifier("run", subject.run)?;
        labels(subject.labels)
    })
}

pub fn labels(labels: &Labels) -> Result<(), Refusal> {
    if labels.len() > MAX_LABELS {
        return Err(Refusal::too_large(format!("there may be at most {MAX_LABELS} labels")));
    }
    labels.iter().try_for_each(|(key, value)| {
        if key.trim().is_empty() {
            return Err(Refusal::invalid("a key in `labels` must not be empty"));
        }
        name("labels", key).and(name("labels", value))
    })
}

/// Redacting an identifier would make two runs or two events one, so a key in it is refused.
fn identifier(field: &str, value: &str) -> Result<(), Refusal> {
    name(field, value)?;
    if redact::has_credential(value) {
        return Err(Refusal::invalid(format!("`{field}` holds a credential; send a hash of it")));
    }
    Ok(())
}

pub fn required(field: &str, value: &str) -> Result<(), Refusal> {
    if value.trim().is_empty() {
        return Err(Refusal::invalid(format!("`{field}` must not be empty")));
    }
    name(field, value)
}

pub fn name(field: &str, value: &str) -> Result<(), Refusal> {
    if value.len() > MAX_NAME_BYTES {
        return Err(Refusal::too_large(format!("`{field}` is longer than {MAX_NAME_BYTES} bytes")));
    }
    if value.contains('\0') {
        return Err(Refusal::invalid(format!("`{field}` contains a NUL character")));
    }
    Ok(())
}

/// A script's unset variable must never widen a scope to everyone, nor narrow it to nobody.
pub fn scope(scope: Scope) -> Result<Scope, Refusal> {
    labels(&scope.labels)?;
    identifier("agent", &scope.agent).and(identifier("run", &scope.run))?;
    let mut stored = scope.labels.clone();
    redact::labels(&mut stored);
    if stored != scope.labels {
        return Err(Refusal::invalid(
            "a label that looks like a secret is redacted in every event, so it would match no run",
        ));
    }
    [("agent", &scope.agent), ("run", &scope.run)]
        .into_iter()
        .filter(|(_, name)| !name.is_empty())
        .try_for_each(|(field, name)| required(field, name))?;
    match (scope.fleet, scope.agent.is_empty() && scope.run.is_empty() && scope.labels.is_empty()) {
        (false, true) => {
            Err(Refusal::invalid("the scope is empty; name an agent, a run, labels or the fleet"))
        }
        (true, false) => Err(Refusal::invalid(
            "the fleet is everyone, so it cannot go with an agent, a run or labels",
        )),
        _ => Ok(scope),
    }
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
    let parsed = json.map(|Json { text }| {
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend_surrogates(text)))
    });
    parsed.transpose().map_err(|error| {
        Refusal::invalid(format!("`{field}` is not JSON of at most 127 levels: {error}"))
    })
}

/// JavaScript and Python write half an emoji when a string was cut inside one.
pub fn mend_surrogates(json: &str) -> std::borrow::Cow<'_, str> {
    // Escaped backslashes and whole pairs are matched only to step over them.
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\\\|\\u(?i-u:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(d[89a-f][0-9a-f]{2}))")
            .expect("the pattern is valid")
    });
    ESCAPES.replace_all(json, |found: &Captures<'_>| {
        found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned()
    })
}

/// A value that is too long is kept as a string of its two ends.
fn keep(value: &Value, limit: usize) -> Json {
    let text = serde_json::to_string(value).unwrap_or_default();
    if text.len() <= limit {
        return Json { text };
    }
    let content = value.as_str().unwrap_or(&text);
    // Escaping makes text up to six times longer, and the limit is on what is stored.
    let mut room = limit;
    loop {
        let kept = Json::string(&cut(content, room));
        if kept.text.len() <= limit + CUT_NOTICE_BYTES || room == 0 {
            return kept;
        }
        room = room.min(content.len()) * limit / kept.text.len();
    }
}

pub(crate) fn cut(text: &str, limit: usize) -> std::borrow::Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let (head, _) = text.split_at(text.floor_char_boundary(limit / 2));
    let (_, tail) = text.split_at(text.ceil_char_boundary(text.len() - limit / 2));
    format!("{head}[... {}{CUT_NOTICE_END}{tail}", text.len() - head.len() - tail.len()).into()
}
