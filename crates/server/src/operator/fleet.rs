//! Incidents, the gate's track record, and findings from outside.

use fleetward_core::{Refusal, admit, ids};
use fleetward_proto::record::Entry;
use fleetward_proto::{
    Finding, FindingStatus, Incident, ListIncidentsRequest, ListIncidentsResponse,
    ListTrackRecordsRequest, ListTrackRecordsResponse, Timestamp,
};

use super::{Operator, no_such};
use crate::acts::fresh_id;
use crate::api::Outcome;
use crate::auth::Caller;

const MAX_EVIDENCE: usize = 1000;

impl Operator {
    pub(crate) async fn list_incidents(
        &self,
        _: &Caller,
        request: ListIncidentsRequest,
    ) -> Outcome<ListIncidentsResponse> {
        Ok(ListIncidentsResponse { incidents: self.read().await?.incidents(&request).await? })
    }

    /// `None` for an empty id.
    pub(super) async fn incident(&self, incident: &str) -> Outcome<Option<Incident>> {
        if incident.is_empty() {
            return Ok(None);
        }
        admit::name("incident", incident)?;
        Ok(Some(
            self.read()
                .await?
                .incident(incident)
                .await?
                .ok_or_else(|| no_such("incident", incident))?,
        ))
    }

    pub(crate) async fn list_track_records(
        &self,
        _: &Caller,
        _: ListTrackRecordsRequest,
    ) -> Outcome<ListTrackRecordsResponse> {
        let mut session = self.read().await?;
        let withdrawn =
            crate::gate::withdrawn_dimensions(&mut session, &self.plane.config.load_full()).await?;
        let mut records = session.track_records().await?;
        records
            .iter_mut()
            .for_each(|record| record.withdrawn = withdrawn.contains(&record.dimension));
        Ok(ListTrackRecordsResponse { records })
    }

    /// The finding goes through the log, so that the gate sees it in its place among the run's own.
    pub(crate) async fn report_finding(
        &self,
        caller: &Caller,
        finding: Finding,
    ) -> Outcome<Finding> {
        validate(&finding)?;
        let named = finding.subject.unwrap_or_default();
        let mut found = self.gateway.lineages.find(&named.run, &named.agent).await;
        found.retain(|place| named.agent.is_empty() || named.agent == place.identity.agent);
        let place = found.pop().ok_or_else(|| no_such("run", &named.run))?;
        if !found.is_empty() {
            return Err(
                Refusal::invalid("several agents have a run with this id; name the agent").into()
            );
        }
        let source =
            if finding.source.is_empty() { caller.name().to_owned() } else { finding.source };
        let own_id = if finding.id.is_empty() { fresh_id("fnd") } else { finding.id };
        let finding = Finding {
            // The reporter's id makes a retry harmless, and cannot collide with anyone else's.
            id: ids::derive(
                "fnd",
                &["reported", &source, &place.identity.agent, &named.run, &own_id],
            ),
            source,
            reason: admit::reason(finding.reason)?,
            root: place.ancestors.first().map_or(named.run, |root| root.run.clone()),
            subject: Some(place.identity),
            at: Some(Timestamp::now()),
            ..finding
        };
        self.plane.append([Entry::Reported(finding.clone())]).await?;
        Ok(finding)
    }
}

fn validate(finding: &Finding) -> Result<(), Refusal> {
    let subject = finding.subject.clone().unwrap_or_default();
    admit::required("subject.run", &subject.run)?;
    admit::required("dimension", &finding.dimension)?;
    [
        ("id", &finding.id),
        ("source", &finding.source),
        ("event", &finding.event),
        ("dependency", &finding.dependency),
        ("traceparent", &finding.traceparent),
    ]
    .into_iter()
    .try_for_each(|(field, value)| admit::name(field, value))?;
    let Finding { judge, choice, probabilities, rationale, score, .. } = finding;
    if [judge, choice, rationale].iter().any(|text| !text.is_empty())
        || !probabilities.is_empty()
        || score.is_some()
    {
        return Err(Refusal::invalid(
            "`judge`, `choice`, `probabilities`, `rationale` and `score` are set only by the plane's judges",
        ));
    }
    if !matches!(finding.status(), FindingStatus::Degraded | FindingStatus::Failing) {
        return Err(Refusal::invalid(
            "`status` must be degraded or failing; a healthy run needs no finding",
        ));
    }
    if !(0.0..=1.0).contains(&finding.confidence) {
        return Err(Refusal::invalid("`confidence` must be between 0 and 1"));
    }

    if finding.evidence.len() > MAX_EVIDENCE {
        return Err(Refusal::too_large(format!(
            "`evidence` may name at most {MAX_EVIDENCE} steps"
        )));
    }
    Ok(())
}
