//! Everything that can need a person, in one shape.

use fleetward_proto::{
    Concern, ConcernKind, Escalation, Hold, Identity, Incident, Restriction, Timestamp, Urgency,
};

use crate::text::{clip, inert};

/// In characters. A notification says enough to decide whether to get up; its page says the rest.
const LONGEST_SUMMARY: usize = 400;

/// A concern, with what [`review`](super::review) must know of it.
#[derive(Clone, Debug, Default)]
pub struct Open {
    pub concern: Concern,
    /// It is news again whenever this rises.
    pub stage: u64,
    /// The dependencies and versions whose incident would explain it.
    pub blames: Vec<String>,
    /// For an incident: the dependencies or the version that it is about.
    pub explains: Vec<String>,
}

impl Open {
    pub(crate) fn new(
        kind: ConcernKind,
        severity: Urgency,
        id: &str,
        cause: &str,
        subject: Identity,
        summary: &str,
        opened_at: Option<Timestamp>,
    ) -> Self {
        let Identity { agent, version, mut labels, run } = subject;
        if !version.is_empty() {
            labels.insert("version".into(), version);
        }
        let concern = Concern {
            id: id.to_owned(),
            kind: kind.into(),
            severity: severity.into(),
            cause: cause.to_owned(),
            agent,
            run,
            labels,
            summary: clip(&inert(summary), LONGEST_SUMMARY).into_owned(),
            link: String::new(),
            opened_at,
        };
        Self { concern, ..Self::default() }
    }

    pub fn escalation(escalation: &Escalation) -> Self {
        let Escalation { id, agent, run, reason, findings, dimension, opened_at, .. } = escalation;
        let finding = findings.iter().find(|finding| finding.dimension == *dimension);
        let known = finding.and_then(|finding| finding.subject.clone()).unwrap_or_default();
        let subject = Identity { agent: agent.clone(), run: run.clone(), ..known };
        let (kind, severity) = (ConcernKind::Escalation, Urgency::Critical);
        Self::new(kind, severity, id, dimension, subject, reason, *opened_at)
            .blaming(finding.map_or("", |finding| &finding.dependency))
    }

    pub fn hold(hold: &Hold) -> Self {
        let Hold { id, call, reason, rule, asked_at, deadline, .. } = hold;
        let subject = call.as_ref().map(|call| call.identity()).unwrap_or_default();
        let callee =
            call.iter().flat_map(|call| [&call.tool, &call.model]).find(|it| !it.is_empty());
        let summary = format!(
            "`{}` waits for approval until {:.0}: {reason}",
            callee.map_or("", String::as_str),
            jiff::Timestamp::from(deadline.unwrap_or_default()),
        );
        Self::new(ConcernKind::Hold, Urgency::Warning, id, rule, subject, &summary, *asked_at)
    }

    /// `agent` is the agent that it is about, as last seen.
    pub fn incident(incident: &Incident, agent: Identity) -> Self {
        let Incident { id, cause, reason, opened_at, dependencies, scope, .. } = incident;
        let family = cause.split(':').next().unwrap_or_default();
        let severity = match family {
            "quality" | "withdrawn" => Urgency::Warning,
            _ => Urgency::Critical,
        };
        let scope = scope.clone().unwrap_or_default();
        // One bad release or prompt can hit every agent, so agents' incidents share their cause.
        let shared = if scope.agent.is_empty() { cause.as_str() } else { family };
        let subject = Identity { agent: scope.agent, run: String::new(), ..agent };
        Self {
            explains: dependencies.iter().chain([cause]).cloned().collect(),
            ..Self::new(ConcernKind::Incident, severity, id, shared, subject, reason, *opened_at)
        }
    }

    /// The gate's pause, or a person's order.
    pub fn restriction(order: &Restriction) -> Self {
        let Restriction { id, reason, dimension, ordered_by, ordered_at, .. } = order;
        if order.automatic {
            let (kind, subject) = (ConcernKind::Pause, order.subject.clone().unwrap_or_default());
            return Self::new(kind, Urgency::Warning, id, dimension, subject, reason, *ordered_at)
                .blaming(&order.dependency);
        }
        let (measure, scope) =
            (order.measure().to_string(), order.scope.clone().unwrap_or_default());
        let summary = format!("{ordered_by} ordered a {measure} of {scope}: {reason}");
        let subject = Identity {
            agent: scope.agent,
            run: scope.run,
            labels: scope.labels,
            ..Identity::default()
        };
        Self::new(ConcernKind::Order, Urgency::Info, id, &measure, subject, &summary, *ordered_at)
    }

    fn blaming(mut self, dependency: &str) -> Self {
        let Concern { agent, labels, .. } = &self.concern;
        self.blames.extend(labels.get("version").map(|it| format!("version:{agent}@{it}")));
        self.blames.extend((!dependency.is_empty()).then(|| dependency.to_owned()));
        self
    }
}
