//! One allowed tool call against five rules: Fleetward and its peers, under the same load.

mod agent_control;
mod opa;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Child;

use crate::checks::{self, Way};
use crate::load::{self, Asker, Endpoint};
use crate::plane::{Plane, Setup, http_client};
use crate::samples::{Latencies, Rate};
use crate::usage;
use crate::workload::{self, TOOL};
use fleetward_testkit::Backend;

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/five-rules");
const WARM_UP: Duration = Duration::from_secs(1);
const ASK_FOR: Duration = Duration::from_secs(4);
/// Past this, no peer answers more in a second.
const CONNECTIONS: u64 = 16;

pub struct Figures {
    pub name: String,
    /// On one connection.
    pub latency: Latencies,
    pub peak: Rate,
}

/// A server that decides on calls, and is ended when this is dropped.
struct Peer {
    name: &'static str,
    process: Child,
    endpoint: Endpoint,
}

/// The peer that a back end is set against comes first.
pub async fn measure(backend: Backend) -> Result<Vec<Figures>> {
    let peer = match backend {
        Backend::Embedded => opa::measure().await,
        Backend::Cluster => agent_control::measure().await,
    };
    let mut figures = vec![peer.context("cannot measure the peer")?];
    for way in [Way::Http, Way::Sdk] {
        let setup = Setup { config: Some(rules("yaml")), ..Setup::default() };
        let plane = Plane::start_with(backend, setup).await?;
        denies_what_it_should(&checks::endpoint(&plane)?).await?;
        let ask = async |runs| checks::ask(&plane, way, runs, ASK_FOR, workload::long_args).await;
        let (latency, peak) = (ask(1).await?.0, ask(way.most_in_flight()).await?.1);
        figures.push(Figures { name: format!("Fleetward, {backend}, {way}"), latency, peak });
        plane.stop().await?;
    }
    Ok(figures)
}

impl Peer {
    async fn measure(self) -> Result<Figures> {
        denies_what_it_should(&self.endpoint).await?;
        let ask = async |connections, time| {
            let askers =
                (0..connections).map(|run| Asker::Http(self.endpoint.clone(), run.to_string()));
            load::in_turn(askers, usize::MAX, time, workload::long_args).await
        };
        ask(CONNECTIONS, WARM_UP).await?;
        let latency = ask(1, ASK_FOR).await?.into();
        let work = async { Ok(ask(CONNECTIONS, ASK_FOR).await?.len()) };
        let peak = usage::time(self.process.id().as_slice(), work).await?;
        Ok(Figures { name: self.name.into(), latency, peak })
    }
}

/// Shows that each of the five rules is really in force.
async fn denies_what_it_should(endpoint: &Endpoint) -> Result<()> {
    let fine = json!({ "query": "weather", "region": "east", "limit": 10 });
    let flaws = [
        ("unknown", "limit", json!(10)),
        (TOOL, "region", json!("north")),
        (TOOL, "limit", json!(1001)),
        (TOOL, "query", json!("what does DROP  TABLE do")),
        (TOOL, "query", json!("who has 000-12-3456")),
    ];
    for (number, (tool, key, value)) in flaws.into_iter().enumerate() {
        let mut args: Value = fine.clone();
        args[key] = value;
        ensure!(
            !endpoint.allows(&format!("flawed-{number}"), tool, args).await?,
            "rule {number} is not in force"
        );
    }
    Ok(())
}

fn rules(format: &str) -> PathBuf {
    Path::new(RULES).with_extension(format)
}

pub fn program(variable: &str) -> Result<PathBuf> {
    let path = std::env::var_os(variable).map(PathBuf::from);
    path.with_context(|| format!("{variable} is not set; use `cargo xtask bench`"))
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

pub async fn until_healthy(process: &mut Child, url: &str) -> Result<()> {
    let http = http_client()?;
    while !http.get(url).send().await.is_ok_and(|answer| answer.status().is_success()) {
        ensure!(process.try_wait()?.is_none(), "it ended before it listened");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
