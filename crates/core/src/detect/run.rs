//! One run's window: what makes steps of its events, and each detector's state.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fleetward_proto::{Decision, Digest, Event, EventKind, Timestamp};
use serde::{Deserialize, Serialize};

use super::cost::{CallSizes, Spikes};
use super::custom::{Counts, Custom};
use super::definitions::Definitions;
use super::dependencies::{Dependencies, Streak};
use super::detector::{AnyDetector, Inquiry};
use super::drift::{Drift, Quality};
use super::errors::{Errors, Failures};
use super::history::{History, Trace};
use super::loops::{Loops, Stall};
use super::pace::Pace;
use super::pairing::{MAX_TURN_CALLS, OpenCall, OpenCalls, Request, hash_name, shorten};
use super::{LoopSettings, Novelty, Step, StepKind, Stepper};
use crate::digest::{self, Sketch};

const REMEMBERED_IDS: usize = 1024;
const REMEMBERED_PROMPTS: usize = 16;
/// A turn that is only inferred counts anew after this many steps.
const MAX_ATTEMPT_STEPS: u32 = 24;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Run {
    ids: VecDeque<[u8; 4]>,
    at_micros: Option<i64>,
    /// The time of its first event, until it ends.
    started_micros: Option<i64>,
    steps: u32,

    /// All that a fresh start forgets.
    memory: Memory,
}

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    steps: u32,
    stepper: Stepper,
    open_calls: OpenCalls,
    attempts: Attempts,
    pace: Pace,
    history: History,
    /// The dependency that failed the previous step.
    outage: Option<String>,
    /// The tree's count as of this run's previous step.
    tree_progress: u32,
    /// The latest different prompts, newest first.
    prompts: VecDeque<u32>,

    stall: Stall,
    failures: Failures,
    streaks: Vec<Streak>,
    call_sizes: CallSizes,
    quality: Quality,
    counts: Counts,
    added: BTreeMap<String, Vec<u8>>,
}

impl Memory {
    /// What a person asks for anew is no repeat of what came before. A prompt that was heard lately
    /// may be a harness's nudge, and changes nothing.
    fn hear_prompt(&mut self, prompt: u32) {
        if prompt == 0 || self.prompts.contains(&prompt) {
            return;
        }
        self.prompts.truncate(REMEMBERED_PROMPTS - 1);
        self.prompts.push_front(prompt);
        (self.history, self.stall, self.failures) = Default::default();
    }
}

/// What an event brings to its run.
pub(super) struct Arrival<'a> {
    pub(super) event: &'a Event,
    pub(super) digest: &'a Digest,
    pub(super) check: Option<&'a Decision>,
    pub(super) at: Timestamp,
    /// How many steps of the whole tree have been progress.
    pub(super) tree_progress: u32,
}

/// Holds the strings that a [`Step`] borrows.
#[derive(Default)]
pub(super) struct Names {
    call: Option<OpenCall>,
    outage: Option<String>,
}

impl Run {
    /// Notes the event's id and time. Returns whether it is the run's first, and the time that
    /// never runs backwards, or `None` for an event that was seen before.
    pub(super) fn receive(&mut self, event: &Event, idle: Duration) -> Option<(bool, Timestamp)> {
        // A call and its result may both go by the provider's id for the call.
        let id = (hash_name(&event.id) ^ hash_name(event.kind().as_str_name())).to_le_bytes();
        if !event.id.is_empty() && self.ids.contains(&id) {
            return None;
        }
        let at = event.at.unwrap_or_default();
        if self.at_micros.is_some_and(|last| at.since(Timestamp::from_micros(last)) >= idle) {
            *self = Self::default();
        }
        if self.ids.len() == REMEMBERED_IDS {
            self.ids.pop_front();
        }
        self.ids.push_back(id);
        let first = self.at_micros.is_none();
        let at_micros = self.at_micros.map_or(at.micros(), |last| last.max(at.micros()));
        self.at_micros = Some(at_micros);
        if first {
            self.started_micros = Some(at_micros);
        }

        Some((first, Timestamp::from_micros(at_micros)))
    }

    pub(super) fn start_afresh(&mut self) {
        self.memory = Memory::default();
    }

    pub(super) fn end(&mut self) {
        self.started_micros = None;
        self.start_afresh();
    }

    pub(super) fn started(&self) -> Option<Timestamp> {
        self.started_micros.map(Timestamp::from_micros)
    }

    pub(super) fn steps(&self) -> u32 {
        self.steps
    }

    pub(super) fn fresh_steps(&self) -> u32 {
        self.memory.steps
    }

    /// The step that this event completes, if it does.
    pub(super) fn step<'a>(
        &mut self,
        arrival: &Arrival<'a>,
        settings: &LoopSettings,
        names: &'a mut Names,
    ) -> Option<Step<'a>> {
        let Arrival { event, digest, check, at, tree_progress } = *arrival;
        let memory = &mut self.memory;
        let kind = memory.stepper.advance(event, check);
        names.call = memory.open_calls.close(event, digest);
        match event.kind() {
            EventKind::ToolCall | EventKind::ModelCall if kind.is_none() => {
                memory.open_calls.open(event, digest, self.steps);
            }
            EventKind::ModelResponse => memory.pace.discount(event.duration_ms),
            _ if digest::is_prompt(event) => memory.hear_prompt(shorten(digest.args)),
            _ => {}
        }
        let kind = kind?;
        self.steps = self.steps.saturating_add(1);
        memory.steps = memory.steps.saturating_add(1);

        let Request { name, call, wait_ms, turn, turn_is_named } =
            Request::of(event, digest, names.call.as_ref());
        // A failed model call is retried within its turn, and each retry knows of the last.
        let turn = if kind == StepKind::ModelResponse { 0 } else { turn };
        let attempt = memory.attempts.number(turn, turn_is_named);
        let denial = check.filter(|_| kind == StepKind::Denied);
        let failed = digest.failed || event.failed() || denial.is_some();
        let backing_off = memory.outage.is_some() && wait_ms > 0 && !failed;
        let came_late = memory.pace.note(self.steps, wait_ms, digest, at, settings);

        names.outage = outage(event, digest, name, memory.outage.take());
        memory.outage.clone_from(&names.outage);
        let novelty = if names.outage.is_some() || backing_off {
            Novelty::Neutral
        } else {
            let trace = Trace {
                step: self.steps,
                attempt,
                kind,
                name: hash_name(name),
                call,
                result: denial.map_or(shorten(digest.result), |denial| hash_name(&denial.rule)),
                result_sketch: Sketch(digest.result_sketch),
                failed,
                moot: digest.moot,
                absent: digest.absent,
                blank: digest.blank,
                substantial: digest.substantial,
                detailed: digest.detailed,
                pending: digest.pending,
                times: 0,
            };
            memory
                .history
                .add(trace, kind == StepKind::Message && tree_progress != memory.tree_progress)
        };
        let [slept, briefly_paced] = memory.pace.covers(self.steps, novelty);
        let (paced, outage) = (slept || came_late, names.outage.as_deref());
        let step = Step { kind, attempt, name, failed, outage, paced, briefly_paced, novelty };
        memory.tree_progress = tree_progress.wrapping_add(step.is_progress().into());
        Some(step)
    }

    pub(super) fn examine(&mut self, mut inquiry: Inquiry<'_>, added: &[Box<dyn AnyDetector>]) {
        let memory = &mut self.memory;
        inquiry.ask(&Loops, &mut memory.stall);
        inquiry.ask(&Errors, &mut memory.failures);
        inquiry.ask(&Dependencies, &mut memory.streaks);
        inquiry.ask(&Spikes, &mut memory.call_sizes);
        inquiry.ask(&Drift, &mut memory.quality);
        inquiry.ask(&Definitions, &mut ());
        inquiry.ask(&Custom, &mut memory.counts);
        for detector in added {
            detector
                .answer(memory.added.entry(detector.name().to_owned()).or_default(), &mut inquiry);
        }
    }
}

/// The dependency that failed this step, if one did.
fn outage(event: &Event, digest: &Digest, name: &str, previous: Option<String>) -> Option<String> {
    // An error that names nothing, straight after an outage, is the agent reporting it again.
    if event.kind() == EventKind::Error && previous.is_some() && digest::dependency(event).is_none()
    {
        return previous;
    }
    let kind = if event.kind() == EventKind::ModelResponse { "model" } else { "tool" };
    let paired = || (!name.is_empty()).then(|| format!("{kind}:{name}"));
    digest.unavailable.then(|| digest::dependency(event).or_else(paired).unwrap_or_default())
}

#[derive(Default, Serialize, Deserialize)]
struct Attempts {
    count: u32,
    turn: u32,
    /// How many more steps the attempt can take.
    room: u32,
}

impl Attempts {
    /// `turn` is zero when it is not known.
    fn number(&mut self, turn: u32, is_named: bool) -> u32 {
        let is_new = turn == 0 || turn != self.turn;
        if is_new || self.room == 0 {
            let room = match (is_named, is_new) {
                (true, true) => MAX_TURN_CALLS,
                // No model issues so many calls at once, so this `turn` is stuck and says nothing.
                (true, false) => 1,
                (false, _) => MAX_ATTEMPT_STEPS,
            };
            *self = Self { count: self.count.wrapping_add(1), turn, room };
        }
        self.room -= 1;
        self.count
    }
}
