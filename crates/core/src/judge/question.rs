//! Which events are put to a judge.

use fleetward_proto::{Event, EventKind, Finding, Identity, Timestamp};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Config;
use crate::admit::heard;
use crate::config::{Capture, Fraction};
use crate::detect::Place;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Occasion {
    #[default]
    SampledStep,
    WeakFinding,
    SampledAnswer,
}

/// Points at an event. It holds no content, so that many can wait.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub judge: String,
    pub occasion: Occasion,
    pub subject: Identity,
    pub root: String,
    pub event: String,
    /// The event's, in the log.
    pub offset: i64,
    pub place: Place,
    pub at: Timestamp,
    /// When the event reached its gateway.
    pub heard: Timestamp,
    pub traceparent: String,
}

impl Question {
    /// What to ask about an event at which the detectors have `found` this. Samples follow from
    /// the event's id, so every worker that reads it asks the same.
    pub fn raised(
        event: &Event,
        offset: i64,
        place: Place,
        found: &[Finding],
        config: &Config,
    ) -> Vec<Self> {
        // Retries look like a loop, and the judge cannot know that the whole fleet is at them.
        if config.judges.0.is_empty() || place.met_outage {
            return Vec::new();
        }
        let settings = config.settings(event.into());
        let judging = &settings.judging;
        let Some(judge) = judging.judge.as_ref().filter(|_| settings.capture == Capture::Content)
        else {
            return Vec::new();
        };
        let is_sampled = |Fraction(share)| {
            let seed = xxh3_64_with_seed(event.run.as_bytes(), 0);
            let draw = xxh3_64_with_seed(event.id.as_bytes(), seed) >> 32;
            (draw as f64) < share * 2_f64.powi(32)
        };
        // A dependency's failure says nothing about the agent.
        let is_weak = |finding: &Finding| {
            finding.confidence < settings.gate.threshold.0 && finding.dependency.is_empty()
        };
        let of_steps = if judging.weak_findings && found.iter().any(is_weak) {
            Some(Occasion::WeakFinding)
        } else {
            (place.completes && is_sampled(judging.steps)).then_some(Occasion::SampledStep)
        };
        let lacks_a_score = event.kind() == EventKind::ModelResponse
            && event.quality.is_none()
            && event.result.is_some()
            && !event.failed();
        let of_answer =
            (lacks_a_score && is_sampled(judging.answers)).then_some(Occasion::SampledAnswer);
        let question = |occasion| Self {
            judge: judge.clone(),
            occasion,
            subject: event.identity(),
            root: event.root().to_owned(),
            event: event.id.clone(),
            offset,
            place,
            at: event.at.unwrap_or_default(),
            heard: heard(event),
            traceparent: event.traceparent.clone(),
        };
        of_steps.into_iter().chain(of_answer).map(question).collect()
    }
}
