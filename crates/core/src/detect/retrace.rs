//! Reads stored events as the detectors did, to show a person their steps and repeats.

use fleetward_proto::{Code, Decision, Digest, Event, EventKind, TimelineEntry, Verdict};

use super::run::{Arrival, Names, Run};
use super::stepper::is_held_back;
use super::{LoopSettings, Novelty, Stepper};

/// What the detectors made of one entry of a timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The step that it completes, if it does.
    pub step: Option<u32>,
    /// The earlier step that came out the same.
    pub repeats: Option<u32>,
    pub failed: bool,
    /// It had arguments or a result, of which only the fingerprint is stored.
    pub lacks_content: bool,
}

/// Reads consecutive entries of one run, given the digest of each event among them.
///
/// `last_step` is the number of their last step, if known. But where a finding names a step,
/// numbers follow it, since its evidence is numbered that way.
pub fn retrace(
    entries: &[TimelineEntry],
    digests: Vec<Digest>,
    settings: &LoopSettings,
    last_step: Option<u32>,
) -> Vec<Reading> {
    let (mut run, mut digests, mut steps_before) = (Run::default(), digests.into_iter(), None);
    let mut read = |entry: &TimelineEntry| {
        let event = entry.event.as_ref()?;
        let check = entry.decisions.iter().rfind(|it| it.verdict() == Verdict::Deny);
        let (digest, at) = (&digests.next()?, event.at.unwrap_or_default());
        if let Some(finding) = entry.findings.iter().find(|finding| finding.step > 0) {
            steps_before = finding.step.checked_sub(run.steps() + 1).or(steps_before);
        }
        let lacks_content = (digest.args != 0 || digest.result != 0)
            && event.args.is_none()
            && event.result.is_none()
            && event.goal.is_empty();
        let plain = Reading { lacks_content, ..Reading::default() };
        if is_held_back(check) {
            return Some(plain);
        }
        let (arrival, mut names) =
            (Arrival { event, digest, check, at, tree_progress: 0 }, Names::default());
        let Some(step) = run.step(&arrival, settings, &mut names) else { return Some(plain) };
        let repeats = if let Novelty::Repeat { of, .. } = step.novelty { Some(of) } else { None };
        Some(Reading { step: Some(run.steps()), repeats, failed: step.failed, lacks_content })
    };
    let mut readings: Vec<_> =
        entries.iter().map(|entry| read(entry).unwrap_or_default()).collect();
    let shift = steps_before.unwrap_or(last_step.unwrap_or(0).saturating_sub(run.steps()));
    for Reading { step, repeats, .. } in &mut readings {
        step.iter_mut().chain(repeats).for_each(|number| *number = number.saturating_add(shift));
    }
    readings
}

/// As [`retrace`] for a whole run with no digests at hand, so it marks no repeats.
pub fn number(entries: &[TimelineEntry]) -> Vec<Reading> {
    let (mut stepper, mut steps) = (Stepper::default(), 0);
    let mut read = |entry: &TimelineEntry| {
        let event = entry.event.as_ref()?;
        let check = entry.decisions.iter().rfind(|it| it.verdict() == Verdict::Deny);
        let is_step = !is_held_back(check) && stepper.advance(event, check).is_some();
        let step = is_step.then(|| {
            steps = entry.findings.iter().map(|it| it.step).fold(steps + 1, u32::max);
            steps
        });
        Some(Reading { step, failed: event.failed(), ..Reading::default() })
    };
    entries.iter().map(|entry| read(entry).unwrap_or_default()).collect()
}

/// Counts a run's steps from no more than the kinds and outcomes of its events.
pub struct StepCounter {
    stepper: Stepper,
    steps: u32,
    event: Event,
    refusal: Decision,
}

impl Default for StepCounter {
    fn default() -> Self {
        let (verdict, code) = (Verdict::Deny.into(), Code::Denied.to_string());
        let refusal = Decision { verdict, code, ..Decision::default() };
        Self { stepper: Stepper::default(), steps: 0, event: Event::default(), refusal }
    }
}

impl StepCounter {
    /// `refused` says that the event is a call which policy or a person denied.
    pub fn add(&mut self, kind: EventKind, failed: bool, refused: bool) {
        (self.event.kind, self.event.ok) = (kind.into(), Some(!failed));
        let step = self.stepper.advance(&self.event, refused.then_some(&self.refusal));
        self.steps += u32::from(step.is_some());
    }

    pub fn steps(&self) -> u32 {
        self.steps
    }
}
