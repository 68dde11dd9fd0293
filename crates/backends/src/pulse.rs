//! Notices that a store has stopped answering, so that callers need not each wait to find out.
//!
//! A connection whose other end has vanished looks open for many minutes. So a task pings on it,
//! and replaces it when it fails or stays silent.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Result};

const PING_EVERY: Duration = Duration::from_millis(250);
/// No store that is merely busy leaves a ping unanswered for this long.
pub(crate) const SILENCE: Duration = Duration::from_secs(3);

pub(crate) trait Store: Send + Sync + 'static {
    const NAME: &str;
    type Connection: Clone + Send + Sync;

    /// [`Error::Unreachable`] says that callers would wait in vain. After any other error they
    /// are left to try, since they fail as quickly.
    fn connect(&self) -> impl Future<Output = Result<Self::Connection>> + Send;

    fn ping(connection: Self::Connection) -> impl Future<Output = Result<()>> + Send;
}

/// The latest connection, or why the store is down.
type Standing<S> = Result<<S as Store>::Connection, String>;

pub(crate) struct Pulse<S: Store> {
    standing: watch::Receiver<Standing<S>>,
    _task: AbortOnDropHandle<()>,
}

impl<S: Store> Pulse<S> {
    pub(crate) fn start(store: S, first: Standing<S>) -> Arc<Self> {
        if let Err(why) = &first {
            tracing::warn!(why, "{} is down; starting without it", S::NAME);
        }
        let (report, standing) = watch::channel(first);
        let _task = AbortOnDropHandle::new(tokio::spawn(follow(store, report)));
        Arc::new(Self { standing, _task })
    }

    /// Fails at once if the store is down, and as soon as it is found to be.
    pub(crate) async fn unless_down<F: Future>(
        &self,
        work: impl FnOnce(S::Connection) -> F,
    ) -> Result<F::Output> {
        let mut standing = self.standing.clone();
        let connection =
            standing.borrow().clone().map_err(|why| Error::Unreachable(S::NAME, why))?;
        tokio::select! {
            biased;
            done = work(connection) => Ok(done),
            _ = standing.wait_for(Result::is_err) => Err(Error::Timeout(S::NAME)),
        }
    }
}

async fn follow<S: Store>(store: S, report: watch::Sender<Standing<S>>) {
    let silent = || Err(format!("it has been silent for {SILENCE:?}"));
    loop {
        sleep(PING_EVERY).await;
        let before = report.borrow().clone();
        let ping = match &before {
            Ok(connection) => timeout(SILENCE, S::ping(connection.clone())).await,
            Err(_) => Ok(Err(Error::Closed)),
        };
        let now = match ping {
            Ok(Ok(())) => continue,
            Err(_) => silent(),
            Ok(Err(_)) => match timeout(SILENCE, store.connect()).await {
                Ok(Ok(connection)) => Ok(connection),
                Ok(Err(Error::Unreachable(_, why))) => Err(why),
                Ok(Err(error)) => before.clone().map_err(|_| error.to_string()),
                Err(_) => silent(),
            },
        };
        match (&before, &now) {
            (Ok(_), Err(why)) => tracing::warn!(why, "{} is down", S::NAME),
            (Err(_), Ok(_)) => tracing::info!("{} is back", S::NAME),
            _ => {}
        }
        let _ = report.send_replace(now);
    }
}
