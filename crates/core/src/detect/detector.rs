//! What a detector is, what it is shown, and what it may say.

use fleetward_proto::{Digest, Event, Finding, FindingStatus, Identity, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Step;
use crate::config::Settings;
use crate::ids;

/// With the gate's defaults, a finding of this confidence only warns.
pub(super) const WEAK: f64 = 0.4;
/// This one goes straight to a person.
pub(super) const UNSURE: f64 = 0.7;
/// This one gets the next remedy.
pub(super) const SURE: f64 = 0.9;

/// Watches one run, event by event.
///
/// The state starts as its default, is stored with the run's window, and is reset when the run
/// ends or is resumed. Keep it small, and let what you raise depend on nothing but it and `seen`,
/// or a replay will not agree with the server.
///
/// ```
/// use fleetward_core::detect::{Detector, Seen, Suspicion, Windows};
///
/// struct Refunds;
///
/// impl Detector for Refunds {
///     const NAME: &str = "refunds";
///     type State = u32;
///
///     fn observe(&self, refunds: &mut u32, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
///         if seen.step.is_some_and(|step| step.name == "refund") {
///             *refunds += 1;
///             if *refunds > 3 {
///                 raise(Suspicion::new("refunds", 0.9, format!("It made {refunds} refunds.")));
///             }
///         }
///     }
/// }
///
/// let windows = Windows::default().with(Refunds);
/// ```
pub trait Detector: Send + Sync + 'static {
    /// The `source` of its findings, and the key of its stored state.
    const NAME: &str;
    type State: Default + Serialize + DeserializeOwned;

    fn observe(&self, state: &mut Self::State, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion));
}

/// One event, with what is known about it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Seen<'a> {
    /// Its content may have been cut or dropped; rely on `digest`.
    pub event: &'a Event,
    pub digest: &'a Digest,
    /// Set when the event completes a step.
    pub step: Option<&'a Step<'a>>,
    /// The step that the event is part of, counted from 1.
    pub step_number: u32,
    /// The event's time, but never earlier than that of the run's previous event.
    pub at: Timestamp,
    /// The event is the first that is known of its run.
    pub first: bool,
    /// The time of that first event. Unset once the run has ended.
    pub started: Option<Timestamp>,
    pub settings: &'a Settings,
}

/// A finding, less what [`super::Windows`] fills in.
#[derive(Clone, Debug)]
pub struct Suspicion {
    pub dimension: String,
    pub confidence: f64,
    /// One sentence. A steer hands it to the model, and it is stored even when content is not.
    pub reason: String,
    /// The steps behind it. If empty, the current one.
    pub evidence: Vec<u32>,
    /// The shared dependency whose failures are the evidence, if they are.
    pub dependency: String,
}

impl Suspicion {
    pub fn new(dimension: impl Into<String>, confidence: f64, reason: impl Into<String>) -> Self {
        let (dimension, reason) = (dimension.into(), reason.into());
        Self { dimension, confidence, reason, evidence: Vec::new(), dependency: String::new() }
    }

    #[must_use]
    pub fn because_of(self, steps: impl IntoIterator<Item = u32>) -> Self {
        Self { evidence: steps.into_iter().collect(), ..self }
    }
}

/// Shows one event to detectors, and files what they raise.
pub(super) struct Inquiry<'a> {
    pub(super) seen: Seen<'a>,
    /// Whom the findings are about, if not the event's own run.
    pub(super) subject: Option<&'a Identity>,
    pub(super) findings: &'a mut Vec<Finding>,
}

impl Inquiry<'_> {
    pub(super) fn ask<D: Detector>(&mut self, detector: &D, state: &mut D::State) {
        let seen = self.seen;
        detector.observe(state, &seen, &mut |suspicion| self.file(D::NAME, suspicion));
    }

    fn file(&mut self, source: &str, suspicion: Suspicion) {
        let Suspicion { dimension, confidence, reason, mut evidence, dependency } = suspicion;
        let Seen { event, step_number: step, at, .. } = self.seen;
        let confidence = if confidence.is_nan() { 0.0 } else { confidence.clamp(0.0, 1.0) };
        let status =
            if confidence > WEAK { FindingStatus::Failing } else { FindingStatus::Degraded };
        if evidence.is_empty() {
            evidence.push(step);
        }
        evidence.sort_unstable();
        evidence.dedup();
        let kind = event.kind().as_str_name();
        self.findings.push(Finding {
            id: ids::derive(
                "fnd",
                &[&event.agent, &event.run, &event.id, kind, source, &dimension],
            ),
            source: source.to_owned(),
            dimension,
            status: status.into(),
            confidence,
            reason,
            subject: Some(self.subject.cloned().unwrap_or_else(|| event.identity())),
            root: event.root().to_owned(),
            event: event.id.clone(),
            step,
            evidence,
            dependency,
            at: Some(at),
            traceparent: event.traceparent.clone(),
            ..Finding::default()
        });
    }
}

/// A [`Detector`] of any type, whose state is kept encoded.
pub(super) trait AnyDetector: Send + Sync {
    fn name(&self) -> &'static str;
    fn answer(&self, stored: &mut Vec<u8>, inquiry: &mut Inquiry<'_>);
}

impl<D: Detector> AnyDetector for D {
    fn name(&self) -> &'static str {
        D::NAME
    }

    fn answer(&self, stored: &mut Vec<u8>, inquiry: &mut Inquiry<'_>) {
        // State that an earlier version of the detector wrote may no longer decode.
        let mut state = postcard::from_bytes(stored).unwrap_or_default();
        inquiry.ask(self, &mut state);
        *stored = postcard::to_stdvec(&state).unwrap_or_default();
    }
}
