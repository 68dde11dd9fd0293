//! The gateway: `emit` and `check`, onto which every way in is an adapter.

mod acknowledgements;
mod bookmarks;
mod budgets;
mod bulk;
mod check;
mod definitions;
mod holds;
mod ingest;
mod lineage;
mod memory;
mod proxied;
mod queue;
mod rate;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fleetward_core::{Refusal, admit};
use fleetward_proto::record::Entry;
use fleetward_proto::{
    Admitted, EmitRequest, EmitResponse, Event, EventKind, MAX_BATCH_EVENTS, ObserveResponse,
    Position, Rejection, Signal, Timestamp,
};
use tokio::time::Instant;

pub(crate) use self::bulk::{MAX_BULK_BYTES, limit_entries, limit_parts};
pub(crate) use self::ingest::Ingest;
use self::lineage::Lineages;
use self::queue::Queue;
use self::rate::{RateLimit, Share};
use crate::acts::fresh_id;
use crate::api::Outcome;
use crate::auth::{Caller, Tokens};
use crate::plane::Plane;
use crate::watermarks::Watermarks;

pub struct Gateway {
    pub(crate) plane: Arc<Plane>,
    pub(crate) tokens: Tokens,
    pub(crate) lineages: Lineages,
    rate: RateLimit,
    watermarks: Watermarks,
    budgets: Queue<budgets::Job>,
    acknowledgements: Queue<acknowledgements::Job>,
    bookmarks: bookmarks::Bookmarks,
}

impl Gateway {
    pub(crate) fn new(plane: Arc<Plane>, tokens: Tokens) -> Self {
        let watermarks = Watermarks::new(plane.backends.log.partitions());
        Self {
            tokens,
            lineages: Lineages::new(Arc::clone(&plane)),
            rate: RateLimit::default(),
            watermarks,
            budgets: Queue::default(),
            acknowledgements: Queue::default(),
            bookmarks: bookmarks::Bookmarks::default(),
            plane,
        }
    }

    /// Keeps tokens, orders and watermarks up to date until the plane stops.
    pub(crate) async fn follow(self: Arc<Self>) {
        let plane = &self.plane;
        // On a subscription of its own, so that a kill never queues behind a wait for SQL.
        let orders = plane.listen(|signal| {
            signal.changed_runs.iter().for_each(|run| self.lineages.doubt(run));
            plane.orders.expect(signal.restrictions_version);
            if let Some(order) = signal.order {
                plane.orders.hear(order, signal.restrictions_version);
            }
            std::future::ready(())
        });
        let watermarks = plane.listen(|Signal { watermarks, restrictions_version, .. }| {
            let known = &self.watermarks;
            async move {
                // A watermark promises that its restrictions bind, so they must be in first.
                if plane.orders.reach(restrictions_version).await.is_ok() {
                    known.raise(&watermarks);
                }
            }
        });
        let forget = || self.lineages.forget_quiet_runs();
        let lineages = plane.every(Duration::from_mins(1), "forgetting quiet runs", forget);
        tokio::join!(lineages, orders, watermarks, self.tokens.follow());
    }

    pub async fn emit(&self, caller: &Caller, request: EmitRequest) -> Outcome<EmitResponse> {
        self.plane.intake.has_room()?;
        let _room = self.throttle(caller, &request.events)?.make_room(&request.events).await?;
        let (admitted, rejected) = sort_out(self.admit(caller, request.events).await);
        Ok(emitted(&self.record(admitted).await?, rejected))
    }

    pub async fn observe(&self, caller: &Caller, request: EmitRequest) -> Outcome<ObserveResponse> {
        self.plane.intake.has_room()?;
        let room = self.throttle(caller, &request.events)?.make_room(&request.events).await?;
        let (admitted, rejected) = sort_out(self.admit(caller, request.events).await);
        let last = admitted
            .last()
            .and_then(|last| last.event.as_ref())
            .map(|event| (event.identity(), event.ancestors().to_vec()));
        let positions = self.record(admitted).await?;
        drop(room);

        let (deadline, mut detectors_behind) = (self.detector_deadline(), false);
        for (partition, offset) in
            positions.iter().map(|at| (at.partition, at.offset)).collect::<BTreeMap<_, _>>()
        {
            detectors_behind |= !self.watermarks.reach(partition, offset + 1, deadline).await;
        }
        Ok(ObserveResponse {
            emitted: Some(emitted(&positions, rejected)),
            restrictions: last
                .map(|(run, ancestors)| self.plane.orders.on((&run).into(), &ancestors))
                .unwrap_or_default(),
            detectors_behind,
        })
    }

    /// Appends emitted events, once the safeguards have taken in any change of state among them.
    async fn record(&self, events: Vec<Admitted>) -> fleetward_backends::Result<Vec<Position>> {
        let config = self.plane.config.load_full();
        let changes = events.iter().filter_map(|admitted| admitted.event.as_ref());
        for change in changes.filter(|event| {
            event.kind() == EventKind::StateChange && config.policy.needs_memory(event)
        }) {
            let mut session = self.plane.backends.sql.transaction().await?;
            let mut memory = session.lock_run_memory(&change.agent, &change.run).await?;
            config.policy.remember(&mut memory, change, &serde_json::Value::Null);
            session.put_run_memory(&change.agent, &change.run, &memory).await?;
            session.commit().await?;
        }
        self.plane.append(events.into_iter().map(Entry::Admitted)).await
    }

    fn detector_deadline(&self) -> Instant {
        Instant::now() + self.plane.config.load().limits.detector_wait.0
    }

    fn throttle(&self, caller: &Caller, events: &[Event]) -> Result<Arc<Share>, Refusal> {
        if events.len() > MAX_BATCH_EVENTS {
            return Err(Refusal::too_large(format!(
                "a request may hold at most {MAX_BATCH_EVENTS} events"
            )));
        }
        self.rate
            .take(caller.name(), events, self.plane.config.load().limits.events_per_second)
            .inspect_err(|refusal| {
                self.plane.metrics.rejected.add(refusal.code.as_str(), events.len())
            })
    }

    /// Each event, made fit for the log or refused.
    async fn admit(&self, caller: &Caller, events: Vec<Event>) -> Vec<Result<Admitted, Refusal>> {
        let mut events: Vec<_> = events.into_iter().map(|event| bind(caller, event)).collect();
        for gap in events.iter().flatten().filter(|event| event.dropped_before > 0) {
            self.plane.metrics.lost.inc_by(gap.dropped_before.into());
        }
        self.lineages.complete(events.iter_mut().flatten()).await;
        for event in events.iter_mut().flatten() {
            if !event.tool_server.is_empty() {
                Box::pin(self.compare_definitions(event)).await;
            }
        }
        let config = self.plane.config.load_full();
        let now = Timestamp::now();
        let admit = |event: Result<Event, Refusal>| admit::admit(event?, &config, now);
        let outcomes: Vec<_> = events.into_iter().map(admit).collect();
        for refusal in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
            self.plane.metrics.rejected.add(refusal.code.as_str(), 1);
        }
        outcomes
    }
}

/// Makes the event the caller's, as far as its token allows.
fn bind(caller: &Caller, mut event: Event) -> Result<Event, Refusal> {
    admit::validate(&event)?;
    caller.speaks_for(&event.agent)?;
    caller.impose_labels(&mut event.labels);
    let ancestors = event.lineage.iter_mut().flat_map(|lineage| &mut lineage.ancestors);
    ancestors
        .filter(|ancestor| caller.is_for(&ancestor.agent))
        .for_each(|ancestor| caller.impose_labels(&mut ancestor.labels));
    if event.id.is_empty() {
        event.id = fresh_id("evt");
    }
    Ok(event)
}

fn sort_out(outcomes: Vec<Result<Admitted, Refusal>>) -> (Vec<Admitted>, Vec<Rejection>) {
    let (mut admitted, mut rejected) = (Vec::with_capacity(outcomes.len()), Vec::new());
    for (index, outcome) in outcomes.into_iter().enumerate() {
        match outcome {
            Ok(event) => admitted.push(event),
            Err(refusal) => rejected.push(refusal.at(index)),
        }
    }
    (admitted, rejected)
}

fn emitted(positions: &[Position], rejected: Vec<Rejection>) -> EmitResponse {
    EmitResponse { accepted: positions.len() as u32, rejected, position: positions.last().copied() }
}
