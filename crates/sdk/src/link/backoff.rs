use std::time::Duration;

const FIRST: Duration = Duration::from_millis(50);
const LONGEST: Duration = Duration::from_secs(2);

/// Doubling waits, jittered so that a fleet does not come back all at once.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn next_wait(&mut self) -> Duration {
        let ceiling = FIRST.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// Whether the last attempt worked. Only the first failure in a row is worth a log line.
    pub fn is_fresh(&self) -> bool {
        self.failures == 0
    }

    /// Whether only the last attempt failed. One ended stream is routine, but a second is news.
    pub fn has_failed_once(&self) -> bool {
        self.failures == 1
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}
