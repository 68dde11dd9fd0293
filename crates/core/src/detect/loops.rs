//! Loops and stalls: a score that rises with each step that tells the agent nothing new, and
//! drains with each that does.

use serde::{Deserialize, Serialize};

use super::alarm::{Alarm, Evidence};
use super::{Detector, Novelty, Seen, Step, StepKind, Suspicion};

/// The points for the first repeat, the second, and each later one.
const REPEATED_SUCCESS: [f64; 3] = [1.0, 1.5, 2.0];
/// A poll that says "not yet".
const REPEATED_PENDING: [f64; 3] = [0.5, 0.5, 1.0];
const REPEATED_FAILURE: [f64; 3] = [2.0, 2.5, 3.0];
/// Waiting is work, though not for ever.
const PACED_REPEAT: f64 = 1.0 / 64.0;
const BRIEFLY_PACED_REPEAT: f64 = 1.0 / 8.0;
/// Checking a list is work, and guessing without end is not.
const MISS: f64 = 1.0 / 16.0;

const NEW_RESULT: f64 = -1.5;
const NEW_FAILURE: f64 = -0.5;
/// Small, because a stuck agent also tries new edits between the same failures.
const NEW_CALL: f64 = -0.125;

pub(super) struct Loops;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Stall {
    score: f64,
    /// The latest attempt that was given points.
    charged: u32,
    evidence: Evidence,
    alarm: Alarm,
}

impl Detector for Loops {
    const NAME: &str = "loop";
    type State = Stall;

    fn observe(&self, stall: &mut Stall, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let settings = &seen.settings.detectors.r#loop;
        let Some(step) = seen.step.filter(|_| settings.enabled) else { return };
        if step.is_repeat() && std::mem::replace(&mut stall.charged, step.attempt) == step.attempt {
            return;
        }
        // The cap lets a run that recovers shed its past.
        let cap = settings.raise_at.0.max(settings.raise_again_at.0);
        stall.score = (stall.score + points(step, seen.digest.pending)).clamp(0.0, cap);
        if stall.score == 0.0 {
            stall.evidence.clear();
            stall.alarm.clear();
        }
        match step.novelty {
            Novelty::Repeat { of, .. } => stall.evidence.add(of),
            Novelty::Miss => {}
            _ => return,
        }
        stall.evidence.add(seen.step_number);

        let threshold = if stall.alarm.is_climbing(seen) { cap } else { settings.raise_at.0 };
        if stall.score >= threshold
            && let Some(confidence) = stall.alarm.raise(seen, step.attempt)
        {
            let reason = reason(step);
            raise(Suspicion::new("loop", confidence, reason).because_of(stall.evidence.steps()));
        }
    }
}

fn points(step: &Step<'_>, pending: bool) -> f64 {
    match step.novelty {
        Novelty::NewCall => NEW_CALL,
        Novelty::NewResult => NEW_RESULT,
        Novelty::NewFailure => NEW_FAILURE,
        Novelty::Miss => MISS,
        Novelty::Neutral | Novelty::Recheck => 0.0,
        Novelty::Repeat { .. } if step.paced => PACED_REPEAT,
        Novelty::Repeat { .. } if step.briefly_paced => BRIEFLY_PACED_REPEAT,
        Novelty::Repeat { times, .. } => {
            let scale = match step.failed {
                _ if pending => REPEATED_PENDING,
                true => REPEATED_FAILURE,
                false => REPEATED_SUCCESS,
            };
            scale[times.clamp(1, 3) as usize - 1]
        }
    }
}

fn reason(step: &Step<'_>) -> String {
    let Novelty::Repeat { times, same_call, .. } = step.novelty else {
        return format!("The run is making no progress: {} keeps finding nothing.", step.noun());
    };
    let times = times + 1;
    let outcome = match step.kind {
        StepKind::Denied => "has been refused",
        _ if step.failed => "has failed in the same way",
        StepKind::Message => "has been repeated",
        StepKind::ModelResponse => "has given the same answer",
        _ => "has returned the same result",
    };
    let varied = if same_call { "" } else { ", though the call was varied" };
    format!("The run is making no progress: {} {outcome} {times} times{varied}.", step.noun())
}
