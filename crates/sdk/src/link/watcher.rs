//! Listens to the kill switch, and tells the operator who has stopped.

use std::convert::Infallible;
use std::sync::Arc;
use std::{env, fs, process};

use fleetward_proto::{AcknowledgeRequest, WatchRequest, WatchResponse};
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};

use super::Link;
use super::backoff::Backoff;
use super::standings::Standings;
use super::wire::{Answers, no_answer};
use crate::Refusal;

pub async fn run(link: Arc<Link>) {
    let heartbeat = Notify::new();
    tokio::join!(
        keep_watching(&link, &heartbeat),
        mind_silence(&link, &heartbeat),
        acknowledge(&link)
    );
}

async fn keep_watching(link: &Link, heartbeat: &Notify) {
    let mut backoff = Backoff::default();
    loop {
        let Err(reason) = watch(link, heartbeat, &mut backoff).await;
        link.with_standings(Standings::disconnect);
        if backoff.has_failed_once() {
            tracing::warn!(%reason, "cannot hear Fleetward's kill switch; trying again");
        }
        // A check that got through shows that the plane is back.
        let _ = timeout(backoff.next_wait(), link.reachable.notified()).await;
    }
}

async fn watch(
    link: &Link,
    heartbeat: &Notify,
    backoff: &mut Backoff,
) -> Result<Infallible, Refusal> {
    let opening = link.wire.open(1, async |mut gateway, out| gateway.watch(out).await);
    let (requests, mut answers) = in_time(link, opening).await?;
    tokio::select! {
        failure = listen(link, &mut answers, heartbeat, backoff) => failure,
        never = subscribe(link, &requests) => match never {},
    }
}

async fn listen(
    link: &Link,
    answers: &mut Answers<'_, WatchResponse>,
    heartbeat: &Notify,
    backoff: &mut Backoff,
) -> Result<Infallible, Refusal> {
    loop {
        let answer = in_time(link, answers.next()).await?;
        if answer.standings.is_empty() {
            link.with_standings(Standings::hear_heartbeat);
            heartbeat.notify_one();
            backoff.reset();
        } else {
            link.with_standings(|all| all.hear(answer.standings));
        }
    }
}

/// A live plane speaks every second, so a long silence means that the connection is dead.
async fn in_time<T>(
    link: &Link,
    step: impl Future<Output = Result<T, Refusal>>,
) -> Result<T, Refusal> {
    timeout(link.settings.heartbeat_timeout, step).await.unwrap_or_else(|_| {
        link.wire.reconnect();
        Err(no_answer())
    })
}

async fn subscribe(link: &Link, requests: &mpsc::Sender<WatchRequest>) -> Infallible {
    loop {
        link.standings_reach(Standings::has_request).await;
        match requests.reserve().await {
            Ok(slot) => slot.send(link.standings.lock().next_request()),
            // The stream has ended, and the other half says why.
            Err(_) => std::future::pending().await,
        }
    }
}

async fn mind_silence(link: &Link, heartbeat: &Notify) {
    loop {
        if timeout(link.settings.silence_limit, heartbeat.notified()).await.is_err() {
            tracing::error!("Fleetward's kill switch has been silent too long; stopping all runs");
            link.with_standings(Standings::fall_silent);
            heartbeat.notified().await;
        }
    }
}

async fn acknowledge(link: &Link) {
    let instance = format!("{}:{}", host_name(), process::id());
    let mut backoff = Backoff::default();
    loop {
        link.standings_reach(Standings::owes_acknowledgements).await;
        let mut acknowledgements = link.standings.lock().next_acknowledgements();
        acknowledgements.iter_mut().for_each(|it| it.instance.clone_from(&instance));
        let count = acknowledgements.len();
        let request = AcknowledgeRequest { acknowledgements };
        match link.wire.call(async |mut gateway| gateway.acknowledge(request).await).await {
            Err(failure) if failure.is_transient() => sleep(backoff.next_wait()).await,
            answer => {
                if let Err(reason) = answer {
                    tracing::warn!(%reason, "Fleetward refused to hear that runs have stopped");
                }
                link.with_standings(|all| all.acknowledged(count));
                backoff.reset();
            }
        }
    }
}

fn host_name() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname")
        .or_else(|_| env::var("HOSTNAME"))
        .or_else(|_| env::var("COMPUTERNAME"));
    name.map_or_else(|_| "unknown".to_owned(), |name| name.trim().to_owned())
}
