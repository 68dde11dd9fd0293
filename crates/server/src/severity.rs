//! Setting a scope's severity. It is kept as a restriction, so it spreads as a kill does.

use std::time::Duration;

use fleetward_core::gate::GATE;
use fleetward_core::{Refusal, admit, ids, severity};
use fleetward_proto::{
    Code, Incident, Measure, Restriction, SetSeverityRequest, Severity, Timestamp, Verdict,
};

use crate::acts::fresh_id;
use crate::api::{Failure, Outcome};
use crate::auth::Caller;
use crate::plane::Plane;

/// An agent that stops reporting cannot lower its severity, so its word must lapse.
const AGENTS_WORD_LASTS: Duration = Duration::from_hours(1);

impl Plane {
    /// An operator's score replaces every earlier one on the scope, but for an incident's.
    pub(crate) async fn set_severity(
        &self,
        caller: &Caller,
        request: SetSeverityRequest,
    ) -> Outcome<Restriction> {
        self.score(caller, request, None).await
    }

    /// An agent's score stands beside an operator's, and the higher binds.
    pub(crate) async fn raise_severity(
        &self,
        caller: &Caller,
        request: SetSeverityRequest,
    ) -> Outcome<Restriction> {
        let agent = request.scope.as_ref().map_or("", |scope| &scope.agent);
        admit::required("scope.agent", agent)?;
        caller.speaks_for(agent)?;
        self.score(caller, request, Some(AGENTS_WORD_LASTS)).await
    }

    async fn score(
        &self,
        caller: &Caller,
        request: SetSeverityRequest,
        lasts: Option<Duration>,
    ) -> Outcome<Restriction> {
        let SetSeverityRequest { scope, score, reason } = request;
        let scope = Some(admit::scope(scope.unwrap_or_default())?);
        let reason = admit::reason(reason)?;
        let mut control = self.backends.sql.control().await?;
        self.orders.refresh().await?;
        let replaced = self.orders.select(|order| {
            order.measure() == Measure::Tighten
                && order.scope == scope
                && !order.automatic
                && (lasts.is_none() || order.expires_at.is_some())
        });
        if lasts.is_some() && replaced.iter().any(|earlier| earlier.score > Some(score)) {
            return Err(Failure::new(Code::Forbidden, "an agent can only raise its severity"));
        }
        let before = replaced.iter().map(Restriction::severity).max().unwrap_or_default();
        let level = severity::level(score, before)
            .ok_or_else(|| Refusal::invalid("`score` must be between 0 and 1"))?;

        let (now, by) = (Timestamp::now(), caller.name());
        let order = Restriction {
            id: fresh_id("res"),
            measure: Measure::Tighten.into(),
            scope,
            reason,
            ordered_by: by.to_owned(),
            ordered_at: Some(now),
            severity: level.into(),
            score: Some(score),
            // A calm score tightens nothing, so it is recorded and is not in force.
            expires_at: if level == Severity::Active {
                Some(now)
            } else {
                lasts.map(|lasts| now + lasts)
            },
            ..Restriction::default()
        };
        let lifted = replaced.into_iter().map(|earlier| Restriction {
            lifted_by: by.to_owned(),
            lifted_at: Some(now),
            ..earlier
        });
        control.put_restrictions(&lifted.chain([order.clone()]).collect::<Vec<_>>()).await?;
        let reason = format!("severity {level}, from a score of {score}: {}", order.reason);
        control.decide(&[self.act_on(&order, Verdict::Restrict, by, &reason, now)]).await?;
        self.announce(control.commit().await?, None).await;
        Ok(order)
    }
}

/// The raised severity that goes with an incident about an agent or the fleet, while it is open.
pub(crate) fn of_incident(incident: &Incident) -> Option<Restriction> {
    Some(Restriction {
        id: ids::derive("res", &[&incident.id]),
        measure: Measure::Tighten.into(),
        scope: Some(incident.scope.clone()?),
        reason: incident.reason.clone(),
        ordered_by: GATE.into(),
        ordered_at: incident.opened_at,
        automatic: true,
        severity: Severity::Observe.into(),
        score: Some(severity::OBSERVE_FROM),
        lifted_by: incident.closed_at.map(|_| GATE.into()).unwrap_or_default(),
        lifted_at: incident.closed_at,
        ..Restriction::default()
    })
}
