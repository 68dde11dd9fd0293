//! How long a check takes, and how many the plane answers in a second.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use fleetward::{Client, Settings};
use serde_json::json;

use crate::load::{self, Args, Asker, Endpoint};
use crate::plane::Plane;
use crate::samples::{Latencies, Rate};
use crate::workload::{self, AGENT};

const ASK_FOR: Duration = Duration::from_secs(2);
const STEADY_FOR: Duration = Duration::from_secs(5);
/// Under the default limit on a run's tool calls in a minute.
const MOST_PER_RUN: usize = 4000;

const RECORDED: &str = "SELECT count(*) FROM decisions WHERE agent = 'bench' AND verdict = 'allow'";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Http,
    Sdk,
    /// With no model call in between, so each check waits for the detectors and the gate.
    SdkAfterResult,
}

impl Way {
    pub fn most_in_flight(self) -> u64 {
        if self == Self::Http { 64 } else { 512 }
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Http => "over HTTP",
            Self::Sdk => "through the SDK",
            Self::SdkAfterResult => "through the SDK, straight after a result",
        })
    }
}

pub async fn latency(plane: &Plane, way: Way) -> Result<Latencies> {
    Ok(ask(plane, way, 1, ASK_FOR, workload::args).await?.0)
}

pub async fn peak(plane: &Plane, way: Way) -> Result<Rate> {
    Ok(ask(plane, way, way.most_in_flight(), ASK_FOR, workload::args).await?.1)
}

/// At a fixed rate of arrivals, from a hundred runs.
pub async fn steady(plane: &Plane, way: Way, per_second: u32) -> Result<Latencies> {
    let asking =
        load::on_schedule(askers(plane, way, 100)?, per_second, STEADY_FOR, workload::args);
    Ok(recorded(plane, asking).await?.0)
}

/// Gives the plane a history of at least `count` more checks.
pub async fn fill(plane: &Plane, count: usize) -> Result<()> {
    let runs = count.div_ceil(MOST_PER_RUN).max(count.min(250));
    let askers = askers(plane, Way::Sdk, runs as u64)?.into_iter();
    recorded(plane, load::in_turn(askers, count.div_ceil(runs), Duration::MAX, workload::args))
        .await
        .map(drop)
}

pub async fn ask(
    plane: &Plane,
    way: Way,
    runs: u64,
    time: Duration,
    args: Args,
) -> Result<(Latencies, Rate)> {
    recorded(plane, load::in_turn(askers(plane, way, runs)?.into_iter(), MOST_PER_RUN, time, args))
        .await
}

pub fn endpoint(plane: &Plane) -> Result<Endpoint> {
    Endpoint::new(
        &format!("{}/v1/check", plane.url),
        &plane.token,
        |run, tool, args| json!({ "agent": AGENT, "run": run, "tool": tool, "args": args }),
        |answer| Some(answer["verdict"].as_str()? == "allow"),
    )
}

fn askers(plane: &Plane, way: Way, runs: u64) -> Result<Vec<Asker>> {
    let (agent, endpoint) =
        (Client::new(plane.agent(), Settings::default())?.agent(AGENT).build(), endpoint(plane)?);
    let asker = |_| match way {
        Way::Http => Asker::Http(endpoint.clone(), uuid::Uuid::now_v7().to_string()),
        Way::Sdk | Way::SdkAfterResult => {
            Asker::Sdk { run: agent.run().start(), reports: way == Way::SdkAfterResult }
        }
    };
    Ok((0..runs).map(asker).collect())
}

/// Times the checks until each is in SQL.
async fn recorded(
    plane: &Plane,
    asking: impl Future<Output = Result<Vec<Duration>>>,
) -> Result<(Latencies, Rate)> {
    let (earlier, mut waits) = (plane.count(RECORDED).await?, Vec::new());
    let rate = plane
        .time(async {
            waits = asking.await?;
            Ok(waits.len())
        })
        .await?;
    plane.expect_rows(RECORDED, earlier + rate.count).await?;
    plane.expect_restrictions(0).await?;
    Ok((waits.into(), rate))
}
