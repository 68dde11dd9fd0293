//! How soon agents hear of a pause or a kill.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fleetward::Gateway;
use fleetward::proto::{
    AcknowledgeRequest, Acknowledgement, Event, EventKind, Identity, Lineage, Measure,
    RestrictRequest, ResumeRequest, Scope, Standing, WatchRequest, WatchResponse, Watched,
};
use futures::future::try_join_all;
use futures::stream;
use tonic::Streaming;

use crate::events::{self, emit};
use crate::plane::Plane;
use crate::samples::Latencies;
use crate::workload::{self, Size};

const RUNAWAY: &str = "runaway";
/// As many as the gate may pause by default.
const PAUSES: usize = 200;
const KILLS: usize = 50;
const MOST_ACKNOWLEDGEMENTS: usize = 100_000;
/// Twice what a run may spend in a minute by default.
const RUNAWAY_COST_MICROS: u64 = 100_000_000;
const LOAD_BATCHES_PER_SECOND: usize = 100;
/// Not in step with the load's batches, so that the pauses fall all over their period.
const BETWEEN_PAUSES: Duration = Duration::from_millis(7);

/// From sending the event that raises a pause until its run hears of it, while healthy runs send
/// `load` events a second.
pub async fn pauses(plane: &Plane, load: usize) -> Result<Latencies> {
    let (gateway, done) = (plane.agent().gateway()?, Cell::new(false));
    let pause_all = async {
        let mut waits = Vec::new();
        for number in 0..PAUSES {
            waits.push(pause(gateway.clone(), &format!("run-{number}")).await?);
            tokio::time::sleep(BETWEEN_PAUSES).await;
        }
        done.set(true);
        Ok(waits)
    };
    let (waits, sent) = tokio::try_join!(pause_all, send_steadily(plane, load, &done))?;
    plane.caught_up().await?;
    plane.expect_rows(events::RECORDED, sent).await?;
    plane.expect_restrictions(PAUSES).await?;
    Ok(waits.into())
}

async fn pause(gateway: Gateway, run: &str) -> Result<Duration> {
    let mut watcher = Watcher::start(gateway.clone(), run).await?;
    let spending = Event {
        kind: EventKind::ModelResponse.into(),
        agent: RUNAWAY.into(),
        model: "large".into(),
        cost_micros: Some(RUNAWAY_COST_MICROS),
        ..workload::message(run)
    };
    let started = Instant::now();
    let heard = watcher.hear(Some(Measure::Pause));
    let ((), heard_at) = tokio::try_join!(emit(gateway, vec![spending]), heard)?;
    Ok(heard_at - started)
}

/// Sends on schedule, answered or not, so that a slow plane does not lighten its own load.
async fn send_steadily(plane: &Plane, per_second: usize, done: &Cell<bool>) -> Result<usize> {
    let (gateway, batch) = (plane.agent().gateway()?, per_second / LOAD_BATCHES_PER_SECOND);
    let (mut events, mut sends) = (workload::results(Size::Small, 1000), Vec::new());
    let mut ticks = tokio::time::interval(Duration::from_secs(1) / LOAD_BATCHES_PER_SECOND as u32);
    while batch > 0 && !done.get() {
        ticks.tick().await;
        sends.push(tokio::spawn(emit(gateway.clone(), events.by_ref().take(batch).collect())));
    }
    let sent = sends.len() * batch;
    try_join_all(sends).await?.into_iter().collect::<Result<()>>().map(|()| sent)
}

/// From calling for an agent's kill until the plane has stored the acknowledgement of the last of
/// its runs, each on a connection of its own.
pub async fn kills(plane: &Plane, count: usize) -> Result<Latencies> {
    let mut watchers = Vec::new();
    for number in 0..count {
        watchers.push(Watcher::start(plane.agent().gateway()?, &format!("run-{number}")).await?);
    }
    let mut all_hear = async |measure| {
        let times = try_join_all(watchers.iter_mut().map(|watcher| watcher.hear(measure))).await?;
        times.into_iter().max().context("nobody is watching")
    };

    let (mut operator, mut waits) = (plane.operator(), Vec::new());
    for _ in 0..KILLS.min(MOST_ACKNOWLEDGEMENTS / count) {
        let kill = RestrictRequest {
            measure: Measure::Kill.into(),
            scope: Some(Scope::agent(RUNAWAY)),
            reason: "benchmark".into(),
        };
        let started = Instant::now();
        let (kill, heard_at) = tokio::try_join!(
            async { Ok(operator.restrict(kill).await?) },
            all_hear(Some(Measure::Kill))
        )?;
        waits.push(heard_at - started);

        let lift = ResumeRequest { restriction: kill.into_inner().id, ..ResumeRequest::default() };
        operator.resume(lift).await?;
        all_hear(None).await?;
    }
    Ok(waits.into())
}

/// Follows one run, as an SDK does.
struct Watcher {
    news: Streaming<WatchResponse>,
    gateway: Gateway,
    run: String,
}

impl Watcher {
    async fn start(mut gateway: Gateway, run: &str) -> Result<Self> {
        let identity = Identity { agent: RUNAWAY.into(), run: run.into(), ..Identity::default() };
        let watched =
            Watched { handle: 1, identity: Some(identity), lineage: Some(Lineage::default()) };
        let request = WatchRequest { add: vec![watched], remove: Vec::new() };
        let news = gateway.watch(stream::iter([request])).await?.into_inner();
        let mut watcher = Self { news, gateway, run: run.into() };
        watcher.hear(None).await?;
        Ok(watcher)
    }

    /// Waits until this is the strictest measure on the run, and says when that was. A kill is
    /// acknowledged first.
    async fn hear(&mut self, measure: Option<Measure>) -> Result<Instant> {
        while let Some(news) = self.news.message().await? {
            for Standing { restrictions, rejected, .. } in news.standings {
                if let Some(rejection) = rejected {
                    bail!("the run cannot be watched: {}", rejection.reason);
                }
                if restrictions.first().map(|strictest| strictest.measure()) == measure {
                    if let Some(kill) =
                        restrictions.first().filter(|_| measure == Some(Measure::Kill))
                    {
                        let (restriction, run) = (kill.id.clone(), self.run.clone());
                        let stopped = Acknowledgement {
                            restriction,
                            agent: RUNAWAY.into(),
                            run,
                            instance: "bench".into(),
                        };
                        self.gateway
                            .acknowledge(AcknowledgeRequest { acknowledgements: vec![stopped] })
                            .await?;
                    }
                    return Ok(Instant::now());
                }
            }
        }
        bail!("the plane ended a watch")
    }
}
