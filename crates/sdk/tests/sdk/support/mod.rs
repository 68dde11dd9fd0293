use std::fs;
use std::path::Path;
use std::time::Duration;

use fleetward::proto::*;
use fleetward::{Call, Client, Connection, Operator, Settings};
use fleetward_server::keys::KeySource;
use fleetward_server::{Location, Options, Role, Server};
use fleetward_testkit::{Condition, Relay};
use serde_json::json;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

/// Only a failing test waits this long.
pub const LONG: Duration = Duration::from_secs(60);
const ADMIN_TOKEN: &str = "the-admin-token-of-the-sdk-tests";

pub fn read() -> Call {
    Call::tool("look_up", json!({ "order": 7 })).read_only()
}

pub fn write() -> Call {
    Call::tool("refund", json!({ "order": 7 }))
}

/// Timeouts that a loaded machine does not reach.
pub fn patient() -> Settings {
    Settings {
        check_timeout: LONG,
        heartbeat_timeout: LONG,
        drop_timeout: Duration::ZERO,
        ..Settings::default()
    }
}

pub async fn soon<T>(event: impl Future<Output = T>) -> T {
    timeout(LONG, event).await.expect("it never happened")
}

pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    soon(async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await
}

/// An embedded plane. Agents reach it through a relay, and the operator directly.
pub struct Plane {
    server: Server,
    relay: Relay,
    folder: TempDir,
}

impl Plane {
    pub async fn start() -> Self {
        Self::configured("").await
    }

    pub async fn configured(yaml: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("fleetward.yaml"), yaml).unwrap();
        let server = serve(folder.path()).await;
        let plane = Self { relay: Relay::start().await.unwrap(), server, folder };
        plane.reconnect();
        plane
    }

    pub async fn restart(self) -> Self {
        self.server.stop().await;
        let plane = Self { server: serve(self.folder.path()).await, ..self };
        plane.reconnect();
        plane
    }

    /// A plane with data of its own that takes the same agent token.
    pub async fn twin(&self) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(self.folder.path().join("agent.token"), folder.path().join("agent.token"))
            .unwrap();
        fs::write(folder.path().join("fleetward.yaml"), "").unwrap();
        Self { server: serve(folder.path()).await, relay: Relay::start().await.unwrap(), folder }
    }

    /// New connections go to `other`, and those that are open stay.
    pub fn balance_to(&self, other: &Self) {
        self.relay.lead_to([other.server.address()]);
    }

    pub fn cut(&self) {
        self.relay.set(Condition::Cut);
    }

    pub fn hang(&self) {
        self.relay.set(Condition::Hung);
    }

    pub fn reconnect(&self) {
        self.relay.lead_to([self.server.address()]);
        self.relay.set(Condition::Clear);
    }

    /// With the agent token of the first start.
    pub fn connection(&self) -> Connection {
        Connection::new(self.relay.address).with_data_folder(self.folder.path())
    }

    pub fn client(&self) -> Client {
        self.client_with(patient())
    }

    pub fn client_with(&self, settings: Settings) -> Client {
        Client::new(self.connection(), settings).unwrap()
    }

    pub fn operator(&self) -> Operator {
        Connection::new(self.server.address()).with_token(ADMIN_TOKEN).operator().unwrap()
    }

    /// An operator's call as JSON. It must succeed, but a run may be unknown as yet.
    pub async fn post(&self, call: &str, body: serde_json::Value) -> serde_json::Value {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = http.post(format!("http://{}/v1/{call}", self.server.address()));
        let response = request.bearer_auth(ADMIN_TOKEN).json(&body).send().await.unwrap();
        let status = response.status().as_u16();
        assert!(status == 200 || (status, call) == (404, "timeline"), "{call}: {status}");
        response.json().await.unwrap()
    }

    /// Gives the restriction's id.
    pub async fn order(&self, measure: Measure, scope: Scope) -> String {
        let request = RestrictRequest {
            measure: measure.into(),
            scope: Some(scope),
            reason: "a drill".into(),
        };
        self.operator().restrict(request).await.unwrap().into_inner().id
    }

    pub async fn lift(&self, restriction: String) {
        self.operator().resume(ResumeRequest { restriction, ..Default::default() }).await.unwrap();
    }

    /// Once there are `count` of them, ordered by run.
    pub async fn acknowledgements(&self, id: &str, count: usize) -> Vec<Acknowledged> {
        let mut operator = self.operator();
        eventually(async || {
            let request = GetRestrictionRequest { id: id.into() };
            let mut all =
                operator.get_restriction(request).await.unwrap().into_inner().acknowledged;
            all.sort_by(|a, b| a.run.cmp(&b.run));
            (all.len() >= count).then_some(all)
        })
        .await
    }

    /// A run's stored events, once its end is among them.
    pub async fn record_of(&self, run: &str) -> Vec<Event> {
        let mut operator = self.operator();
        eventually(async || {
            let request = TimelineRequest { run: run.into(), limit: 10_000, ..Default::default() };
            let entries = operator.timeline(request).await.ok()?.into_inner().entries;
            let events: Vec<_> = entries.into_iter().filter_map(|entry| entry.event).collect();
            events.iter().any(|event| event.kind() == EventKind::RunEnded).then_some(events)
        })
        .await
    }
}

async fn serve(folder: &Path) -> Server {
    let options = Options {
        location: Location::Embedded(folder.into()),
        listen: ([127, 0, 0, 1], 0).into(),
        roles: Role::ALL.to_vec(),
        config: Some(folder.join("fleetward.yaml")),
        token_folder: Some(folder.into()),
        admin_token: Some(ADMIN_TOKEN.into()),
        ledger_key: KeySource::Folder(folder.into()),
        security: Default::default(),
        remediators: Default::default(),
    };
    Server::start(options).await.unwrap()
}

pub fn kinds(events: &[Event]) -> String {
    events.iter().map(|event| event.kind().name()).collect::<Vec<_>>().join(" ")
}

/// The content of the messages, which the tests number.
pub fn numbers(events: &[Event]) -> Vec<u32> {
    let messages = events.iter().filter(|event| event.kind() == EventKind::Message);
    messages.map(|event| event.result.as_ref().unwrap().text.parse().unwrap()).collect()
}
