//! A load balancer that goes by `/readyz` and picks a gateway for each connection, as a Kubernetes
//! Service does.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fleetward_testkit::Relay;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

const PROBE_EVERY: Duration = Duration::from_millis(250);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Balancer {
    /// Apart from the operators' way in, so that it can fail alone.
    pub for_agents: Relay,
    pub for_operators: Relay,
    gateways: Mutex<Vec<SocketAddr>>,
    ready: Mutex<Vec<SocketAddr>>,
}

impl Balancer {
    /// It probes for as long as the handle is kept.
    pub async fn start() -> Result<(Arc<Self>, AbortOnDropHandle<()>)> {
        let balancer = Arc::new(Self {
            for_agents: Relay::start().await?,
            for_operators: Relay::start().await?,
            gateways: Mutex::default(),
            ready: Mutex::default(),
        });
        let http = reqwest::Client::builder().no_proxy().timeout(PROBE_TIMEOUT);
        let probing = Arc::clone(&balancer).probe(http.pool_max_idle_per_host(0).build()?);
        Ok((balancer, AbortOnDropHandle::new(tokio::spawn(probing))))
    }

    pub fn set_gateways(&self, gateways: Vec<SocketAddr>) {
        *self.gateways.lock() = gateways;
    }

    pub fn all_are_ready(&self) -> bool {
        *self.ready.lock() == *self.gateways.lock()
    }

    async fn probe(self: Arc<Self>, http: reqwest::Client) {
        loop {
            let gateways = self.gateways.lock().clone();
            let ask = |gateway| http.get(format!("http://{gateway}/readyz")).send();
            let answers = join_all(gateways.clone().into_iter().map(ask)).await;
            let ready: Vec<_> = std::iter::zip(gateways, answers)
                .filter(|(_, answer)| answer.as_ref().is_ok_and(|it| it.status().is_success()))
                .map(|(gateway, _)| gateway)
                .collect();
            self.for_agents.lead_to(ready.clone());
            self.for_operators.lead_to(ready.clone());
            *self.ready.lock() = ready;
            tokio::time::sleep(PROBE_EVERY).await;
        }
    }
}
