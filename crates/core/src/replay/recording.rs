//! One recorded run tree, whichever format it came in.

use std::iter::Sum;
use std::ops::AddAssign;
use std::time::Duration;

use fleetward_proto::{Admitted, Decision, Event, EventKind, Json, Lineage, Timestamp};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::admit::admit;
use crate::detect::Stepper;
use crate::{Config, Refusal};

/// The time between the steps of a run that was recorded without times.
pub const NOMINAL_PACE: Duration = Duration::from_secs(7);
/// A gateway dates nothing back by more than a day, so a very long run is replayed faster.
const LONGEST: Duration = Duration::from_hours(23);
/// The agent of a run whose file names none.
const DEFAULT_SOURCE: &str = "replay";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Solved,
    Failed,
    /// Not solved, and ended by a cap on steps, cost or context.
    Limit,
}

/// What some steps used up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Spend {
    pub steps: u64,
    /// The characters that the model had to read for each step: a measure of cost that needs no
    /// token counts.
    pub context_chars: u64,
    pub tokens: u64,
    pub cost_micros: u64,
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.steps += more.steps;
        self.context_chars = self.context_chars.saturating_add(more.context_chars);
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.cost_micros = self.cost_micros.saturating_add(more.cost_micros);
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

#[derive(Clone, Debug)]
pub struct Recording {
    /// The id of the run, or of the root of the tree.
    pub id: String,
    /// The agent, or the collection that the run is from.
    pub source: String,
    pub outcome: Option<Outcome>,
    entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
struct Entry {
    /// It has no digest unless it has been through a gateway.
    record: Admitted,
    /// The recording's step that the event is part of.
    step: u32,
    spend: Spend,
}

/// One step of a run, as a format's reader found it.
#[derive(Debug, Default)]
pub(super) struct Step {
    /// The model's turn that led to the step, if it was recorded.
    pub(super) turn: Option<Event>,
    pub(super) event: Event,
    /// The length of the step's thought and call.
    pub(super) chars_said: u64,
    /// The length of its result.
    pub(super) chars_heard: u64,
}

impl Recording {
    /// Steps that all have their `at` keep it. Otherwise they fall at [`NOMINAL_PACE`].
    pub(super) fn from_steps(
        id: String,
        source: Option<String>,
        goal: String,
        mut context_chars: u64,
        steps: Vec<Step>,
    ) -> Self {
        let source = source.filter(|name| !name.trim().is_empty());
        let source = source.unwrap_or_else(|| DEFAULT_SOURCE.to_owned());
        let timed = steps.iter().all(|step| step.event.at.is_some());
        let pace = NOMINAL_PACE.min(LONGEST / steps.len().max(1) as u32);
        let mut at = steps.first().and_then(|step| step.event.at).filter(|_| timed);
        let mut entries = Vec::with_capacity(steps.len() + 2);
        let mut push = |name: String, step, at: Option<Timestamp>, event: Event, spend| {
            let event = Event {
                id: name,
                agent: source.clone(),
                run: id.clone(),
                lineage: Some(Lineage::default()),
                at: Some(at.unwrap_or_default()),
                ..event
            };
            entries.push(Entry::new(
                Admitted { event: Some(event), ..<_>::default() },
                step,
                spend,
            ));
        };
        let marker = |kind: EventKind| Event { kind: kind.into(), ..Event::default() };

        let last = steps.len() as u32;
        push("start".into(), 1, at, Event { goal, ..marker(EventKind::RunStarted) }, None);
        for (number, step) in (1..).zip(steps) {
            at = if timed { step.event.at } else { Some(Timestamp::default() + pace * number) };
            context_chars += step.chars_said;
            if let Some(turn) = step.turn {
                push(format!("turn-{number}"), number, at, turn, None);
            }
            push(format!("step-{number}"), number, at, step.event, Some(context_chars));
            context_chars += step.chars_heard;
        }
        push("end".into(), last, at, marker(EventKind::RunEnded), None);
        Self { id, source, outcome: None, entries }
    }

    /// Stored events of one run tree, in the order of the log. Its steps are those of all its runs.
    pub fn from_admitted(records: Vec<Admitted>) -> Self {
        let first = records.iter().find_map(|record| record.event.as_ref());
        let root =
            first.map(|event| event.ancestors().first().cloned().unwrap_or(event.identity()));
        let root = root.unwrap_or_default();

        let mut runs = HashMap::<_, (Stepper, u64)>::default();
        let mut steps = 0;
        let mut entries = Vec::with_capacity(records.len());
        for record in records {
            let Some(event) = &record.event else { continue };
            let (stepper, context_chars) =
                runs.entry((event.agent.clone(), event.run.clone())).or_default();
            let chars =
                |json: &Option<Json>| json.as_ref().map_or(0, |json| json.text.len() as u64);
            // A prompt repeats what has been counted already.
            if !matches!(event.kind(), EventKind::ModelCall | EventKind::ModelResponse) {
                *context_chars += event.goal.len() as u64 + chars(&event.args);
            }
            let is_step = stepper.advance(event, record.decision.as_ref()).is_some();
            let read = is_step.then_some(*context_chars);
            *context_chars += chars(&event.result);
            entries.push(Entry::new(record, steps + 1, read));
            steps += u32::from(is_step);
        }
        entries.iter_mut().for_each(|entry| entry.step = entry.step.min(steps));
        let source = if root.agent.is_empty() { DEFAULT_SOURCE.to_owned() } else { root.agent };
        Self { id: root.run, source, outcome: None, entries }
    }

    pub fn steps(&self) -> u32 {
        self.entries.last().map_or(0, |entry| entry.step)
    }

    /// The events as a sender would emit them, with `buffered_ms` set so that the last is now.
    pub fn events(&self) -> impl Iterator<Item = Event> + '_ {
        let end = self.recorded().filter_map(|event| event.at).max().unwrap_or_default();
        self.recorded().map(move |event| {
            let age = end.since(event.at.unwrap_or(end)).as_millis();
            Event { buffered_ms: age.try_into().unwrap_or(u32::MAX), at: None, ..event.clone() }
        })
    }

    /// The step, counted from 1, that led to a ruling on these events.
    pub fn step_of(&self, decision: &Decision) -> Option<u32> {
        let mut causes = self.entries.iter().filter_map(|entry| {
            let event = entry.record.event.as_ref()?;
            (event.id == decision.event).then_some((event, entry.step))
        });
        // A ruling on a whole tree names its root, whichever run raised it.
        let own = causes.clone().find(|(event, _)| event.run == decision.run);
        own.or_else(|| causes.next()).map(|(_, step)| step)
    }

    /// What the steps after `step` used up. After 0 comes the whole run.
    pub fn spend_after(&self, step: u32) -> Spend {
        self.entries.iter().filter(|entry| entry.step > step).map(|entry| entry.spend).sum()
    }

    /// Takes the fingerprints once, for replaying under several settings of the detectors.
    #[must_use]
    pub fn digested(mut self, config: &Config) -> Self {
        let records: Vec<_> = self.admitted(config).collect();
        for (entry, admitted) in self.entries.iter_mut().zip(records) {
            if let Ok(admitted) = admitted {
                entry.record = admitted;
            }
        }
        self
    }

    pub(super) fn admitted<'a>(
        &'a self,
        config: &'a Config,
    ) -> impl Iterator<Item = Result<Admitted, Refusal>> + 'a {
        self.entries.iter().map(|entry| match entry.record.clone() {
            Admitted { event: Some(event), digest: None, decision, judged, .. } => {
                let at = event.at.unwrap_or_default();
                let admitted = admit(Event { buffered_ms: 0, ..event }, config, at)?;
                Ok(Admitted { decision, judged, ..admitted })
            }
            digested => Ok(digested),
        })
    }

    pub(super) fn events_by_step(&self) -> impl Iterator<Item = (u32, &Event)> {
        self.entries.iter().filter_map(|entry| Some((entry.step, entry.record.event.as_ref()?)))
    }

    fn recorded(&self) -> impl Iterator<Item = &Event> {
        self.entries.iter().filter_map(|entry| entry.record.event.as_ref())
    }
}

impl Entry {
    /// `context_chars` is given for the event that makes the step.
    fn new(record: Admitted, step: u32, context_chars: Option<u64>) -> Self {
        let event = record.event.as_ref();
        let spend = Spend {
            steps: context_chars.is_some().into(),
            context_chars: context_chars.unwrap_or(0),
            tokens: event.map_or(0, Event::tokens),
            cost_micros: event.and_then(|event| event.cost_micros).unwrap_or(0),
        };
        Self { record, step, spend }
    }
}
