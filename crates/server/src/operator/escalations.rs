//! The inbox: runs that wait for a person.

use fleetward_core::{Refusal, admit};
use fleetward_proto::{
    Code, Decision, Escalation, GetEscalationRequest, GetEscalationResponse,
    ListEscalationsRequest, ListEscalationsResponse, Resolution, ResolveEscalationRequest,
    Timestamp, Verdict,
};

use super::history::timeline;
use super::{Operator, check_filters, no_such};
use crate::api::{Failure, Outcome};
use crate::auth::Caller;
use crate::lift::Lift;

impl Operator {
    pub(crate) async fn list_escalations(
        &self,
        _: &Caller,
        request: ListEscalationsRequest,
    ) -> Outcome<ListEscalationsResponse> {
        check_filters(&request.agent, "")?;
        Ok(ListEscalationsResponse { escalations: self.read().await?.escalations(&request).await? })
    }

    pub(crate) async fn get_escalation(
        &self,
        _: &Caller,
        request: GetEscalationRequest,
    ) -> Outcome<GetEscalationResponse> {
        let escalation = self.escalation(&request.id).await?;
        let Escalation { agent, run, .. } = &escalation;
        self.plane.let_recorder_catch_up().await;
        let mut session = self.read().await?;
        let events = session.replay_of(&escalation).await?;
        let replay = timeline(&mut session, agent, run, events, false).await?;
        Ok(GetEscalationResponse { escalation: Some(escalation), replay })
    }

    pub(crate) async fn resolve_escalation(
        &self,
        caller: &Caller,
        request: ResolveEscalationRequest,
    ) -> Outcome<Escalation> {
        let resolution = request.resolution();
        if !matches!(resolution, Resolution::Real | Resolution::FalseAlarm) {
            return Err(Refusal::invalid("`resolution` must be real or false_alarm").into());
        }
        let open = unresolved(self.escalation(&request.id).await?)?;
        let note = admit::note(request.note);
        let reason =
            if note.is_empty() { resolution.to_string() } else { format!("{resolution}: {note}") };

        self.plane.orders.refresh().await?;
        let resumes = request.resume || resolution == Resolution::FalseAlarm;
        let remedies = self.plane.orders.select(|order| {
            resumes
                && order
                    .subject
                    .as_ref()
                    .is_some_and(|subject| subject.agent == open.agent && subject.run == open.run)
        });
        let lift = Lift::prepare(&self.plane, remedies, caller.name(), reason.clone()).await?;

        let now = Timestamp::now();
        let mut control = self.plane.backends.sql.control().await?;
        // Two people may answer at once, and only the first one counts.
        let open = unresolved(control.escalation(&open.id).await?.unwrap_or(open))?;
        let resolved = Escalation {
            resolution: resolution.into(),
            resolved_by: caller.name().to_owned(),
            resolved_at: Some(now),
            note,
            ..open
        };
        let decision = Decision {
            rule: format!("resolve {}", resolved.id),
            agent: resolved.agent.clone(),
            run: resolved.run.clone(),
            dimension: resolved.dimension.clone(),
            ..self.plane.act(Verdict::Resolve, caller.name(), &reason, now)
        };
        control.put_escalations(std::slice::from_ref(&resolved)).await?;
        control.decide(&[decision]).await?;
        lift.carry_out(control).await?;
        Ok(resolved)
    }

    pub(super) async fn escalation(&self, id: &str) -> Outcome<Escalation> {
        admit::required("id", id)?;
        self.read().await?.escalation(id).await?.ok_or_else(|| no_such("escalation", id))
    }
}

fn unresolved(escalation: Escalation) -> Outcome<Escalation> {
    match escalation.resolution() {
        Resolution::Unspecified => Ok(escalation),
        earlier => Err(Failure::new(
            Code::Conflict,
            format!("{} has already resolved it as {earlier}", escalation.resolved_by),
        )),
    }
}
