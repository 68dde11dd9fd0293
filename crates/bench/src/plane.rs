//! A `fleetward serve` process with default settings.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fleetward::proto::{
    CreateTokenRequest, EmitRequest, Event, ListRestrictionsRequest, Role, StatusRequest,
};
use fleetward::{Connection, Operator};
use fleetward_testkit::{Backend, program};
use futures::future::try_join_all;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::backend::Store;
use crate::samples::Rate;
use crate::{usage, workload};

/// Asking for the status costs the plane something too.
const POLL_EVERY: Duration = Duration::from_millis(25);
const IDLE: Duration = Duration::from_secs(2);

/// How a plane differs from one with default settings.
#[derive(Default)]
pub struct Setup {
    pub config: Option<PathBuf>,
    /// Detector workers in processes of their own. With none, the one process has every role.
    pub workers: usize,
    /// An `--upstream` flag.
    pub upstream: Option<String>,
}

pub struct Plane {
    process: Child,
    workers: Vec<(Child, String)>,
    store: Store,
    operator: Operator,
    admin_token: String,
    pub url: String,
    /// An agent's, as in production, and not an admin's.
    pub token: String,
}

impl Plane {
    pub async fn start(backend: Backend) -> Result<Self> {
        Self::start_with(backend, Setup::default()).await
    }

    /// Returns once an event has been through every role.
    pub async fn start_with(backend: Backend, setup: Setup) -> Result<Self> {
        let store = Store::create(backend).await?;
        let admin_token = uuid::Uuid::new_v4().simple().to_string();
        let config = setup.config.iter().flat_map(|file| ["--config".as_ref(), file.as_os_str()]);
        let config = config.chain(setup.upstream.iter().map(OsStr::new));
        let args = |roles: &'static str| {
            config.clone().chain([roles.as_ref()]).filter(|it| !it.is_empty())
        };
        let roles = if setup.workers == 0 { "" } else { "--role=gateway,gate,recorder" };
        let (process, url) = serve(&store, &admin_token, args(roles)).await?;
        let workers =
            (0..setup.workers).map(|_| serve(&store, &admin_token, args("--role=detector")));
        let workers = try_join_all(workers).await?;

        let mut operator = Connection::new(&url).with_token(&admin_token).operator()?;
        let wanted = CreateTokenRequest {
            name: "bench".into(),
            role: Role::Agent.into(),
            agents: vec!["*".into()],
            ..CreateTokenRequest::default()
        };
        let token = operator.create_token(wanted).await?.into_inner().secret;

        let plane = Self { process, workers, store, operator, admin_token, url, token };
        loop {
            let probe = |run: usize| Event {
                agent: "probe".into(),
                ..workload::message(&format!("probe-{run}"))
            };
            let events = (0..1 + 16 * setup.workers).map(probe).collect();
            plane.agent().gateway()?.emit(EmitRequest { events }).await?;
            plane.caught_up().await?;
            if plane.workers_have_shares().await? {
                return Ok(plane);
            }
        }
    }

    async fn workers_have_shares(&self) -> Result<bool> {
        for (_, url) in &self.workers {
            let metrics = http_client()?.get(format!("{url}/metrics")).send().await?.text().await?;
            let read = |line: &str| {
                line.starts_with(r#"fleetward_records_processed_total{stage="detector"}"#)
                    && !line.ends_with(" 0")
            };
            if !metrics.lines().any(read) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub async fn stop(mut self) -> Result<()> {
        self.workers.clear();
        self.process.kill().await?;
        self.store.remove().await
    }

    /// Kills the plane, and starts another on its store. Returns how long that took to be ready, and
    /// the kilobytes that it holds once it has nothing left to do.
    pub async fn restart(mut self) -> Result<(Duration, Option<usize>)> {
        self.process.kill().await?;
        let started = Instant::now();
        (self.process, self.url) = serve(&self.store, &self.admin_token, []).await?;
        let ready = started.elapsed();
        self.operator = Connection::new(&self.url).with_token(&self.admin_token).operator()?;
        self.caught_up().await?;
        tokio::time::sleep(IDLE).await;
        let memory =
            self.process.id().and_then(|process| fleetward_testkit::kilobytes(process, "VmRSS"));
        self.stop().await.map(|()| (ready, memory))
    }

    pub fn process_id(&self) -> Option<u32> {
        self.process.id()
    }

    pub fn agent(&self) -> Connection {
        Connection::new(&self.url).with_token(&self.token)
    }

    pub fn operator(&self) -> Operator {
        self.operator.clone()
    }

    /// The command line, as an admin of this plane.
    pub fn command(&self) -> Result<Command> {
        let mut command = Command::new(program()?);
        command
            .env_clear()
            .env("FLEETWARD_URL", &self.url)
            .env("FLEETWARD_TOKEN", &self.admin_token);
        command.kill_on_drop(true);
        Ok(command)
    }

    /// Times `work`, which says how much it did, until the gate and the recorder are done with it.
    pub async fn time(&self, work: impl Future<Output = Result<usize>>) -> Result<Rate> {
        let processes = self.workers.iter().map(|(worker, _)| worker).chain([&self.process]);
        let processes: Vec<_> = processes.filter_map(Child::id).collect();
        usage::time(&processes, async {
            let count = work.await?;
            self.caught_up().await.map(|()| count)
        })
        .await
    }

    pub async fn caught_up(&self) -> Result<()> {
        loop {
            let status = self.operator().status(StatusRequest {}).await?.into_inner();
            // A lag that could not be read is given as 0.
            if status.problems.is_empty() && status.detection_lag + status.recording_lag == 0 {
                return Ok(());
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
    }

    pub async fn count(&self, query: &'static str) -> Result<usize> {
        self.store.connect().await?.count(query).await
    }

    /// Fails unless a `SELECT count(*)` finds exactly this many.
    pub async fn expect_rows(&self, query: &'static str, expected: usize) -> Result<()> {
        let found = self.count(query).await?;
        ensure!(found == expected, "`{query}` finds {found}, and should find {expected}");
        Ok(())
    }

    /// Any more would be on healthy runs.
    pub async fn expect_restrictions(&self, expected: usize) -> Result<()> {
        let all = ListRestrictionsRequest { limit: 10_000 };
        let found = self.operator().list_restrictions(all).await?.into_inner().restrictions;
        let reasons: BTreeSet<_> = found.iter().map(|restriction| &restriction.reason).collect();
        let found = found.len();
        ensure!(found == expected, "{found} runs are restricted, not {expected}: {reasons:?}");
        Ok(())
    }
}

/// Returns the process and its URL, once it is ready.
async fn serve(
    store: &Store,
    admin_token: &str,
    args: impl IntoIterator<Item = &OsStr>,
) -> Result<(Child, String)> {
    let program = program()?;
    let mut serve = Command::new(&program);
    serve
        .args(["serve", "--json", "--listen", "127.0.0.1:0"])
        .args(args)
        .env_clear()
        .env("FLEETWARD_ADMIN_TOKEN", admin_token)
        // Each kill is a warning there, and so is a cluster with no ledger key.
        .env(
            "FLEETWARD_LOG",
            "warn,fleetward_server::operator=error,fleetward_backends::keys=error",
        )
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    store.configure(&mut serve)?;
    let mut process = serve.spawn().with_context(|| format!("cannot run {}", program.display()))?;

    let url = announced_url(&mut process).await?;
    let http = http_client()?;
    while !http.get(format!("{url}/readyz")).send().await?.status().is_success() {
        tokio::time::sleep(POLL_EVERY).await;
    }
    Ok((process, url))
}

pub fn http_client() -> Result<reqwest::Client> {
    // With no roots to load it is made at once.
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?)
}

async fn announced_url(process: &mut Child) -> Result<String> {
    let mut output = BufReader::new(process.stdout.as_mut().context("no pipe from the plane")?);
    let mut text = String::new();
    while output.read_line(&mut text).await? > 0 {
        if let Ok(announcement) = serde_json::from_str::<Value>(&text) {
            return announcement["url"].as_str().map(Into::into).context(text);
        }
    }
    bail!("the plane ended before it listened")
}
