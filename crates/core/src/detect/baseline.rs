//! What is usual for a series of sizes, and what is far above it.

use serde::{Deserialize, Serialize};

const WARM_UP: u32 = 8;
/// About the last twenty values make the baseline.
const WEIGHT: f64 = 0.05;
const DEVIATIONS: f64 = 5.0;

/// An exponentially weighted mean and variance of logarithms. Sizes vary by factors, so on that
/// scale a context that grows and a long tail of large calls are both ordinary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    samples: u32,
    mean: f64,
    variance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spike {
    pub usual: f64,
    /// How many times the usual the value was.
    pub ratio: f64,
}

impl Baseline {
    /// Learns `value`, unless it is a spike: at least `min_ratio` times the usual, and far outside
    /// the usual spread. Values that are not finite and above zero are passed over.
    pub fn observe(&mut self, value: f64, min_ratio: f64) -> Option<Spike> {
        if !(value.is_finite() && value > 0.0) {
            return None;
        }
        let above = value.ln() - self.mean;
        if let Some(usual) = self.usual() {
            // A spread taken from few values may be much too small.
            let doubt = 1.0 + f64::from(WARM_UP) / f64::from(self.samples);
            let ratio = value / usual;
            if ratio >= min_ratio && above > DEVIATIONS * (self.variance * doubt).sqrt() {
                return Some(Spike { usual, ratio });
            }
        }
        self.samples = self.samples.saturating_add(1);
        let weight = WEIGHT.max(1.0 / f64::from(self.samples));
        self.mean += weight * above;
        self.variance = (1.0 - weight) * (self.variance + weight * above * above);
        None
    }

    /// `None` while it is warming up.
    pub fn usual(&self) -> Option<f64> {
        (self.samples >= WARM_UP).then(|| self.mean.exp())
    }
}
