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
use crate::backend::Backend;
use crate::plane::{Plane, Setup};
use crate::samples::{Latencies, Rate};
use crate::usage;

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
    let mut figures =
        vec![take("the provider alone", &Target::new(&provider.url, "")?, None).await?];
    if backend == Backend::Embedded {
        let (nginx, target) = others::nginx(&provider, folder.path()).await.context("nginx")?;
        figures.push(take("nginx", &target, nginx.id()).await?);
        drop(nginx);
        let (litellm, target) =
            others::litellm(&provider, folder.path()).await.context("LiteLLM")?;
        figures.push(take("LiteLLM", &target, litellm.id()).await?);
    }
    let config = folder.path().join("fleetward.yaml");
    std::fs::write(&config, BUDGET)?;
    for (names_runs, way) in [(false, "no run header"), (true, "runs named")] {
        let upstream = Some(format!("--upstream=mock={}", provider.url));
        let setup = Setup { config: Some(config.clone()), upstream, ..Setup::default() };
        let plane = Plane::start_with(backend, setup).await?;
        let url = format!("{}/upstreams/mock/v1", plane.url);
        let target = Target { names_runs, ..Target::new(&url, &plane.token)? };
        figures.push(
            take(&format!("Fleetward, {backend}, {way}"), &target, plane.process_id()).await?,
        );
        plane.expect_restrictions(0).await?;
        plane.stop().await?;
    }
    Ok(figures)
}

async fn take(name: &str, target: &Target, process: Option<u32>) -> Result<Figures> {
    eprintln!("LLM proxy: {name}");
    ask(target, CONNECTIONS, WARM_UP).await?;
    // First, while the process holds little else.
    let open = futures::stream::iter(0..if target.holds_streams { STREAMS } else { 0 })
        .map(|_| target.open_stream());
    let streams: Vec<_> = open.buffer_unordered(CONNECTIONS).try_collect().await?;
    let kilobytes = process
        .filter(|_| target.holds_streams)
        .and_then(|process| usage::kilobytes(process, "VmRSS"));
    drop(streams);
    ask(target, CONNECTIONS, ASK_FOR).await?;

    let small = ask(target, 1, ASK_FOR).await?.into();
    let work = async { Ok(ask(target, CONNECTIONS, ASK_FOR).await?.len()) };
    let peak = usage::time(process.as_slice(), work).await?;
    Ok(Figures {
        name: name.into(),
        small,
        peak: Rate { cpu: process.and(peak.cpu), ..peak },
        large: converse(target, false).await?,
        large_with_call: converse(target, true).await?,
        kilobytes,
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
