//! Whether an agent is waiting between its steps.

use std::time::Duration;

use fleetward_proto::{Digest, Timestamp};
use serde::{Deserialize, Serialize};

use super::{LoopSettings, Novelty};

/// A sleep also paces the steps that follow it: those that look at what it waited for.
const PACED_AFTER_SLEEP: u32 = 2;
/// It may have waited for several things, and each gets one look.
const LOOKS_AFTER_SLEEP: u32 = 12;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pace {
    /// The time of the previous step, plus what the model has taken since.
    busy_until_micros: Option<i64>,
    /// The latest step that slept for `paced_sleep`, and the latest that slept for half of it.
    long_sleep: Option<u32>,
    brief_sleep: Option<u32>,
}

impl Pace {
    /// A slow model is not an agent that waits.
    pub(super) fn discount(&mut self, model_ms: u32) {
        if let Some(until) = &mut self.busy_until_micros {
            *until = until.saturating_add(i64::from(model_ms) * 1000);
        }
    }

    /// Notes a step, and returns whether the clock alone shows that it waited.
    pub(super) fn note(
        &mut self,
        step: u32,
        wait_ms: u32,
        result: &Digest,
        at: Timestamp,
        by: &LoopSettings,
    ) -> bool {
        let slept = |long| wait_ms > 0 && Duration::from_millis(wait_ms.into()) >= long;
        if slept(by.paced_sleep.0) {
            self.long_sleep = Some(step);
        } else if slept(by.paced_sleep.0 / 2) {
            self.brief_sleep = Some(step);
        }
        let since = self.busy_until_micros.replace(at.micros());
        let gap = since.map_or(Duration::ZERO, |since| at.since(Timestamp::from_micros(since)));
        let enough = if result.pending { by.paced_sleep } else { by.paced_gap };
        !result.failed && gap >= enough.0
    }

    /// Whether a long sleep covers the step, and whether a brief one does.
    pub(super) fn covers(&self, step: u32, novelty: Novelty) -> [bool; 2] {
        let covers = |sleep: u32| match novelty {
            Novelty::Repeat { of, .. } if of < sleep => step - sleep <= LOOKS_AFTER_SLEEP,
            _ => step - sleep <= PACED_AFTER_SLEEP,
        };
        [self.long_sleep, self.brief_sleep].map(|sleep| sleep.is_some_and(covers))
    }
}
