//! The address of each record's page.

use fleetward_proto::{Belief, Decision, Escalation, Hold, Identity, Incident, Restriction, Scope};

/// Empty values are left out.
pub fn address(path: &str, query: &[(&str, &str)]) -> String {
    let given: Vec<_> = query.iter().filter(|(_, value)| !value.is_empty()).collect();
    let joint = if path.contains('?') { '&' } else { '?' };
    match serde_urlencoded::to_string(given) {
        Ok(query) if !query.is_empty() => format!("{path}{joint}{query}"),
        _ => path.to_owned(),
    }
}

/// A browser takes `.` and `..` for steps in the path, however they are encoded.
fn named(folder: &str, name: &str) -> String {
    match askama::filters::urlencode_strict(name) {
        Ok(encoded) if !matches!(name, "." | "..") => format!("{folder}/{}", encoded.0),
        _ => address(&format!("{folder}/-"), &[("name", name)]),
    }
}

pub fn agent_link(agent: &str) -> String {
    named("/agents", agent)
}

pub fn belief_link(id: &str) -> String {
    named("/beliefs", id)
}

/// Opens at `event`, unless that is empty.
pub fn run_link(agent: &str, run: &str, event: &str) -> String {
    let anchor = if event.is_empty() { "" } else { "#here" };
    address(&named("/runs", run), &[("agent", agent), ("at", event)]) + anchor
}

/// The kill switch, set to this scope.
pub fn kill_link(scope: &Scope) -> String {
    let labels: Vec<_> = scope.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let fleet = if scope.fleet { "true" } else { "" };
    let mut query = vec![("fleet", fleet), ("agent", &scope.agent), ("run", &scope.run)];
    query.extend(labels.iter().map(|label| ("label", label.as_str())));
    address("/kill", &query)
}

pub trait Link {
    fn link(&self) -> String;
}

macro_rules! by_id {
    ($($record:ty => $folder:literal,)+) => {$(
        impl Link for $record {
            fn link(&self) -> String {
                named($folder, &self.id)
            }
        }
    )+};
}

by_id! {
    Belief => "/beliefs",
    Decision => "/decisions",
    Escalation => "/escalations",
    Hold => "/holds",
    Incident => "/incidents",
    Restriction => "/restrictions",
}

impl Link for Identity {
    fn link(&self) -> String {
        run_link(&self.agent, &self.run, "")
    }
}
