use fleetward_testkit::{Condition, Relay};

/// A loopback relay to a service, which a test can cut without harming other tests.
pub struct Link {
    /// The service's URL, with the relay's address in it.
    pub url: String,
    pub relay: Relay,
}

impl Link {
    pub async fn to(url: &str) -> Self {
        let (relay, url) = Relay::before(url).await.unwrap();
        Self { url, relay }
    }

    pub fn set_up(&self, up: bool) {
        self.relay.set(if up { Condition::Clear } else { Condition::Cut });
    }
}
