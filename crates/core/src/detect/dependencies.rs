//! A model or a tool that keeps failing a run. The run may be blameless, so the finding waits for
//! others to report the same, and names the dependency for the gate to look up.

use fleetward_proto::Timestamp;
use serde::{Deserialize, Serialize};

use super::alarm::{Alarm, Evidence};
use super::{Detector, Seen, Suspicion};
use crate::digest;

const MAX_STREAKS: usize = 4;
/// One success amid failures is not yet a recovery.
const RECOVERED_AFTER: u32 = 2;
/// An agent that sleeps between retries is doing the right thing, so this many count as one.
const PACED_RETRIES: u32 = 8;

pub(super) struct Dependencies;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Streak {
    dependency: String,
    since_micros: i64,
    prompt_failures: u32,
    paced_failures: u32,
    successes: u32,
    attempt: u32,
    evidence: Evidence,
    alarm: Alarm,
}

impl Detector for Dependencies {
    const NAME: &str = "dependency";
    type State = Vec<Streak>;

    fn observe(
        &self,
        streaks: &mut Vec<Streak>,
        seen: &Seen<'_>,
        raise: &mut dyn FnMut(Suspicion),
    ) {
        let settings = &seen.settings.detectors.errors;
        if !settings.enabled {
            return;
        }
        let Some((step, dependency)) = seen.step.and_then(|step| Some((step, step.outage?))) else {
            return note_success(streaks, seen);
        };
        let streak = streak_of(streaks, dependency, seen.at);
        streak.successes = 0;
        if std::mem::replace(&mut streak.attempt, step.attempt) == step.attempt {
            return;
        }
        let waited = step.paced || step.briefly_paced;
        *(if waited { &mut streak.paced_failures } else { &mut streak.prompt_failures }) += 1;
        streak.evidence.add(seen.step_number);

        let weight = streak.prompt_failures + streak.paced_failures / PACED_RETRIES;
        let lasted = seen.at.since(Timestamp::from_micros(streak.since_micros));
        if weight >= settings.dependency_failures.get()
            && lasted >= settings.correlation_window.0
            && let Some(confidence) = streak.alarm.raise(seen, weight)
        {
            let reason = format!(
                "Calls to {} have found it unavailable {} times in {} s.",
                step.noun(),
                streak.prompt_failures + streak.paced_failures,
                lasted.as_secs(),
            );
            let suspicion = Suspicion::new("errors", confidence, reason);
            let suspicion = Suspicion { dependency: dependency.to_owned(), ..suspicion };
            raise(suspicion.because_of(streak.evidence.steps()));
        }
    }
}

fn streak_of<'a>(streaks: &'a mut Vec<Streak>, dependency: &str, now: Timestamp) -> &'a mut Streak {
    let known = streaks.iter().position(|streak| streak.dependency == dependency);
    let index = known.unwrap_or_else(|| {
        streaks.truncate(MAX_STREAKS - 1);
        let (dependency, since_micros) = (dependency.to_owned(), now.micros());
        streaks.insert(0, Streak { dependency, since_micros, ..Streak::default() });
        0
    });
    &mut streaks[index]
}

/// Any answer shows that a dependency is up, even one that finds fault with the call.
fn note_success(streaks: &mut Vec<Streak>, seen: &Seen<'_>) {
    if streaks.is_empty() {
        return;
    }
    let paired = || seen.step.map(|step| format!("tool:{}", step.name));
    let Some(answered) = digest::dependency(seen.event).or_else(paired) else { return };
    streaks.retain_mut(|streak| {
        let unnamed = streak.dependency.is_empty() || streak.dependency.starts_with("provider:");
        streak.successes += u32::from(unnamed || streak.dependency == answered);
        streak.successes < RECOVERED_AFTER
    });
}
