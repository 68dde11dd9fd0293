//! A plane made of real processes, and short ways to talk to it.

mod console;
mod events;
mod link;
mod process;
mod stores;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub use fleetward_testkit::Backend;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

pub use self::console::Console;
pub use self::events::*;
pub use self::link::Link;
pub use self::process::{ADMIN_TOKEN, Process, cap_memory};
pub use self::stores::{Stores, service};

/// Long enough for a loaded machine. Nothing waits this long unless it is broken.
pub const PATIENCE: Duration = Duration::from_secs(120);
/// More planes than this at once only slow each other down.
static PLANES: Semaphore = Semaphore::const_new(4);

pub struct Plane {
    pub processes: Vec<Process>,
    pub stores: Stores,
    pub folder: TempDir,
    /// For every process, beside what `stores` asks for.
    pub environment: Vec<(&'static str, String)>,
    http: reqwest::Client,
    turn: AtomicUsize,
    _slot: SemaphorePermit<'static>,
}

impl Plane {
    /// On the cluster there are two gateways, which take calls in turn.
    pub async fn start(backend: Backend, config: &str) -> Self {
        Self::prepare(backend, config).await.with_usual_processes().await
    }

    /// With no processes yet.
    pub async fn prepare(backend: Backend, config: &str) -> Self {
        let slot = PLANES.acquire().await.unwrap();
        let folder = TempDir::new().unwrap();
        let plane = Self {
            processes: Vec::new(),
            stores: Stores::create(backend, folder.path()).await,
            folder,
            environment: Vec::new(),
            http: reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap(),
            turn: AtomicUsize::new(0),
            _slot: slot,
        };
        plane.configure(config);
        plane
    }

    pub async fn with_usual_processes(mut self) -> Self {
        self.spawn("").await;
        if self.stores.backend() == Backend::Cluster {
            self.spawn("gateway").await;
        }
        self
    }

    /// Unless it sets limits of its own, checks wait for the detectors however busy the machine is.
    pub fn configure(&self, config: &str) {
        let limits =
            if config.contains("limits:") { "" } else { "limits: { detector_wait: 100s }" };
        std::fs::write(self.folder.path().join("fleetward.yaml"), format!("{config}\n{limits}\n"))
            .unwrap();
    }

    /// Empty `roles` means all.
    pub async fn spawn(&mut self, roles: &'static str) {
        let environment = [self.stores.environment(), self.environment.clone()].concat();
        self.processes.push(Process::start(self.folder.path(), roles, environment).await);
    }

    /// `kill -9` of every process, and a new start.
    pub async fn crash_and_restart(&mut self) {
        let roles: Vec<_> = self.processes.drain(..).map(|process| process.roles).collect();
        for roles in roles {
            self.spawn(roles).await;
        }
    }

    /// The next gateway's.
    pub fn url(&self) -> &str {
        let gateways: Vec<_> =
            self.processes.iter().filter(|process| process.is_gateway()).collect();
        &gateways[self.turn.fetch_add(1, Ordering::Relaxed) % gateways.len()].url
    }

    pub fn request(&self, token: &str, call: &str) -> reqwest::RequestBuilder {
        self.http.post(format!("{}/v1/{call}", self.url())).bearer_auth(token)
    }

    pub async fn call_as(&self, token: &str, call: &str, body: Value) -> (u16, Value) {
        let response = self.request(token, call).json(&body).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// As an admin. It must succeed.
    pub async fn call(&self, call: &str, body: Value) -> Value {
        let (status, answer) = self.call_as(ADMIN_TOKEN, call, body).await;
        assert_eq!(status, 200, "{call}: {answer}");
        answer
    }

    pub async fn emit(&self, events: &[Value]) {
        for batch in events.chunks(1000) {
            self.call("emit", json!({ "events": batch })).await;
        }
    }

    /// Emits, waits for the gate, and returns the measures in force on the last event's run.
    pub async fn observe(&self, events: &[Value]) -> Vec<String> {
        let mut answer = Value::Null;
        for batch in events.chunks(1000) {
            answer = self.call("observe", json!({ "events": batch })).await;
            assert_eq!(answer["detectors_behind"], false);
        }
        column(&answer["restrictions"], "measure")
    }

    /// `allow`, or the code of the denial, for a harmless call by the run that `who` describes.
    pub async fn may_act(&self, who: &Value) -> String {
        let answer = self
            .call("check", with(who, json!({ "tool": "note", "args": { "text": "hello" } })))
            .await;
        text(answer.get("code").unwrap_or(&answer["verdict"]))
    }

    pub async fn restrict(&self, measure: &str, scope: Value) -> Value {
        self.call("restrict", json!({ "measure": measure, "scope": scope, "reason": "a drill" }))
            .await
    }

    /// Waits until the gate and the recorder have read all of the log.
    pub async fn settle(&self) {
        eventually("the log is read", async || {
            let status = self.call("status", json!({})).await;
            let lags = [&status["detection_lag"], &status["recording_lag"]];
            (status["problems"] == json!([]) && lags == [0, 0]).then_some(())
        })
        .await;
    }

    /// The rows of a query, each as its columns joined by spaces.
    pub async fn sql(&self, query: &str) -> Vec<String> {
        self.stores.query(query).await
    }

    pub async fn sql_becomes(&self, query: &str, expected: &[&str]) {
        let _ = tokio::time::timeout(
            PATIENCE / 2,
            eventually(query, async || (self.sql(query).await == expected).then_some(())),
        )
        .await;
        assert_eq!(self.sql(query).await, expected, "{query}");
    }

    /// Runs the command line against this plane, and returns what it printed.
    pub async fn cli(&self, args: &[&str]) -> String {
        let mut command = tokio::process::Command::new(process::BINARY);
        command
            .args(args)
            .env_clear()
            .env("FLEETWARD_URL", self.url())
            .env("FLEETWARD_TOKEN", ADMIN_TOKEN);
        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Plane {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.processes
                .iter()
                .for_each(|process| eprintln!("--- log of `{}`\n{}", process.roles, process.log()));
        }
    }
}

pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, poll)
        .await
        .unwrap_or_else(|_| panic!("this never came true: {what}"))
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}")).to_owned()
}

/// One field of each object in a list.
pub fn column(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}
