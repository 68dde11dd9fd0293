//! The life of one `check` or `observe`, whether the plane answers or not.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fleetward_proto::{
    CheckRequest, CheckResponse, EmitRequest, Event, EventKind, ObserveResponse, Rejection,
    Restriction, Timestamp,
};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::timeout;

use super::Link;
use super::entry::{Entry, MAX_EVENT_BYTES};
use super::outbox::{Batch, Place};
use super::standing::Standing;
use super::wire::no_answer;
use crate::Refusal;

/// A stream ends, and then its connection, whenever a gateway is replaced. That is no outage.
const RETRIES: u32 = 2;

/// The run may go ahead.
#[derive(Debug)]
pub struct Clearance {
    pub restrictions: Vec<Restriction>,
    pub unrecorded: bool,
    pub detectors_behind: bool,
}

pub struct Question {
    link: Arc<Link>,
    standing: watch::Receiver<Standing>,
    entry: Entry,
    /// The run's events before this place came first, and must not be overtaken.
    after: Place,
    asked: Instant,
}

impl Question {
    pub fn new(link: Arc<Link>, standing: watch::Receiver<Standing>, entry: Entry) -> Self {
        Self { after: link.end_of_buffer(), link, standing, entry, asked: Instant::now() }
    }

    pub async fn check(mut self) -> Result<Clearance, Refusal> {
        if self.entry.bytes() > MAX_EVENT_BYTES {
            let reason = format!("a call can be checked only up to {MAX_EVENT_BYTES} bytes");
            return Err(Refusal::Invalid { reason });
        }
        let answer = timeout(self.time_left(), self.send_check()).await;
        let (outcome, recorded) = match answer.unwrap_or_else(|_| Err(no_answer())) {
            Ok(answer) => {
                let recorded = is_recorded(&answer);
                if let Some(refusal) = Refusal::from_verdict(&answer) {
                    self.learn(&answer.restrictions);
                    if recorded {
                        return Err(refusal);
                    }
                    (Err(refusal), false)
                } else {
                    let CheckResponse { restrictions, detectors_behind, .. } = answer;
                    let clearance =
                        Clearance { restrictions, unrecorded: !recorded, detectors_behind };
                    (self.reconcile(clearance).await, recorded)
                }
            }
            Err(failure @ Refusal::Unavailable { .. }) => (self.outage_rule(failure), false),
            Err(failure) => (Err(failure), false),
        };
        self.keep_record(&outcome, recorded);
        outcome
    }

    pub async fn observe(mut self) -> Result<Clearance, Refusal> {
        self.entry = self.entry.shrunk_to_fit();
        self.entry.claim_gap();
        match self.in_time(self.send_observation()).await {
            Ok(ObserveResponse { restrictions, detectors_behind, .. }) => {
                self.reconcile(Clearance { restrictions, unrecorded: false, detectors_behind })
                    .await
            }
            Err(invalid @ Refusal::Invalid { .. }) => {
                self.link.outbox.lock().lose(&self.entry);
                Err(invalid)
            }
            Err(failure) => {
                let known =
                    if failure.is_transient() { self.on_what_is_known() } else { Err(failure) };
                self.link.buffer(self.entry);
                known
            }
        }
    }

    async fn send_check(&mut self) -> Result<CheckResponse, Refusal> {
        let mut retries = RETRIES;
        loop {
            let carried = self.carried().await?;
            // Only now, since the plane may have rejected an event that went first.
            self.entry.claim_gap();
            let event = Some(self.entry.outgoing());
            match self.link.checker.check(CheckRequest { event, pending: carried.outgoing() }).await
            {
                Err(Refusal::Unavailable { .. }) if retries > 0 => retries -= 1,
                Ok(answer) if is_recorded(&answer) => {
                    self.delivered(&carried, &answer.rejected);
                    return Ok(answer);
                }
                other => return other,
            }
        }
    }

    async fn send_observation(&self) -> Result<ObserveResponse, Refusal> {
        match self.try_observation().await {
            Err(Refusal::Unavailable { .. }) => self.try_observation().await,
            other => other,
        }
    }

    async fn try_observation(&self) -> Result<ObserveResponse, Refusal> {
        let carried = self.carried().await?;
        let mut events = carried.outgoing();
        events.push(self.entry.outgoing());
        let request = EmitRequest { events };
        let answer =
            self.link.wire.call(async |mut gateway| gateway.observe(request).await).await?;
        let rejected = answer.emitted.as_ref().map_or(&[][..], |emitted| &emitted.rejected);
        self.delivered(&carried, rejected);
        match rejected.iter().find(|it| it.index as usize == carried.len()) {
            Some(own) => Err(Refusal::from_code(&own.code, &own.reason)),
            None => Ok(answer),
        }
    }

    /// The run's earlier events. If they are too many to carry, the emitter goes first.
    async fn carried(&self) -> Result<Batch, Refusal> {
        let carried = self.link.outbox.lock().carried_by(self.entry.source.key, self.after);
        if let Some(carried) = carried {
            return Ok(carried);
        }
        self.link.flush_first(self.after).await.map(|()| Batch::default())
    }

    fn delivered(&self, carried: &Batch, rejected: &[Rejection]) {
        self.link.outbox.lock().settle_carried(carried, rejected);
        self.link.delivery.send_replace(None);
        self.link.reachable.notify_waiters();
    }

    fn learn(&self, restrictions: &[Restriction]) {
        if !restrictions.is_empty() {
            self.link.with_standings(|all| all.learn(self.entry.source.key, restrictions));
        }
    }

    /// The plane's answer and the watch stream can disagree, when one has overtaken the other.
    /// A stop from either holds until a fresh word on the watch stream ends it.
    async fn reconcile(&self, clearance: Clearance) -> Result<Clearance, Refusal> {
        self.learn(&clearance.restrictions);
        let mut standing = self.standing.clone();
        let stop_is_news = !clearance.restrictions.iter().any(Restriction::stops);
        if stop_is_news && standing.borrow().stop().is_some() {
            self.link.with_standings(|all| all.doubt(self.entry.source.key));
            let confirmed = async { Ok(standing.wait_for(|it| it.confirmed).await.is_ok()) };
            let _ = self.in_time(confirmed).await;
        }
        standing.borrow().stop().map_or(Ok(clearance), Err)
    }

    fn outage_rule(&self, failure: Refusal) -> Result<Clearance, Refusal> {
        let clearance = self.on_what_is_known()?;
        let permitted = self.standing.borrow().outage.permits(&self.entry.event);
        if permitted { Ok(clearance) } else { Err(failure) }
    }

    fn on_what_is_known(&self) -> Result<Clearance, Refusal> {
        let standing = self.standing.borrow();
        let rejection = || standing.rejection.clone().or_else(|| self.link.wire.bad_token());
        if let Some(refusal) = standing.stop().or_else(rejection) {
            return Err(refusal);
        }
        let now = Timestamp::now();
        let restrictions =
            standing.restrictions.iter().filter(|order| order.in_force(now)).cloned().collect();
        Ok(Clearance { restrictions, unrecorded: true, detectors_behind: true })
    }

    /// Buffers what the plane's record lacks about a check that it did not refuse on record.
    fn keep_record(mut self, outcome: &Result<Clearance, Refusal>, recorded: bool) {
        match outcome {
            Ok(_) if recorded => {}
            Ok(_) => self.link.buffer(self.entry),
            // The plane would reject the note as it rejected the call.
            Err(
                Refusal::Invalid { .. }
                | Refusal::Unauthorized { .. }
                | Refusal::RateLimited { .. },
            ) => {
                self.entry.source.widen_gap(self.entry.event.dropped_before);
            }
            // The call was never made, so it must not count as a step or a failure. The note has
            // an id of its own, since the plane may hold the call with another answer.
            Err(refusal) => {
                let call = self.entry.event;
                self.entry.event = Event {
                    id: self.link.new_id(),
                    kind: EventKind::Custom.into(),
                    result: Some(json!({ "refused_by_sdk": refusal.to_string() }).into()),
                    dropped_before: if recorded { 0 } else { call.dropped_before },
                    ..call
                };
                self.link.buffer(self.entry);
            }
        }
    }

    async fn in_time<T>(
        &self,
        step: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        timeout(self.time_left(), step).await.unwrap_or_else(|_| Err(no_answer()))
    }

    fn time_left(&self) -> Duration {
        self.link.settings.check_timeout.saturating_sub(self.asked.elapsed())
    }
}

/// A check that is turned away at the door gets no decision, and its pending events are not taken.
fn is_recorded(answer: &CheckResponse) -> bool {
    !answer.unrecorded && !answer.decision.is_empty()
}
