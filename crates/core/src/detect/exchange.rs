//! Agents of one tree that pass nothing back and forth.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::alarm::{Alarm, Evidence};
use super::pairing::{hash_name, shorten};
use super::{Detector, Seen, StepKind, Suspicion};

const REMEMBERED_MESSAGES: usize = 8;

pub(super) struct Exchange;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Rally {
    /// Empty messages, each in answer to the last, with no work done in between.
    length: u32,
    last_agent: String,
    /// The runs that sent the last message and the one before it.
    last_runs: [u32; 2],
    said: VecDeque<u32>,
    evidence: Evidence,
    alarm: Alarm,
}

impl Detector for Exchange {
    const NAME: &str = "exchange";
    type State = Rally;

    fn observe(&self, rally: &mut Rally, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let settings = &seen.settings.detectors.r#loop;
        let Some(step) = seen.step.filter(|_| settings.enabled) else { return };
        if step.kind != StepKind::Message {
            if step.is_progress() && step.kind == StepKind::ToolResult {
                rally.end();
            }
            return;
        }
        let (event, run) = (seen.event, hash_name(&seen.event.run));
        let [last, before_last] = rally.last_runs;
        let parent = event.ancestors().last().map(|parent| hash_name(&parent.run));
        // Siblings that each report once to their parent are answering nobody.
        let answers = event.agent != rally.last_agent
            || (run != last && (run == before_last || parent == Some(last)));
        let other_agent = std::mem::replace(&mut rally.last_agent, event.agent.clone());
        rally.last_runs = if run == last { rally.last_runs } else { [run, last] };

        let said = shorten(seen.digest.result) ^ shorten(seen.digest.args);
        let empty = seen.digest.courtesy || (said != 0 && rally.said.contains(&said));
        rally.said.truncate(REMEMBERED_MESSAGES - 1);
        rally.said.push_front(said);
        if !empty {
            return rally.end();
        }
        if !answers {
            return;
        }
        rally.length += 1;
        rally.evidence.add(seen.step_number);
        if rally.length > 1
            && rally.length >= settings.empty_messages.get()
            && let Some(confidence) = rally.alarm.raise(seen, rally.length)
        {
            let reason = format!(
                "Agents `{other_agent}` and `{}` have traded {} messages that say nothing new.",
                event.agent, rally.length,
            );
            raise(Suspicion::new("loop", confidence, reason).because_of(rally.evidence.steps()));
        }
    }
}

impl Rally {
    fn end(&mut self) {
        self.length = 0;
        self.evidence.clear();
        self.alarm.clear();
    }
}
