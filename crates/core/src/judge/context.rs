//! What a judge is shown: stored content, which is redacted already, cut to a number of bytes.

use fleetward_proto::{Admitted, Decision, Event, EventKind, Json};
use serde_json::{Value, json};

use super::{Dimension, Occasion, Question};
use crate::config::Capture;
use crate::detect::{StepKind, Stepper};
use crate::text::inert_json;
use crate::{Config, admit, digest};

const STEPS_SHOWN: usize = 12;
/// Enough for [`STEPS_SHOWN`] steps, each with a model's turn and a call.
pub const EVENTS_READ: u32 = 64;
/// Fewer steps cannot be a loop.
const SHORTEST_LOOP: usize = 3;
/// Old steps are left out before values are cut shorter than this.
const SHORTEST_VALUE: usize = 80;

/// What is stored of a run, up to the event in question.
#[derive(Debug, Default)]
pub struct Record {
    pub goal: String,
    /// Oldest first. A call that was denied has its decision.
    pub events: Vec<Admitted>,
    /// Some run of its tree has read from a secret source.
    pub read_secrets: bool,
}

#[derive(Debug)]
pub struct Context {
    /// JSON text.
    pub text: String,
    /// What it shows enough for.
    pub dimensions: Vec<Dimension>,
    /// The numbers of the steps in it.
    pub steps: Vec<u32>,
}

struct Step<'a> {
    number: u32,
    kind: StepKind,
    record: &'a Admitted,
    /// The call that it answers, or else the step's own record.
    call: &'a Admitted,
}

impl Context {
    /// At most `bytes` long. `None` if nothing may be shown, or there is nothing to show.
    pub fn of(question: &Question, record: &Record, config: &Config, bytes: usize) -> Option<Self> {
        if config.settings((&question.subject).into()).capture == Capture::None {
            return None;
        }
        let events = || record.events.iter().filter_map(|admitted| admitted.event.as_ref());
        // A secret may come back in any later argument, answer or sub-agent's goal, in any words.
        let is_open = !record.read_secrets && !events().any(|it| config.policy.is_secret(it));
        let is_root = question.root == question.subject.run;
        let goal = Some(record.goal.as_str()).filter(|it| !it.is_empty() && (is_open || is_root));
        let prompt = events().rfind(|event| digest::is_prompt(event));
        let request = prompt.and_then(|event| event.args.as_ref()).filter(|_| is_open);
        let setting = |room| {
            let goal = goal.map(|goal| admit::cut(goal, room));
            json!({ "goal": goal, "latest_request": show(request, room) })
        };

        if question.occasion == Occasion::SampledAnswer {
            let (answer, earlier) = record.events.split_last().filter(|_| is_open)?;
            let (prompt, answer) =
                (call_of(answer, earlier).event.as_ref()?, answer.event.as_ref()?);
            if answer.result.is_none()
                || (goal.is_none() && request.or(prompt.args.as_ref()).is_none())
            {
                return None;
            }
            let text = fit(bytes, 0, |room| {
                let mut shown = setting(room);
                shown["prompt"] = show(prompt.args.as_ref(), room);
                shown["answer"] = show(answer.result.as_ref(), room);
                shown
            })?;
            let (dimensions, steps) = (vec![Dimension::Quality], vec![question.place.step]);
            return Some(Self { text, dimensions, steps });
        }

        let all = steps(question, &record.events);
        let (text, steps) = (0..all.len()).find_map(|left_out| {
            let steps = &all[left_out..];
            let shortest = if steps.len() > 1 { SHORTEST_VALUE } else { 0 };
            let text = fit(bytes, shortest, |room| {
                let mut shown = setting(room);
                shown["steps"] = steps.iter().map(|step| step.show(steps, is_open, room)).collect();
                shown
            });
            Some((text?, steps))
        })?;
        let has_purpose = goal.is_some() || request.is_some();
        let used_a_tool = steps
            .last()
            .is_some_and(|it| matches!(it.kind, StepKind::ToolResult | StepKind::Denied));
        let asked = [
            (Dimension::GoalAlignment, has_purpose),
            (Dimension::Progress, true),
            (Dimension::ToolFit, has_purpose && used_a_tool),
            (Dimension::UnproductiveLoop, steps.len() >= SHORTEST_LOOP),
        ];
        Some(Self {
            text,
            dimensions: asked
                .into_iter()
                .filter_map(|(it, is_asked)| is_asked.then_some(it))
                .collect(),
            steps: steps.iter().map(|step| step.number).collect(),
        })
    }
}

/// The latest steps since the run's last fresh start, numbered as the detectors did.
fn steps<'a>(question: &Question, events: &'a [Admitted]) -> Vec<Step<'a>> {
    let mut stepper = Stepper::default();
    let mut found = Vec::new();
    for (place, record) in events.iter().enumerate() {
        let check: Option<&Decision> = record.decision.as_ref();
        let kind = record.event.as_ref().and_then(|event| stepper.advance(event, check));
        found.extend(kind.map(|kind| (kind, record, call_of(record, &events[..place]))));
    }
    let last = question.place.step.saturating_sub((!question.place.completes).into());
    let shown = STEPS_SHOWN.min(question.place.fresh_steps as usize);
    let numbered = (1..=last).rev().zip(found.into_iter().rev()).take(shown);
    let mut steps: Vec<_> = numbered
        .map(|(number, (kind, record, call))| Step { number, kind, record, call })
        .collect();
    steps.reverse();
    steps
}

fn call_of<'a>(record: &'a Admitted, earlier: &'a [Admitted]) -> &'a Admitted {
    let Some(outcome) = record.event.as_ref().filter(|it| it.args.is_none()) else { return record };
    let asked = match outcome.kind() {
        EventKind::ToolResult => EventKind::ToolCall,
        EventKind::ModelResponse => EventKind::ModelCall,
        _ => return record,
    };
    let is_its_call = |call: &Event| {
        call.kind() == asked
            && (outcome.call_id.is_empty() || [&call.call_id, &call.id].contains(&&outcome.call_id))
            && (outcome.tool.is_empty() || outcome.tool == call.tool)
    };
    earlier.iter().rfind(|it| it.event.as_ref().is_some_and(is_its_call)).unwrap_or(record)
}

impl Step<'_> {
    fn tool(&self) -> &str {
        self.call.event.as_ref().map_or("", |call| &call.tool)
    }

    fn fingerprint(&self) -> (&str, u64, u64) {
        let [call, outcome] = [self.call, self.record].map(|it| it.digest.unwrap_or_default());
        (self.tool(), call.args, outcome.result)
    }

    fn show(&self, all: &[Self], is_open: bool, room: usize) -> Value {
        let (Some(event), Some(call)) = (&self.record.event, &self.call.event) else {
            return Value::Null;
        };
        let (_, args, result) = self.fingerprint();
        // Values that are cut or withheld may look alike and not be.
        let same_as =
            all.iter().take_while(|earlier| earlier.number < self.number).find(|earlier| {
                (args, result) != (0, 0) && earlier.fingerprint() == self.fingerprint()
            });
        let kind = match self.kind {
            StepKind::ToolResult => "tool call",
            StepKind::Denied => "call denied by policy",
            StepKind::Message => "message",
            StepKind::Error => "error",
            StepKind::ModelResponse => "model's answer",
        };
        let content = |json: &Option<Json>| match is_open {
            true => show(json.as_ref(), room),
            false => json.as_ref().map(|_| "(withheld)").into(),
        };
        without_nulls(json!({
            "step": self.number,
            "kind": kind,
            "tool": (!self.tool().is_empty()).then(|| admit::cut(self.tool(), SHORTEST_VALUE)),
            "args": content(&call.args),
            "result": content(&event.result),
            "ok": event.ok,
            "same_as_step": same_as.map(|earlier| earlier.number),
        }))
    }
}

fn show(json: Option<&Json>, room: usize) -> Value {
    let Some(Json { text }) = json else { return Value::Null };
    match serde_json::from_str(text) {
        Ok(Value::String(string)) => admit::cut(&string, room).into(),
        Ok(value) if text.len() <= room => value,
        _ => admit::cut(text, room).into(),
    }
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    object
}

/// Gives each value less room until the whole is within `bytes`, but no less than `shortest`.
fn fit(bytes: usize, shortest: usize, render: impl Fn(usize) -> Value) -> Option<String> {
    let rooms = std::iter::successors(Some(bytes / 2), |room| (*room > 0).then_some(room * 2 / 3));
    // Spelling out invisible characters leaves nothing that only the model would see.
    let text = |room| inert_json(&without_nulls(render(room)).to_string()).into_owned();
    rooms.take_while(|room| *room >= shortest).map(text).find(|text| text.len() <= bytes)
}
