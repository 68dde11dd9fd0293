//! How a replica lets its agents go without any of them noticing.
//!
//! 1. `draining`: it says that it is not ready, and serves on while load balancers take that in.
//! 2. `stopping`: the port closes, clients are told to connect elsewhere, and streams end.
//! 3. `finished`: the calls in flight are answered, so the tasks that they rely on end too.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::plane::Plane;

/// A client must see its connection close before its stream does, or it would retry on the same one.
const STREAMS_LINGER: Duration = Duration::from_millis(250);

/// The first and the last step. The one between is [`Plane::stopping`].
#[derive(Default)]
pub(crate) struct Shutdown {
    pub(crate) draining: CancellationToken,
    pub(crate) finished: CancellationToken,
}

impl Plane {
    /// When an agent's stream that opens now should move to a new connection: at the stop, or
    /// once it is old, so that replicas added since get their share.
    pub(crate) fn time_to_move(&self) -> impl Future<Output = ()> + Send + use<> {
        // Spread out, since a fleet that has connected at once should not move at once.
        let age = self.config.load().limits.connection_age.0.mul_f64(rand::random_range(1.0..1.5));
        let stopping = self.stopping.clone();
        async move {
            stopping.run_until_cancelled(sleep(age)).await;
            sleep(STREAMS_LINGER).await;
        }
    }
}
