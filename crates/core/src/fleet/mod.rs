//! The fleet as a whole: trouble that no single run shows, or that no single run is to blame for.
//!
//! Each rule takes totals and returns the incidents that should be open now. [`reconcile`] turns
//! that into changes, so a review can be repeated by anyone at any time.

mod agents;
mod dependencies;
mod settings;
#[cfg(test)]
mod tests;

use fleetward_proto::{Finding, FindingStatus, Incident, Restriction, Run, Scope, Timestamp};

pub use self::agents::{AgentWatch, Totals, VersionTotals, regression};
pub use self::dependencies::{Dependency, FAILURES_KEPT, outages};
pub use self::settings::{AgentLimits, Autonomy, FleetSettings, PauseCap};
use crate::{Subject, ids};

/// The incidents to store so that, of `open`, just the causes in `wanted` stay open.
pub fn reconcile(open: &[Incident], wanted: Vec<Incident>, now: Timestamp) -> Vec<Incident> {
    let over = open.iter().filter(|open| wanted.iter().all(|wanted| wanted.cause != open.cause));
    let mut changes: Vec<_> =
        over.map(|open| Incident { closed_at: Some(now), ..open.clone() }).collect();
    for mut incident in wanted {
        let Some(known) = open.iter().find(|open| open.cause == incident.cause) else {
            changes.push(Incident {
                id: ids::derive("inc", &[&incident.cause, &now.to_string()]),
                opened_at: Some(now),
                ..incident
            });
            continue;
        };
        incident.dependencies.extend(known.dependencies.iter().cloned());
        incident.dependencies.sort();
        incident.dependencies.dedup();
        if incident.runs > known.runs || incident.dependencies != known.dependencies {
            changes.push(Incident {
                id: known.id.clone(),
                opened_at: known.opened_at,
                runs: incident.runs.max(known.runs),
                ..incident
            });
        }
    }
    changes
}

/// Whether the gate ordered `remedy` over what the incident is about.
pub fn led_to(incident: &Incident, remedy: &Restriction) -> bool {
    let in_scope = remedy
        .subject
        .as_ref()
        .zip(incident.scope.as_ref())
        .is_some_and(|(run, scope)| Subject::from(run).is_in(scope));
    in_scope || incident.dependencies.contains(&remedy.dependency)
}

pub fn pause_cap_reached(pauses: u64) -> Incident {
    Incident {
        cause: "pause_cap".into(),
        reason: format!(
            "The gate has paused {pauses} runs, as many as it may; runs that it would pause now only get a warning."
        ),
        runs: pauses,
        scope: Some(Scope::fleet()),
        ..Incident::default()
    }
}

pub fn autonomy_withdrawn(dimension: &str) -> Incident {
    Incident {
        cause: format!("withdrawn:{dimension}"),
        reason: format!(
            "Too many `{dimension}` escalations were false alarms, so such findings are now only recorded."
        ),
        ..Incident::default()
    }
}

/// Silence may be a person thinking, so it never does more than warn.
pub fn gone_silent(run: Run, settings: &FleetSettings, now: Timestamp) -> Finding {
    let subject = run.identity.unwrap_or_default();
    let last_seen = run.last_seen_at.unwrap_or_default().to_string();
    let quiet = jiff::SignedDuration::try_from(settings.silent_after.0).unwrap_or_default();
    Finding {
        id: ids::derive("fnd", &[&subject.agent, &subject.run, &last_seen, "silence"]),
        source: "silence".into(),
        dimension: "silence".into(),
        status: FindingStatus::Degraded.into(),
        confidence: 0.0,
        reason: format!("The run has not ended, and has said nothing for {quiet:#}."),
        root: run.lineage.unwrap_or_default().ancestors.first().unwrap_or(&subject).run.clone(),
        subject: Some(subject),
        at: Some(now),
        ..Finding::default()
    }
}
