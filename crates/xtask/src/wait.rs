//! Waiting on a condition.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Polls `condition` until it holds, it fails, or `patience` runs out.
pub fn until(patience: Duration, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !condition()? {
        ensure!(started.elapsed() < patience, "gave up after {patience:?}");
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}
