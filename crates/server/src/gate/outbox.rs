//! What the outboxes share: the loop that empties one, and the wait between attempts.

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::plane::Plane;

const POLL_EVERY: Duration = Duration::from_millis(250);
const MOST_IN_FLIGHT: usize = 256;
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);
/// A claim outlasts its call by this much, for storing the outcome.
pub(super) const CLAIM_MARGIN: Duration = Duration::from_secs(2);

pub(super) trait Outbox: Send + Sync + 'static {
    type Item: Send;

    /// Takes what is due, so that no other gate does.
    fn claim(&self, most: usize) -> impl Future<Output = Result<Vec<Self::Item>>> + Send;

    /// Makes one attempt, and stores how it went.
    fn deliver(self: Arc<Self>, item: Self::Item) -> impl Future<Output = ()> + Send + 'static;
}

/// Returns when the plane stops. `work` only hurries it along.
pub(super) async fn empty(outbox: &Arc<impl Outbox>, plane: &Plane, work: &Notify) {
    let mut in_flight = JoinSet::new();
    loop {
        tokio::select! {
            () = plane.stopping.cancelled() => break,
            () = work.notified() => {}
            () = tokio::time::sleep(POLL_EVERY) => {}
            Some(_) = in_flight.join_next() => while in_flight.try_join_next().is_some() {},
        }
        match outbox.claim(MOST_IN_FLIGHT - in_flight.len()).await {
            Ok(items) => {
                for item in items {
                    in_flight.spawn(Arc::clone(outbox).deliver(item));
                }
            }
            Err(error) => tracing::debug!(%error, "the outbox cannot be read"),
        }
    }
    // A call that is cut off is made again, and Slack would show it twice.
    let _ = tokio::time::timeout(CLAIM_MARGIN, in_flight.join_all()).await;
}

/// The wait after this many failed attempts. It starts at `first` and doubles.
pub(crate) fn backoff(first: Duration, attempts: u32) -> Duration {
    let doubled = first.saturating_mul(2_u32.saturating_pow(attempts - 1));
    doubled.min(LONGEST_BACKOFF).mul_f64(rand::random_range(0.75..=1.0))
}
