//! Asking for verdicts: each run in its turn, or all on a schedule.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use fleetward::{Call, Run};
use futures::future::try_join_all;
use reqwest::Url;
use serde_json::Value;

use crate::plane::http_client;
use crate::workload::{self, TOOL};

/// Makes the arguments of a call.
pub type Args = fn(&mut Rng) -> Value;

/// Anything that gives verdicts over HTTP.
#[derive(Clone)]
pub struct Endpoint {
    client: reqwest::Client,
    url: Url,
    token: String,
    /// From a run, a tool and its arguments.
    request: fn(&str, &str, Value) -> Value,
    is_allow: fn(&Value) -> Option<bool>,
}

impl Endpoint {
    pub fn new(
        url: &str,
        token: &str,
        request: fn(&str, &str, Value) -> Value,
        is_allow: fn(&Value) -> Option<bool>,
    ) -> Result<Self> {
        Ok(Self {
            client: http_client()?,
            url: url.parse()?,
            token: token.into(),
            request,
            is_allow,
        })
    }

    pub async fn allows(&self, run: &str, tool: &str, args: Value) -> Result<bool> {
        let request = self.client.post(self.url.clone()).bearer_auth(&self.token);
        let answer: Value =
            request.json(&(self.request)(run, tool, args)).send().await?.json().await?;
        (self.is_allow)(&answer).with_context(|| format!("this is no verdict: {answer}"))
    }
}

/// One healthy run.
#[derive(Clone)]
pub enum Asker {
    Http(Endpoint, String),
    Sdk { run: Run, reports: bool },
}

impl Asker {
    async fn ask(&self, args: Value, random: &mut Rng) -> Result<Duration> {
        let started = Instant::now();
        match self {
            Self::Http(endpoint, run) => {
                ensure!(endpoint.allows(run, TOOL, args).await?, "a healthy run was refused")
            }
            Self::Sdk { run, reports } => {
                let permit = run.check(Call::tool(TOOL, args)).await?;
                if *reports {
                    run.emit(permit.succeeded(workload::small_result(random)));
                }
            }
        }
        Ok(started.elapsed())
    }
}

/// Each run asks again as soon as it is answered, up to `each` times and for at most `time`.
pub async fn in_turn(
    askers: impl Iterator<Item = Asker>,
    each: usize,
    time: Duration,
    args: Args,
) -> Result<Vec<Duration>> {
    let keep_asking = async move |asker: Asker, seed| {
        let (mut random, mut waits, began) = (Rng::with_seed(seed), Vec::new(), Instant::now());
        while began.elapsed() < time && waits.len() < each {
            waits.push(asker.ask(args(&mut random), &mut random).await?);
        }
        anyhow::Ok(waits)
    };
    let runs = askers
        .zip(0..)
        .map(|(asker, seed)| tokio::spawn(async move { keep_asking(asker, seed).await }));
    Ok(try_join_all(runs).await?.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// Asks on schedule, answered or not, so that a slow plane does not lighten its own load.
pub async fn on_schedule(
    askers: Vec<Asker>,
    per_second: u32,
    time: Duration,
    args: Args,
) -> Result<Vec<Duration>> {
    let mut ticks = tokio::time::interval(Duration::from_secs(1) / per_second);
    let mut asked = Vec::new();
    for (asker, seed) in
        askers.iter().cycle().cloned().zip(0..u64::from(per_second) * time.as_secs())
    {
        ticks.tick().await;
        let mut random = Rng::with_seed(seed);
        asked.push(tokio::spawn(async move { asker.ask(args(&mut random), &mut random).await }));
    }
    try_join_all(asked).await?.into_iter().collect()
}
