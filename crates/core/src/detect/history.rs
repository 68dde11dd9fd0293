//! A run's recent steps, by which each new one is judged to be progress or not.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::pairing::Call;
use super::{Novelty, StepKind};
use crate::digest::Sketch;

/// Also the longest cycle that can be seen.
const REMEMBERED_STEPS: usize = 32;

/// After a change, an agent has reason to repeat a few calls: to build, test and look again.
const RECHECKS_AFTER_CALL: u8 = 8;
const RECHECKS_AFTER_RESULT: u8 = 4;
const RECHECKS_AFTER_TALK: u8 = 2;
/// Reading a thing again uses up this many. Doing a thing again is more often part of a routine.
const REREADING: u8 = 2;
/// How often a key may be pressed again before the agent must see something new.
const NUDGES: u8 = 24;

/// The share of words, in percent, that makes one question a rewording of another.
const REWORDED: u32 = 50;
/// Unrelated answers in one language share many words, so they must be closer.
const SAME_ANSWER: u32 = 80;

/// The fingerprints of one step. They are half of a run's memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Trace {
    pub(super) step: u32,
    pub(super) attempt: u32,
    pub(super) kind: StepKind,
    pub(super) name: u32,
    pub(super) call: Call,
    /// Zero when it was not reported.
    pub(super) result: u32,
    pub(super) result_sketch: Sketch,
    pub(super) failed: bool,
    pub(super) absent: bool,
    pub(super) moot: bool,
    pub(super) blank: bool,
    pub(super) substantial: bool,
    pub(super) detailed: bool,
    pub(super) pending: bool,
    /// How many times it had been repeated by then. The history fills it in.
    pub(super) times: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// Newest first.
    steps: VecDeque<Trace>,
    /// How many more successful repeats the latest progress excuses.
    rechecks: u8,
    /// The step of that progress. It excuses repeating only what came before it.
    progress: u32,
    /// How many more repeated nudges it excuses.
    nudges: u8,
    /// The latest step at which a call made before succeeded with a new result.
    moved: u32,
    /// The latest step that may have changed something: a new call that is no look-up.
    acted: u32,
}

impl History {
    /// It is `in_answer` if it is a message, and another run of the tree has done something new
    /// since the last step.
    pub(super) fn add(&mut self, now: Trace, in_answer: bool) -> Novelty {
        let novelty =
            if now.failed { self.judge_failure(&now) } else { self.judge_success(&now, in_answer) };
        let rechecks = match novelty {
            Novelty::Neutral | Novelty::Recheck | Novelty::Repeat { .. } => 0,
            _ if now.is_talk() => RECHECKS_AFTER_TALK,
            Novelty::NewCall => RECHECKS_AFTER_CALL,
            Novelty::NewResult | Novelty::NewFailure | Novelty::Miss => RECHECKS_AFTER_RESULT,
        };
        if rechecks > 0 {
            (self.rechecks, self.progress) = (self.rechecks.max(rechecks), now.step);
            self.nudges = NUDGES;
        } else if matches!(novelty, Novelty::Repeat { .. }) {
            // The agent has looked, and its nudges had moved nothing.
            self.nudges = 0;
        }
        match novelty {
            Novelty::NewResult if !now.failed => self.moved = now.step,
            Novelty::NewCall if !now.call.lookup && !now.is_talk() => self.acted = now.step,
            _ => {}
        }
        let times = match novelty {
            Novelty::Repeat { times, .. } => times,
            other => u32::from(other == Novelty::Recheck),
        };
        self.steps.truncate(REMEMBERED_STEPS - 1);
        self.steps.push_front(Trace { times, ..now });
        novelty
    }

    /// The steps that the agent had seen when it made this attempt.
    fn before(&self, now: &Trace) -> impl Iterator<Item = &Trace> {
        self.steps.iter().filter(|then| then.attempt != now.attempt)
    }

    fn judge_failure(&mut self, now: &Trace) -> Novelty {
        // With neither arguments nor a result, nothing shows that it is the same one.
        if now.call.args == 0 && now.result == 0 && now.kind == StepKind::ToolResult {
            return Novelty::NewFailure;
        }
        match self.met_before(now) {
            Some(then) if self.is_worth_retrying(now, &then) => Novelty::Recheck,
            Some(then) => now.repeats(&then),
            None if self.has_tried(now) => Novelty::NewResult,
            None if now.is_miss() => Novelty::Miss,
            None => Novelty::NewFailure,
        }
    }

    /// Probing while something else is seen to move, or making sure that a thing is still gone.
    fn is_worth_retrying(&mut self, now: &Trace, then: &Trace) -> bool {
        let moves_by_itself = self.moved > then.step && self.acted < then.step;
        let probes = moves_by_itself && !now.detailed && now.kind != StepKind::Denied;
        let makes_sure = now.is_miss() && now.call.search;
        now.is_same_call(then) && (probes || (makes_sure && self.excuses(now, then)))
    }

    /// A failure is no news if it was met before, whatever the call.
    fn met_before(&self, now: &Trace) -> Option<Trace> {
        // In a batch job some items fail with one stock phrase, and others succeed in between.
        let mut batch_succeeded = None;
        for then in self.before(now) {
            let same_call = now.is_same_call(then);
            if !then.failed {
                if same_call {
                    break;
                }
                if !now.detailed && now.is_same_form(then) {
                    batch_succeeded.get_or_insert(then.attempt);
                }
            } else if then.result == now.result {
                let batch_goes_on = batch_succeeded.is_some_and(|attempt| attempt > then.attempt);
                let telling = now.result != 0
                    && !now.blank
                    && !now.call.search
                    && !now.is_miss()
                    && !batch_goes_on;
                if same_call || telling || now.rewords(then) {
                    return Some(*then);
                }
            }
        }
        None
    }

    /// Whether progress since `then` is a reason for this repeat. Each use draws on it.
    fn excuses(&mut self, now: &Trace, then: &Trace) -> bool {
        if now.is_nudge() && self.nudges > 0 {
            self.nudges -= 1;
            return true;
        }
        let excused = self.rechecks > 0 && then.step < self.progress;
        if excused {
            let used = if now.call.lookup || now.detailed || now.is_talk() { REREADING } else { 1 };
            self.rechecks = self.rechecks.saturating_sub(used);
        }
        excused
    }

    fn has_tried(&self, now: &Trace) -> bool {
        self.before(now).any(|then| now.is_same_call(then))
    }

    fn judge_success(&mut self, now: &Trace, in_answer: bool) -> Novelty {
        if !now.can_be_judged() {
            return Novelty::Neutral;
        }
        let echoed = self.before(now).find(|then| !then.failed && now.echoes(then)).copied();
        let heard_before = |past: &Self| past.before(now).any(|then| then.result == now.result);
        match echoed {
            Some(_) if in_answer => Novelty::Recheck,
            Some(then) if self.excuses(now, &then) => Novelty::Recheck,
            Some(then) => now.repeats(&then),
            None if now.call.note || (now.is_talk() && heard_before(self)) => Novelty::Neutral,
            None if now.is_talk() => Novelty::NewCall,
            None if self.has_tried(now) => Novelty::NewResult,
            None => Novelty::NewCall,
        }
    }
}

impl Trace {
    fn is_talk(&self) -> bool {
        matches!(self.kind, StepKind::Message | StepKind::ModelResponse)
    }

    fn is_miss(&self) -> bool {
        self.kind != StepKind::Denied && (self.moot || (self.call.lookup && self.absent))
    }

    /// Its short confirmation cannot show whether anything moved.
    fn is_nudge(&self) -> bool {
        self.call.nudge && !self.detailed && !self.failed
    }

    fn repeats(&self, then: &Self) -> Novelty {
        Novelty::Repeat { of: then.step, times: then.times + 1, same_call: self.is_same_call(then) }
    }

    fn is_query(&self) -> bool {
        self.call.search && self.call.sketch != Sketch::default()
    }

    /// Without its arguments, a bare "ok" may be the answer to a new call each time.
    fn can_be_judged(&self) -> bool {
        let said = self.kind == StepKind::Message && self.result != 0;
        self.call.args != 0 || self.substantial || self.pending || said
    }

    fn is_same_call(&self, then: &Self) -> bool {
        (self.name, self.call.args) == (then.name, then.call.args)
    }

    fn is_same_form(&self, then: &Self) -> bool {
        (self.name, self.call.form) == (then.name, then.call.form)
    }

    fn rewords(&self, then: &Self) -> bool {
        self.name == then.name && self.call.sketch.resembles(then.call.sketch, REWORDED)
    }

    /// Whether this success told the agent no more than that one had.
    fn echoes(&self, then: &Self) -> bool {
        if self.result != then.result {
            let same_prompt = self.call.args != 0 && self.is_same_call(then);
            return same_prompt && self.result_sketch.resembles(then.result_sketch, SAME_ANSWER);
        }
        match self {
            _ if self.is_same_call(then) => true,
            // Prompts made from one template are alike, and so are their one-word answers.
            _ if self.is_talk() => self.substantial && self.rewords(then),
            _ if self.is_query() && then.is_query() => self.substantial || self.rewords(then),
            _ => false,
        }
    }
}
