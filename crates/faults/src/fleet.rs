//! Keeps every kind of agent at work, both through the SDK and over HTTP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fleetward::proto::CreateTokenResponse;
use fleetward::{Client, Connection, Settings};
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::agents::{Agent, Cast, write};
use crate::api::{Api, MOST_POOLED};
use crate::run::{Answer, Run, Way};
use crate::told::Told;
use crate::wait::{self, PATIENCE};

pub struct Fleet {
    pub told: Arc<Mutex<Told>>,
    admin: Api,
    address: SocketAddr,
    http: Api,
    /// Two, so that each gateway is likely to have one.
    clients: [Client; 2],
    workers: JoinSet<()>,
    stopping: CancellationToken,
}

impl Fleet {
    pub async fn new(address: SocketAddr, admin: &Api) -> Result<Self> {
        let wanted = json!({ "name": "fleet", "role": "agent", "agents": ["*"] });
        let token: CreateTokenResponse = admin.post("create_token", wanted).await?;
        let http = Api::pooled(address, &token.secret)?;
        Ok(Self {
            told: Arc::default(),
            admin: admin.clone(),
            address,
            clients: [client_like(&http)?, client_like(&http)?],
            http,
            workers: JoinSet::new(),
            stopping: CancellationToken::new(),
        })
    }

    /// One that has never been in touch with the plane.
    pub fn new_client(&self) -> Result<Client> {
        client_like(&self.http)
    }

    /// One with no connections yet.
    pub fn new_api(&self) -> Result<Api> {
        Api::pooled(self.address, &self.http.token)
    }

    fn http(&self) -> Way {
        Way::Http(self.http.clone())
    }

    fn parts(&self) -> impl Iterator<Item = (Agent, Way)> {
        let agents = Agent::ALL.into_iter().chain([Agent::Healthy]);
        agents
            .zip(self.clients.iter().cycle())
            .flat_map(|(agent, client)| [(agent, Way::Sdk(client.clone())), (agent, self.http())])
    }

    fn cast(&self, pace: Duration) -> Cast {
        Cast { admin: self.admin.clone(), told: Arc::clone(&self.told), pace }
    }

    /// One run after another, until [`Self::stop`].
    pub fn work(&mut self, pace: Duration) {
        for (agent, way) in self.parts().collect::<Vec<_>>() {
            let (cast, stopping) = (self.cast(pace), self.stopping.clone());
            self.workers.spawn(async move {
                while !stopping.is_cancelled() {
                    cast.play(agent, &way).await;
                }
            });
        }
    }

    /// One run of each kind, as fast as it goes.
    pub async fn work_once(&self) -> Result<()> {
        let cast = &self.cast(Duration::ZERO);
        join_all(self.parts().map(|(agent, way)| async move { cast.play(agent, &way).await }))
            .await;
        self.flush().await
    }

    /// Waits until the agents have got over the fault before, and rid themselves of dead
    /// connections.
    pub async fn is_well(&self) -> Result<()> {
        let ways = self.clients.iter().cloned().map(Way::Sdk);
        let ways: Vec<_> = ways.chain(std::iter::repeat_n(self.http(), MOST_POOLED)).collect();
        let all_write = async || {
            let writes = ways.iter().map(|way| async move {
                Run::start("newcomer", "", way, &self.told).check(write()).await
            });
            ensure!(
                join_all(writes).await.iter().all(|it| *it == Answer::Allowed),
                "a write fails"
            );
            Ok(())
        };
        wait::until(all_write).await.map(drop)
    }

    /// Lets the runs end, and the SDKs deliver what they hold.
    pub async fn stop(&mut self) -> Result<()> {
        self.stopping.cancel();
        let ended = std::mem::take(&mut self.workers).join_all();
        tokio::time::timeout(PATIENCE, ended).await.context("a run cannot end")?;
        self.flush().await
    }

    async fn flush(&self) -> Result<()> {
        for client in &self.clients {
            client.flush(PATIENCE).await?;
            ensure!(client.dropped_events() == 0, "an SDK has dropped events");
        }
        Ok(())
    }
}

/// With the default settings, but for not waiting when it is dropped.
fn client_like(api: &Api) -> Result<Client> {
    let settings = Settings { drop_timeout: Duration::ZERO, ..Settings::default() };
    Ok(Client::new(Connection::new(&api.url).with_token(&api.token), settings)?)
}
