//! Where a series of quality scores is heading.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

const RECENT: usize = 5;
const MIN_EARLIER: u32 = 3;
/// The mean gap between neighbours of a normal series, in standard deviations.
const GAP_PER_DEVIATION: f64 = std::f64::consts::FRAC_2_SQRT_PI;

/// The last five scores against all that came before. The earlier ones are never forgotten, so a
/// slide cannot hide by being slow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trend {
    recent: VecDeque<f64>,
    earlier: u32,
    earlier_mean: f64,
    /// The mean gap between neighbouring scores: a measure of noise that a slide does not inflate.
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
            self.jitter += weight * ((self.recent[0] - oldest).abs() - self.jitter);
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
            _ if change.abs() < min_change.max(3.0 * self.noise()) || change == 0.0 => {
                Direction::Stable
            }
            ..0.0 => Direction::Degrading,
            _ => Direction::Improving,
        }
    }

    /// Whether recent quality is under `floor` by more than noise explains.
    pub fn is_below(&self, floor: f64) -> bool {
        self.recent().is_some_and(|recent| recent + 2.0 * self.noise() < floor)
    }

    /// The standard error of the recent mean.
    fn noise(&self) -> f64 {
        self.jitter / GAP_PER_DEVIATION / (RECENT as f64).sqrt()
    }
}
