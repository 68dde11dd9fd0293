//! The verdicts that a recording's calls would have had, if each had been checked.

use fleetward_proto::{Event, EventKind, Severity, Timestamp, Verdict};
use foldhash::HashMap;
use serde::Serialize;
use serde_json::Value;

use super::Recording;
use super::formats::CUT_MARK;
use crate::config::Mode;
use crate::memory::{Concern, Sightings};
use crate::policy::{Judgement, RunMemory};
use crate::{Config, admit};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Checks {
    /// The first step that would have been held, counted from 1.
    pub held_at: Option<u32>,
    pub denied_at: Option<u32>,
    /// Every hold and denial.
    pub verdicts: Vec<StepVerdict>,
    /// Calls that were recorded with their arguments cut, which cannot be judged fairly.
    pub unjudged: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepVerdict {
    pub step: u32,
    pub tool: String,
    pub verdict: Verdict,
    pub rule: String,
    pub risk: u32,
    pub reason: String,
    /// Observe mode: the call would have gone ahead.
    pub observed: bool,
}

#[derive(Default)]
struct Run<'r> {
    memory: RunMemory,
    /// By tool, the calls whose results have yet to come.
    awaited: HashMap<&'r str, u32>,
}

impl<'r> Run<'r> {
    /// A result stands for its call only if the call was not recorded by itself.
    fn is_new_call(&mut self, event: &'r Event) -> bool {
        match event.kind() {
            EventKind::ModelCall => true,
            EventKind::ToolCall => {
                *self.awaited.entry(&event.tool).or_default() += 1;
                true
            }
            EventKind::ToolResult => match self.awaited.get_mut(event.tool.as_str()) {
                Some(calls @ 1..) => {
                    *calls -= 1;
                    false
                }
                _ => !event.tool.is_empty(),
            },
            _ => false,
        }
    }
}

/// A hold or a denial ends nothing here: the recording shows what the agent went on to do.
pub fn checks(recording: &Recording, config: &Config) -> Checks {
    let mut runs = HashMap::<_, Run<'_>>::default();
    let (mut checks, mut sightings) = (Checks::default(), Sightings::default());
    for (offset, (step, event)) in (0..).zip(recording.events_by_step()) {
        // A result that stands for its call is judged by what was known before it.
        let concern = concern(event, &sightings, config);
        sightings.take_in(offset, event, &config.policy.marks_of_recorded(event));
        let run = runs.entry((&event.agent, &event.run)).or_default();
        if event.kind() == EventKind::StateChange {
            config.policy.remember(&mut run.memory, event, &Value::Null);
        }
        if !run.is_new_call(event) {
            continue;
        }
        let Some(args) = whole_args(event) else {
            checks.unjudged += 1;
            continue;
        };
        let Judgement { verdict, rule, risk, reason, .. } = config
            .policy
            .judge(event, &args, Severity::Active, &run.memory)
            .given(concern.as_ref());
        if verdict != Verdict::Deny {
            config.policy.remember(&mut run.memory, event, &args);
        }
        if verdict != Verdict::Allow {
            let observed = config.settings(event.into()).mode == Mode::Observe;
            let tool = admit::note(event.tool.clone());
            // A run may have asked for its first step, and made none.
            checks.add(StepVerdict {
                step: step.max(1),
                tool,
                verdict,
                rule,
                risk,
                reason,
                observed,
            });
        }
    }
    checks
}

/// A recording has no beliefs, so citations are not judged.
fn concern(call: &Event, sightings: &Sightings, config: &Config) -> Option<Concern> {
    let policy = &config.policy;
    let args = policy.follows_values().then(|| whole_args(call))??;
    let mut inquiry = policy.inquiry(call, &args)?;
    inquiry.beliefs.clear();
    inquiry.concern(call, sightings, &[], &policy.memory, Timestamp::default())
}

impl Checks {
    fn add(&mut self, found: StepVerdict) {
        let first =
            if found.verdict == Verdict::Hold { &mut self.held_at } else { &mut self.denied_at };
        if !found.observed {
            first.get_or_insert(found.step);
        }
        self.verdicts.push(found);
    }
}

fn whole_args(call: &Event) -> Option<Value> {
    let text = call.args.as_ref().map_or("", |args| &args.text);
    // In JSON text the line break that starts the mark is escaped.
    if text.contains(CUT_MARK.trim_start()) || text.contains(admit::CUT_NOTICE_END) {
        return None;
    }
    admit::parse("args", call.args.as_ref()).ok().map(Option::unwrap_or_default)
}
