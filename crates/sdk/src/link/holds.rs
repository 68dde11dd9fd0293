use std::sync::Arc;
use std::time::Duration;

use fleetward_proto::{AwaitHoldRequest, HoldState};

use super::Link;
use crate::Refusal;

/// Within the wire's patience.
const WAIT_MS: u32 = 10_000;
const OUTAGE_PAUSE: Duration = Duration::from_millis(500);

impl Link {
    /// Waits a while for a hold, and says whether it is known to be pending no longer.
    pub async fn poll_hold(self: Arc<Self>, id: String) -> Result<bool, Refusal> {
        let request = AwaitHoldRequest { id, wait_ms: WAIT_MS };
        match self.wire.call(async |mut gateway| gateway.await_hold(request).await).await {
            Ok(hold) => Ok(hold.state() != HoldState::Pending),
            Err(failure) if failure.is_transient() => {
                tokio::time::sleep(OUTAGE_PAUSE).await;
                Ok(false)
            }
            Err(failure) => Err(failure),
        }
    }
}
