//! What a measurement yields.

use std::time::Duration;

/// So much work in so much time.
#[derive(Clone, Copy)]
pub struct Rate {
    pub count: usize,
    pub elapsed: Duration,
    /// Of the server's own processes.
    pub cpu: Option<Duration>,
    /// Of the whole machine but the load generator.
    pub all_cpu: Option<Duration>,
}

impl Rate {
    pub fn per_second(self) -> f64 {
        self.count as f64 / self.elapsed.as_secs_f64()
    }

    pub fn cpu_each(self) -> Option<Duration> {
        self.cpu?.checked_div(self.count.try_into().ok()?)
    }

    pub fn all_cpu_each(self) -> Option<Duration> {
        Self { cpu: self.all_cpu, ..self }.cpu_each()
    }
}

/// Waits, shortest first.
pub struct Latencies(Vec<Duration>);

impl From<Vec<Duration>> for Latencies {
    fn from(mut waits: Vec<Duration>) -> Self {
        waits.sort_unstable();
        Self(waits)
    }
}

impl Latencies {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// By nearest rank, so it is always a wait that was seen.
    pub fn percentile(&self, percent: usize) -> Duration {
        let rank = (self.count() * percent).div_ceil(100);
        self.0.get(rank.saturating_sub(1)).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_round_up_to_a_sample() {
        for (count, expected) in [(1, [1, 1]), (30, [15, 30]), (200, [100, 198])] {
            let waits = Latencies::from(Vec::from_iter((1..=count).rev().map(Duration::from_secs)));
            assert_eq!([50, 99].map(|percent| waits.percentile(percent).as_secs()), expected);
        }
    }
}
