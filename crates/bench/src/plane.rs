//! A `fleetward serve` process with default settings.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use fleetward::proto::{
    CreateTokenRequest, EmitRequest, Event, ListRestrictionsRequest, Role, StatusRequest,
};
use fleetward::{Connection, Operator};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::backend::{Backend, Store};
use crate::samples::Rate;
use crate::workload;

/// Asking for the status costs the plane something too.
const POLL_EVERY: Duration = Duration::from_millis(25);

pub struct Plane {
    process: Child,
    store: Store,
    operator: Operator,
    admin_token: String,
    pub url: String,
    /// An agent's, as in production, and not an admin's.
    pub token: String,
}

impl Plane {
    /// Returns once an event has been through every role.
    pub async fn start(backend: Backend) -> Result<Self> {
        let store = Store::create(backend).await?;
        let admin_token = uuid::Uuid::new_v4().simple().to_string();
        let program = program()?;
        let mut serve = Command::new(&program);
        serve
            .args(["serve", "--json", "--listen", "127.0.0.1:0"])
            .env_clear()
            .env("FLEETWARD_ADMIN_TOKEN", &admin_token)
            // Each kill is a warning there, and so is a cluster with no ledger key.
            .env(
                "FLEETWARD_LOG",
                "warn,fleetward_server::operator=error,fleetward_backends::keys=error",
            )
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        store.configure(&mut serve)?;
        let mut process =
            serve.spawn().with_context(|| format!("cannot run {}", program.display()))?;

        let url = announced_url(&mut process).await?;
        let http = http_client()?;
        while !http.get(format!("{url}/readyz")).send().await?.status().is_success() {
            tokio::time::sleep(POLL_EVERY).await;
        }
        let mut operator = Connection::new(&url).with_token(&admin_token).operator()?;
        let wanted = CreateTokenRequest {
            name: "bench".into(),
            role: Role::Agent.into(),
            agents: vec!["*".into()],
            ..CreateTokenRequest::default()
        };
        let token = operator.create_token(wanted).await?.into_inner().secret;

        let plane = Self { process, store, operator, admin_token, url, token };
        let probe = Event { agent: "probe".into(), ..workload::message("probe") };
        plane.agent().gateway()?.emit(EmitRequest { events: vec![probe] }).await?;
        plane.caught_up().await?;
        Ok(plane)
    }

    pub async fn stop(mut self) -> Result<()> {
        self.process.kill().await?;
        self.store.remove().await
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
        let (started, cpu_before) = (Instant::now(), self.cpu_time());
        let count = work.await?;
        self.caught_up().await?;
        let elapsed = started.elapsed();
        let cpu = self.cpu_time().zip(cpu_before).map(|(after, before)| after - before);
        Ok(Rate { count, elapsed, cpu })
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

    /// User and system time. `None` where there is no `/proc`.
    fn cpu_time(&self) -> Option<Duration> {
        const TICK: Duration = Duration::from_millis(10);
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id()?)).ok()?;
        let (_, after_name) = stat.rsplit_once(')')?;
        let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u32>);
        Some(TICK * ticks.sum::<Result<u32, _>>().ok()?)
    }
}

fn program() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("fleetward"))
}

pub fn http_client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().build()?)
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
