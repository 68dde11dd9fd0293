//! How long a check takes, and how many the plane answers in a second.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use fleetward::{Call, Client, Run, Settings};
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::plane::{Plane, http_client};
use crate::samples::{Latencies, Rate};
use crate::workload::{self, AGENT, TOOL};

const ASK_FOR: Duration = Duration::from_secs(2);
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
        if self == Self::Http { 64 } else { 256 }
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
    Ok(ask(plane, way, 1, MOST_PER_RUN, ASK_FOR).await?.0)
}

pub async fn peak(plane: &Plane, way: Way) -> Result<Rate> {
    Ok(ask(plane, way, way.most_in_flight(), MOST_PER_RUN, ASK_FOR).await?.1)
}

/// Gives the plane a history of at least `count` more checks.
pub async fn fill(plane: &Plane, count: usize) -> Result<()> {
    let runs = count.div_ceil(MOST_PER_RUN).max(count.min(250));
    ask(plane, Way::Sdk, runs as u64, count.div_ceil(runs), Duration::MAX).await.map(drop)
}

/// Each run asks again as soon as it is answered, up to `each` times and for at most `time`.
async fn ask(
    plane: &Plane,
    way: Way,
    runs: u64,
    each: usize,
    time: Duration,
) -> Result<(Latencies, Rate)> {
    let earlier = plane.count(RECORDED).await?;
    let agent = Client::new(plane.agent(), Settings::default())?.agent(AGENT).build();
    let http = http_client()?;
    let asker = |number| match way {
        Way::Http => Asker::Http {
            client: http.clone(),
            url: format!("{}/v1/check", plane.url),
            token: plane.token.clone(),
            run: format!("run-{number}"),
        },
        Way::Sdk | Way::SdkAfterResult => {
            Asker::Sdk { run: agent.run().start(), reports: way == Way::SdkAfterResult }
        }
    };

    let mut waits = Vec::new();
    let ask_all = async {
        let askers =
            (0..runs).map(|number| tokio::spawn(asker(number).keep_asking(each, time, number)));
        for of_one_run in try_join_all(askers).await? {
            waits.extend(of_one_run?);
        }
        Ok(waits.len())
    };
    let rate = plane.time(ask_all).await?;
    plane.expect_rows(RECORDED, earlier + rate.count).await?;
    plane.expect_restrictions(0).await?;
    Ok((waits.into(), rate))
}

enum Asker {
    Http { client: reqwest::Client, url: String, token: String, run: String },
    Sdk { run: Run, reports: bool },
}

impl Asker {
    async fn keep_asking(self, most: usize, time: Duration, seed: u64) -> Result<Vec<Duration>> {
        let (mut random, mut waits) = (Rng::with_seed(seed), Vec::new());
        let began = Instant::now();
        while began.elapsed() < time && waits.len() < most {
            let started = Instant::now();
            self.ask(&mut random).await?;
            waits.push(started.elapsed());
        }
        Ok(waits)
    }

    async fn ask(&self, random: &mut Rng) -> Result<()> {
        let args = workload::args(random);
        match self {
            Self::Http { client, url, token, run } => {
                let call = json!({ "agent": AGENT, "run": run, "tool": TOOL, "args": args });
                let request = client.post(url).bearer_auth(token).json(&call);
                let answer: Value = request.send().await?.json().await?;
                ensure!(answer["verdict"] == "allow", "a healthy run was refused: {answer}");
            }
            Self::Sdk { run, reports } => {
                let permit = run.check(Call::tool(TOOL, args)).await?;
                if *reports {
                    run.emit(permit.succeeded(workload::small_result(random)));
                }
            }
        }
        Ok(())
    }
}
