//! The LLM proxy, with a budget and the record on, beside the bare provider, nginx and LiteLLM.

mod others;
mod provider;
mod talk;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};

use self::provider::Provider;
use self::talk::{Conversation, Target};
use crate::plane::{Plane, Setup};
use crate::samples::{Latencies, Rate};
use crate::usage;
use fleetward_testkit::Backend;

const BUDGET: &str = "budgets: { fleet: { dollars: 1000000, per: month } }";
const WARM_UP: Duration = Duration::from_secs(1);
const ASK_FOR: Duration = Duration::from_secs(3);
const CONNECTIONS: usize = 16;
/// They take turns, as no real run asks again within a millisecond.
const CONVERSATIONS: usize = 32;
const STREAMS: usize = 2000;

pub struct Figures {
    pub name: String,
    /// Of a 1 KB request, on one connection.
    pub small: Latencies,
    pub peak: Rate,
    /// Of a 400 KB conversation that brings a tool's result, and is answered in words.
    pub large: Latencies,
    /// The same, answered with a tool call.
    pub large_with_call: Latencies,
    /// The whole process, with the streams open.
    pub kilobytes: Option<usize>,
}

/// The bare provider comes first.
pub async fn measure(backend: Backend) -> Result<Vec<Figures>> {
    let (provider, folder) = (Provider::start().await?, tempfile::tempdir()?);
    let bare = Target::new(&provider.url, "")?;
    let mut figures = vec![take("the provider alone", &bare, None).await?];
    if backend == Backend::Embedded {
        let (nginx, target) = others::nginx(&provider, folder.path()).await.context("nginx")?;
        let timed = take("nginx", &target, nginx.id()).await?;
        figures.push(Figures { kilobytes: hold_streams(&target, nginx.id()).await?, ..timed });
        drop(nginx);
        // Set up like this, it stalls at about a hundred streams.
        let (litellm, target) =
            others::litellm(&provider, folder.path()).await.context("LiteLLM")?;
        figures.push(take("LiteLLM", &target, litellm.id()).await?);
    }
    let config = folder.path().join("fleetward.yaml");
    std::fs::write(&config, BUDGET)?;
    for (names_runs, way) in [(false, "no run header"), (true, "runs named")] {
        let start = async || {
            let upstream = Some(format!("--upstream=mock={}", provider.url));
            let setup = Setup { config: Some(config.clone()), upstream, ..Setup::default() };
            let plane = Plane::start_with(backend, setup).await?;
            let target = Target::new(&format!("{}/upstreams/mock/v1", plane.url), &plane.token)?;
            anyhow::Ok((plane, Target { names_runs, ..target }))
        };
        let (plane, target) = start().await?;
        let timed =
            take(&format!("Fleetward, {backend}, {way}"), &target, plane.process_id()).await?;
        plane.expect_restrictions(0).await?;
        plane.stop().await?;

        let (plane, target) = start().await?;
        figures
            .push(Figures { kilobytes: hold_streams(&target, plane.process_id()).await?, ..timed });
        plane.stop().await?;
    }
    Ok(figures)
}

/// Returns the process's size with them all open.
async fn hold_streams(target: &Target, process: Option<u32>) -> Result<Option<usize>> {
    let open = futures::stream::iter(0..STREAMS).map(|_| target.open_stream());
    let _streams: Vec<_> = open.buffer_unordered(CONNECTIONS).try_collect().await?;
    Ok(process.and_then(|process| fleetward_testkit::kilobytes(process, "VmRSS")))
}

async fn take(name: &str, target: &Target, process: Option<u32>) -> Result<Figures> {
    eprintln!("LLM proxy: {name}");
    ask(target, CONNECTIONS, WARM_UP).await?;
    let small = ask(target, 1, ASK_FOR).await?.into();
    let work = async { Ok(ask(target, CONNECTIONS, ASK_FOR).await?.len()) };
    let peak = usage::time(process.as_slice(), work).await?;
    Ok(Figures {
        name: name.into(),
        small,
        peak: Rate { cpu: process.and(peak.cpu), ..peak },
        large: converse(target, false).await?,
        large_with_call: converse(target, true).await?,
        kilobytes: None,
    })
}

async fn ask(target: &Target, connections: usize, time: Duration) -> Result<Vec<Duration>> {
    let keep_asking = async |_| {
        let (mut waits, began) = (Vec::new(), Instant::now());
        while began.elapsed() < time {
            waits.push(target.ask_anew().await?);
        }
        anyhow::Ok(waits)
    };
    Ok(try_join_all((0..connections).map(keep_asking)).await?.concat())
}

async fn converse(target: &Target, wants_calls: bool) -> Result<Latencies> {
    const ROUNDS: usize = 8;
    /// In these, a proxy takes up a history that it has not seen.
    const FIRST_ROUNDS: usize = 3;
    let mut conversations =
        Vec::from_iter((0..CONVERSATIONS).map(|_| Conversation::new(wants_calls)));
    let mut waits = Vec::new();
    for _ in 0..ROUNDS {
        for conversation in &mut conversations {
            waits.push(conversation.go_on(target).await?);
        }
    }
    Ok(waits.split_off(FIRST_ROUNDS * CONVERSATIONS).into())
}
