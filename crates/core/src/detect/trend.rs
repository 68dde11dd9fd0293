//! Where a series of quality scores is heading.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

const RECENT: usize = 5;
const MIN_EARLIER: u32 = 3;
/// How many standard errors noise may explain.
const DOUBT: f64 = 3.0;

/// The last five scores against all that came before. The earlier ones are never forgotten, so a
/// slide cannot hide by being slow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    recent: VecDeque<f64>,
    earlier: u32,
    earlier_mean: f64,
    /// The mean square of the gaps between neighbours: a variance that a slide does not inflate.
    jitter: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// There are too few scores to say, which is not the same as stable.
    Unknown,
    Stable,
    Degrading,
    Improving,
}

impl Trend {
    /// Anything but a score from 0 to 1 is passed over.
    pub fn add(&mut self, score: f64) {
        if !(0.0..=1.0).contains(&score) {
            return;
        }
        if self.recent.len() == RECENT
            && let Some(oldest) = self.recent.pop_front()
        {
            self.earlier = self.earlier.saturating_add(1);
            let weight = 1.0 / f64::from(self.earlier);
            self.earlier_mean += weight * (oldest - self.earlier_mean);
            self.jitter += weight * ((self.recent[0] - oldest).powi(2) - self.jitter);
        }
        self.recent.push_back(score);
    }

    /// The mean of the last five scores, once there are eight in all.
    pub fn recent(&self) -> Option<f64> {
        self.earlier().map(|_| self.recent.iter().sum::<f64>() / RECENT as f64)
    }

    /// The mean of the scores before those.
    pub fn earlier(&self) -> Option<f64> {
        (self.earlier >= MIN_EARLIER).then_some(self.earlier_mean)
    }

    /// A change counts if it is at least `min_change`, and more than noise explains.
    pub fn direction(&self, min_change: f64) -> Direction {
        let Some(recent) = self.recent() else { return Direction::Unknown };
        let change = recent - self.earlier_mean;
        match change {
            _ if change.abs() < min_change.max(self.noise()) || change == 0.0 => Direction::Stable,
            ..0.0 => Direction::Degrading,
            _ => Direction::Improving,
        }
    }

    /// Whether recent quality is under `floor` by more than noise explains.
    pub fn is_below(&self, floor: f64) -> bool {
        self.recent().is_some_and(|recent| recent + self.noise() < floor)
    }

    /// How far the recent mean may stray by chance.
    fn noise(&self) -> f64 {
        DOUBT * (self.jitter / 2.0 / RECENT as f64).sqrt()
    }
}
