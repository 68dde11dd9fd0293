//! Reading what happened, and following what is happening.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::log::{Stored, Topic};
use fleetward_backends::sql::Session;
use fleetward_core::admit;
use fleetward_proto::record::Entry;
use fleetward_proto::{
    Admitted, Decision, Finding, ListDecisionsRequest, ListDecisionsResponse, ListRunsRequest,
    ListRunsResponse, Measure, Record, RunState, TailRequest, TimelineEntry, TimelineRequest,
    TimelineResponse,
};
use prost::Message;

use super::{Operator, check_filters, no_such};
use crate::api::{Answers, Outcome};
use crate::auth::Caller;

const RULINGS_POLL: Duration = Duration::from_millis(250);

impl Operator {
    pub(crate) async fn list_runs(
        &self,
        _: &Caller,
        request: ListRunsRequest,
    ) -> Outcome<ListRunsResponse> {
        check_filters(&request.agent, &request.root)?;
        self.plane.let_recorder_catch_up().await;
        let mut runs = self.read().await?.runs(&request).await?;
        for run in runs.iter_mut().filter(|run| run.state() == RunState::Running) {
            let (Some(identity), lineage) =
                (&run.identity, run.lineage.clone().unwrap_or_default())
            else {
                continue;
            };
            match self
                .plane
                .orders
                .on(identity.into(), &lineage.ancestors)
                .first()
                .map(|strictest| strictest.measure())
            {
                Some(Measure::Kill) => run.set_state(RunState::Killed),
                Some(Measure::Pause) => run.set_state(RunState::Paused),
                _ => {}
            }
        }
        Ok(ListRunsResponse { runs })
    }

    pub(crate) async fn timeline(
        &self,
        _: &Caller,
        request: TimelineRequest,
    ) -> Outcome<TimelineResponse> {
        admit::required("run", &request.run)?;
        check_filters(&request.agent, &request.run)?;
        if request.from == 0 {
            self.plane.let_recorder_catch_up().await;
        }
        let mut session = self.read().await?;
        let (events, next) = session.events_of_run(&request).await?;
        let entries =
            timeline(&mut session, &request.agent, &request.run, events, next.is_none()).await?;
        if entries.is_empty() && request.from == 0 {
            return Err(no_such("run", &request.run));
        }
        Ok(TimelineResponse { entries, next })
    }

    pub(crate) async fn list_decisions(
        &self,
        _: &Caller,
        request: ListDecisionsRequest,
    ) -> Outcome<ListDecisionsResponse> {
        check_filters(&request.agent, &request.run)?;
        self.plane.let_recorder_catch_up().await;
        Ok(ListDecisionsResponse { decisions: self.read().await?.decisions(&request).await? })
    }

    pub(crate) async fn tail(
        &self,
        caller: Arc<Caller>,
        request: TailRequest,
    ) -> Outcome<Answers<TimelineEntry>> {
        check_filters(&request.agent, &request.run)?;
        let log = &self.plane.backends.log;
        let ends: Vec<_> = (0..).zip(log.ends(Topic::Events).await?).collect();
        let mut events = log.read(Topic::Events, &ends).await?;
        let mut version = self.read().await?.versions().await?.control;
        let operator = self.clone();
        Ok(Box::pin(async_stream::try_stream! {
            let mut polls = tokio::time::interval(RULINGS_POLL);
            loop {
                let entries = tokio::select! {
                    batch = events.next() => batch.map(|batch| batch.iter().filter_map(entry_of).collect()).map_err(Into::into),
                    _ = polls.tick() => operator.rulings_since(&mut version).await,
                };
                operator.gateway.tokens.still_valid(&caller)?;
                for entry in entries?.into_iter().filter(|entry| is_wanted(entry, &request)) {
                    yield entry;
                }
            }
        }))
    }

    async fn rulings_since(&self, version: &mut i64) -> Outcome<Vec<TimelineEntry>> {
        let mut session = self.read().await?;
        let latest = session.versions().await?.control;
        Ok(session
            .decisions_between(std::mem::replace(version, latest), latest)
            .await?
            .into_iter()
            .map(alone)
            .collect())
    }
}

fn entry_of(stored: &Stored) -> Option<TimelineEntry> {
    match Record::decode(stored.payload.as_ref()).ok()?.entry? {
        Entry::Admitted(Admitted { event, decision, .. }) => Some(TimelineEntry {
            event,
            decisions: decision.into_iter().collect(),
            findings: Vec::new(),
        }),
        Entry::Resumed(_) | Entry::Reported(_) => None,
    }
}

fn alone(decision: Decision) -> TimelineEntry {
    TimelineEntry { decisions: vec![decision], ..TimelineEntry::default() }
}

/// An order on the fleet concerns every agent and run, so it passes every filter.
fn is_wanted(entry: &TimelineEntry, wanted: &TailRequest) -> bool {
    let of_event = entry.event.as_ref().map(|event| (&event.agent, &event.run));
    let fits = |wanted: &str, given: &str| wanted.is_empty() || given.is_empty() || wanted == given;
    of_event
        .or_else(|| entry.decisions.first().map(|decision| (&decision.agent, &decision.run)))
        .is_some_and(|(agent, run)| fits(&wanted.agent, agent) && fits(&wanted.run, run))
}

/// As [`weave`], with all of the run's findings and decisions.
pub(super) async fn timeline(
    session: &mut Session,
    agent: &str,
    run: &str,
    events: Vec<Admitted>,
    to_the_end: bool,
) -> Outcome<Vec<TimelineEntry>> {
    let findings = session.findings_of_run(agent, run).await?;
    Ok(weave(events, findings, session.decisions_of_run(agent, run).await?, to_the_end))
}

/// Joins a stretch of a run's events to their findings and decisions. Each decision says whether
/// it belongs to an event elsewhere in the run. Those that belong to none go in by their time;
/// `to_the_end` takes in those after the last event.
pub(super) fn weave(
    events: Vec<Admitted>,
    findings: Vec<Finding>,
    decisions: Vec<(Decision, bool)>,
    to_the_end: bool,
) -> Vec<TimelineEntry> {
    let mut entries: Vec<_> = events
        .into_iter()
        .map(|admitted| TimelineEntry { event: admitted.event, ..TimelineEntry::default() })
        .collect();
    let mut places = HashMap::<_, Vec<_>>::new();
    for (place, event) in
        entries.iter().enumerate().filter_map(|(place, entry)| Some((place, entry.event.as_ref()?)))
    {
        places.entry((event.agent.clone(), event.id.clone())).or_default().push((place, event.at));
    }
    // Of several events with one id, it is about the latest before it.
    let place_of = |agent: &str, event: &str, at| {
        let sharing = places.get(&(agent.to_owned(), event.to_owned()))?;
        sharing
            .iter()
            .rfind(|(_, happened)| *happened <= at)
            .or(sharing.first())
            .map(|(place, _)| *place)
    };
    for finding in findings {
        let agent = finding.subject.as_ref().map_or("", |subject| &subject.agent);
        if let Some(place) = place_of(agent, &finding.event, finding.at) {
            entries[place].findings.push(finding);
        }
    }
    let mut loose = Vec::new();
    for (decision, has_event) in decisions {
        match place_of(&decision.agent, &decision.event, decision.decided_at) {
            Some(place) => entries[place].decisions.push(decision),
            None if !has_event => loose.push(decision),
            None => {}
        }
    }

    let time = |entry: &TimelineEntry| entry.event.as_ref().and_then(|event| event.at);
    let start = entries.first().and_then(time);
    let mut loose = loose.into_iter().filter(|decision| decision.decided_at >= start).peekable();
    let mut merged = Vec::with_capacity(entries.len());
    for entry in entries {
        merged.extend(
            std::iter::from_fn(|| loose.next_if(|decision| decision.decided_at < time(&entry)))
                .map(alone),
        );
        merged.push(entry);
    }
    merged.extend(loose.filter(|_| to_the_end).map(alone));
    merged
}
