//! What an agent gets when it may go ahead.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use fleetward_proto::{self as proto, EventKind, Measure, Restriction};
use parking_lot::Mutex;
use serde::Serialize;

use crate::Event;
use crate::link::Clearance;

/// Far more than are ever in force on one run.
const REMEMBERED_STEERS: usize = 64;

/// The ids of the steers that a run has taken, oldest first.
pub(crate) type TakenSteers = Arc<Mutex<VecDeque<String>>>;

/// The remedies that a run should follow as it goes on.
#[derive(Debug)]
pub struct Guidance {
    pub(crate) clearance: Clearance,
    pub(crate) taken: TakenSteers,
}

impl Guidance {
    /// Messages for the model. The run gets each one once; until it is taken it is offered again.
    pub fn take_steers(&self) -> Vec<String> {
        let mut taken = self.taken.lock();
        let fresh: Vec<_> =
            self.remedies(Measure::Steer).filter(|steer| !taken.contains(&steer.id)).collect();
        taken.extend(fresh.iter().map(|steer| steer.id.clone()));
        let forgotten = taken.len().saturating_sub(REMEMBERED_STEERS);
        taken.drain(..forgotten);
        fresh.into_iter().map(|steer| steer.message.clone()).collect()
    }

    /// The model to use instead of the usual one, for as long as the reroute lasts.
    pub fn rerouted_model(&self) -> Option<&str> {
        self.remedies(Measure::Reroute).map(|order| &*order.model).find(|model| !model.is_empty())
    }

    /// The outage rule answered. The event is buffered, and is recorded later.
    pub fn unrecorded(&self) -> bool {
        self.clearance.unrecorded
    }

    /// The answer came before the detectors had read the run's events.
    pub fn detectors_behind(&self) -> bool {
        self.clearance.detectors_behind
    }

    fn remedies(&self, measure: Measure) -> impl Iterator<Item = &Restriction> {
        self.clearance.restrictions.iter().filter(move |order| order.measure() == measure)
    }
}

/// Leave to make one call. It also builds the event that says how the call went.
#[derive(Debug)]
pub struct Permit {
    guidance: Guidance,
    /// The outcome's event, but for the outcome.
    outcome: proto::Event,
    granted: Instant,
}

impl Permit {
    pub(crate) fn new(guidance: Guidance, mut outcome: proto::Event) -> Self {
        if outcome.kind() == EventKind::ModelResponse
            && let Some(model) = guidance.rerouted_model()
        {
            model.clone_into(&mut outcome.model);
        }
        Self { guidance, outcome, granted: Instant::now() }
    }

    /// The fields that the outcome of `call` has in common with it.
    pub(crate) fn outcome_of(call: &proto::Event) -> proto::Event {
        let kind = match call.kind() {
            EventKind::ModelCall => EventKind::ModelResponse,
            _ => EventKind::ToolResult,
        };
        proto::Event {
            kind: kind.into(),
            tool: call.tool.clone(),
            call_id: call.call_id.clone(),
            turn: call.turn.clone(),
            read_only: call.read_only,
            model: call.model.clone(),
            provider: call.provider.clone(),
            traceparent: call.traceparent.clone(),
            ..proto::Event::default()
        }
    }

    pub fn guidance(&self) -> &Guidance {
        &self.guidance
    }

    /// For a model call, the model to use: the one asked for, unless the run is rerouted.
    pub fn model(&self) -> &str {
        &self.outcome.model
    }

    /// See [`Guidance::take_steers`].
    pub fn take_steers(&self) -> Vec<String> {
        self.guidance.take_steers()
    }

    /// The tool's result or the model's response, timed from when the permit was given.
    pub fn succeeded(self, result: impl Serialize) -> Event {
        let Event(proto::Event { result, result_incomplete, .. }) =
            Event::new(self.outcome.kind(), result);
        Event(proto::Event { result, result_incomplete, ..self.outcome })
            .duration(self.granted.elapsed())
            .ok(true)
    }

    pub fn failed(self, error: impl Display) -> Event {
        self.succeeded(error.to_string()).ok(false)
    }
}
