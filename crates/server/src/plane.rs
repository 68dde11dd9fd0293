//! What the roles of one process share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use arc_swap::ArcSwap;
use fleetward_backends::{Backends, Error, Result};
use fleetward_core::Config;
use fleetward_proto::Signal;
use futures::FutureExt;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use crate::intake::Intake;
use crate::metrics::Metrics;
use crate::orders::Orders;
use crate::recorder_pace::Recording;
use crate::shutdown::Shutdown;
use crate::telemetry::Traces;

pub(crate) struct Plane {
    pub(crate) backends: Arc<Backends>,
    pub(crate) config: ArcSwap<Config>,
    pub(crate) intake: Intake,
    pub(crate) shutdown: Shutdown,
    /// How many of this replica's stages cannot work just now.
    pub(crate) stalled: AtomicUsize,
    pub(crate) orders: Orders,
    pub(crate) recording: Recording,
    pub(crate) metrics: Metrics,
    pub(crate) traces: Traces,
    pub(crate) stopping: CancellationToken,
}

impl Plane {
    /// A lost signal only costs time, so a failure is not the caller's concern.
    pub(crate) async fn signal(&self, signal: Signal) {
        if let Err(error) =
            within(Duration::from_secs(1), "the bus", self.backends.bus.publish(signal)).await
        {
            tracing::debug!(%error, "a signal was not published");
        }
    }

    /// Hands `hear` each signal, until the plane stops.
    pub(crate) async fn listen<F: Future<Output = ()>>(&self, hear: impl Fn(Signal) -> F) {
        let mut signals = self.backends.bus.subscribe();
        let listen = async {
            loop {
                match signals.recv().await {
                    Ok(signal) => hear(signal).await,
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return,
                }
            }
        };
        self.shutdown.finished.run_until_cancelled(listen).await;
    }

    /// Runs `work` now and then once each `period`, until the plane stops. A spell of failures is
    /// logged once.
    pub(crate) async fn every<F>(&self, period: Duration, name: &str, mut work: impl FnMut() -> F)
    where
        F: Future<Output = Result<()>>,
    {
        let mut ticks = tokio::time::interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let repeat = async {
            let mut was_failing = false;
            loop {
                ticks.tick().await;
                let outcome = work().await;
                match &outcome {
                    Err(error) if !was_failing => {
                        tracing::warn!(%error, "{name} failed, and will be tried again")
                    }
                    Ok(()) if was_failing => tracing::info!("{name} works again"),
                    _ => {}
                }
                was_failing = outcome.is_err();
            }
        };
        self.shutdown.finished.run_until_cancelled(repeat).await;
    }
}

/// As an `async fn` it would hold `work` twice.
pub(crate) fn within<T>(
    deadline: Duration,
    who: &'static str,
    work: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    tokio::time::timeout(deadline, work).map(move |done| done.unwrap_or(Err(Error::Timeout(who))))
}
