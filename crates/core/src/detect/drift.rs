//! Quality that is low or falling, by the scores that events carry.

use serde::{Deserialize, Serialize};

use super::alarm::{Alarm, Evidence};
use super::detector::WEAK;
use super::{Detector, Direction, Seen, Suspicion, Trend};

/// A remedy is judged on scores that came after it, so this many make one try.
const SCORES_PER_TRY: u32 = 2;

pub(super) struct Drift;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Quality {
    trend: Trend,
    scores: u32,
    warned: bool,
    evidence: Evidence,
    alarm: Alarm,
}

impl Detector for Drift {
    const NAME: &str = "drift";
    type State = Quality;

    fn observe(&self, quality: &mut Quality, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let settings = &seen.settings.detectors.drift;
        let scored = seen.event.quality.filter(|_| settings.enabled && !seen.digest.unavailable);
        let Some(score) = scored else { return };
        quality.trend.add(score);
        quality.scores = quality.scores.wrapping_add(1);
        quality.evidence.add(seen.step_number);
        let Some((recent, earlier)) = quality.trend.recent().zip(quality.trend.earlier()) else {
            return;
        };
        let (floor, direction) = (settings.floor.0, quality.trend.direction(settings.change.0));
        let degrading = direction == Direction::Degrading;
        let warned = std::mem::replace(&mut quality.warned, degrading);

        let low = quality.trend.is_below(floor) && direction != Direction::Improving;
        let confidence = if !low {
            quality.alarm.clear();
            (degrading && !warned).then_some(WEAK)
        } else if score < floor {
            quality.alarm.raise(seen, quality.scores / SCORES_PER_TRY)
        } else {
            None
        };
        if let Some(confidence) = confidence {
            let reason = match degrading {
                true => format!("Quality has fallen from {earlier:.2} to {recent:.2}."),
                false => format!("Quality stays at {recent:.2}, under the floor of {floor:.2}."),
            };
            raise(Suspicion::new("drift", confidence, reason).because_of(quality.evidence.steps()));
        }
    }
}
