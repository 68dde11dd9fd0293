//! What the gate made of one recording.

use fleetward_proto::{Decision, Measure, Verdict};
use serde::Serialize;

use super::{Checks, Outcome, Recording, Spend};
use crate::gate::GATE;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub run: String,
    pub steps: u32,
    /// The step, counted from 1, that raised the first pause.
    pub stopped_at: Option<u32>,
    pub steered_at: Option<u32>,
    /// Left for the caller to fill in, since tuning detectors has no use for it.
    #[serde(flatten)]
    pub checks: Option<Checks>,
    /// Why it was stopped.
    pub reason: Option<String>,
    pub source: String,
    pub outcome: Option<Outcome>,
    pub rulings: Vec<StepRuling>,
    /// The whole run, as it was recorded.
    pub spent: Spend,
    /// The part of it that came after the stop.
    pub saved: Spend,
    /// Why a gateway would have refused some of the events.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
}

/// A ruling of the gate, at the recording's step.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepRuling {
    pub step: u32,
    pub verdict: Verdict,
    pub measure: Option<Measure>,
    pub dimension: String,
    pub reason: String,
    /// Observe mode: nothing would have been done.
    pub observed: bool,
}

impl Report {
    /// From decisions about the recording's events, made here or by a server, in any order. Only
    /// the gate's rulings count.
    pub fn new(recording: &Recording, decisions: &[Decision]) -> Self {
        let of_gate = decisions.iter().filter(|decision| decision.decided_by == GATE);
        let mut rulings: Vec<_> = of_gate
            .filter_map(|decision| {
                Some(StepRuling {
                    step: recording.step_of(decision)?,
                    verdict: decision.verdict(),
                    measure: Some(decision.measure()).filter(|it| *it != Measure::Unspecified),
                    dimension: decision.dimension.clone(),
                    reason: decision.reason.clone(),
                    observed: decision.observed,
                })
            })
            .collect();
        rulings.sort_by_key(|ruling| ruling.step);
        let first = |measure| {
            rulings.iter().find(|ruling| !ruling.observed && ruling.measure == Some(measure))
        };
        let stop = first(Measure::Pause);
        Self {
            run: recording.id.clone(),
            steps: recording.steps(),
            stopped_at: stop.map(|stop| stop.step),
            steered_at: first(Measure::Steer).map(|steer| steer.step),
            reason: stop.map(|stop| stop.reason.clone()),
            source: recording.source.clone(),
            outcome: recording.outcome,
            spent: recording.spend_after(0),
            saved: stop.map(|stop| recording.spend_after(stop.step)).unwrap_or_default(),
            rulings,
            checks: None,
            refused: Vec::new(),
        }
    }

    /// The run went on to succeed, and would have been stopped before its last step.
    pub fn is_false_stop(&self) -> bool {
        self.outcome == Some(Outcome::Solved) && self.stopped_at.is_some_and(|at| at < self.steps)
    }
}
