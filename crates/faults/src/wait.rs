use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::time::{sleep, timeout};

/// Long enough for a loaded machine. Nothing waits this long unless it is broken.
pub const PATIENCE: Duration = Duration::from_mins(2);
const POLL_EVERY: Duration = Duration::from_millis(100);

/// Tries until `attempt` works, and says how long that took. Gives up with the last failure.
pub async fn until(mut attempt: impl AsyncFnMut() -> Result<()>) -> Result<Duration> {
    let (started, mut last) = (Instant::now(), anyhow!("no answer"));
    let trying = async {
        while let Err(failure) = attempt().await {
            last = failure;
            sleep(POLL_EVERY).await;
        }
    };
    match timeout(PATIENCE, trying).await {
        Ok(()) => Ok(started.elapsed()),
        Err(_) => Err(last.context(format!("gave up after {PATIENCE:?}"))),
    }
}
