//! What names, labels, counts and scopes may be.

use fleetward_proto::{Event, EventKind, Identity, Labels, Scope};

use super::MAX_COUNT;
use crate::{Refusal, Subject, memory, redact};

pub const MAX_NAME_BYTES: usize = 256;
const MAX_PATH_BYTES: usize = 4096;
pub const MAX_LABELS: usize = 32;
pub const MAX_ANCESTORS: usize = 256;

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

fn validate_identity(subject: Subject<'_>, ancestors: &[Identity]) -> Result<(), Refusal> {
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
