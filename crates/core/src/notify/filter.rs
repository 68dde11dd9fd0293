//! How routes and silences pick concerns.

use fleetward_proto::{Concern, ConcernFilter, Named};

use crate::{Refusal, admit};

pub fn matches(filter: &ConcernFilter, concern: &Concern) -> bool {
    let any_of = |wanted: &[i32], value| wanted.is_empty() || wanted.contains(&value);
    let same = |wanted: &str, value: &str| wanted.is_empty() || wanted == value;
    any_of(&filter.kinds, concern.kind)
        && any_of(&filter.severities, concern.severity)
        && same(&filter.cause, &concern.cause)
        && same(&filter.agent, &concern.agent)
        && filter.labels.iter().all(|(key, value)| concern.labels.get(key) == Some(value))
}

/// A script's unset variable must never silence everything.
pub fn check_filter(filter: &ConcernFilter, everything: bool) -> Result<(), Refusal> {
    admit::name("agent", &filter.agent).and(admit::name("cause", &filter.cause))?;
    admit::labels(&filter.labels)?;
    if filter.kinds().count() < filter.kinds.len()
        || filter.severities().count() < filter.severities.len()
    {
        return Err(Refusal::invalid("the filter has an unknown kind or severity"));
    }
    match (everything, *filter == ConcernFilter::default()) {
        (false, true) => Err(Refusal::invalid(
            "the filter is empty; name an agent, labels, a kind, a severity, a cause or `everything`",
        )),
        (true, false) => Err(Refusal::invalid("`everything` cannot go with a filter")),
        _ => Ok(()),
    }
}

/// Such as `kind hold or pause, agent billing, team=payments`.
pub fn describe_filter(filter: &ConcernFilter) -> String {
    let named = [
        ("kind", filter.kinds().map(Named::name).collect::<Vec<_>>().join(" or ")),
        ("severity", filter.severities().map(Named::name).collect::<Vec<_>>().join(" or ")),
        ("cause", filter.cause.clone()),
        ("agent", filter.agent.clone()),
    ];
    let given = named.iter().filter(|(_, value)| !value.is_empty());
    let labels = filter.labels.iter().map(|(key, value)| format!("{key}={value}"));
    let parts: Vec<_> =
        given.map(|(field, value)| format!("{field} {value}")).chain(labels).collect();
    if parts.is_empty() { "everything".to_owned() } else { parts.join(", ") }
}
