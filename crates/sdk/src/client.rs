use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, io, thread};

use fleetward_proto::Identity;
use tokio::runtime;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::link::Link;
use crate::{AgentBuilder, Connection, ConnectionError, Refusal, Settings};

/// One connection to the plane and one buffer of events, for any number of agents.
///
/// It works on a thread of its own, so it hears a kill while the agent blocks, and can still send
/// after the agent's runtime is gone. Clones share everything. Dropping the last client, agent or
/// run waits up to [`Settings::drop_timeout`] for unsent events.
#[derive(Clone)]
pub struct Client(Arc<Background>);

struct Background {
    link: Arc<Link>,
    runtime: runtime::Handle,
    dropped: CancellationToken,
    thread: Option<thread::JoinHandle<()>>,
}

/// Events were still unsent at the deadline.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{unsent} events have not reached Fleetward")]
pub struct FlushError {
    pub unsent: usize,
    /// Why the last attempt to send failed, if it did.
    #[source]
    pub cause: Option<Refusal>,
}

impl Client {
    /// Follows `FLEETWARD_URL` and `FLEETWARD_TOKEN`. The plane need not be up yet.
    pub fn from_env() -> Result<Self, ConnectionError> {
        Self::new(Connection::from_env(), Settings::default())
    }

    pub fn new(connection: Connection, settings: Settings) -> Result<Self, ConnectionError> {
        let dropped = CancellationToken::new();
        let (report, started) = mpsc::sync_channel(1);
        let work = {
            let dropped = dropped.clone();
            move || {
                if let Err(error) = drive(connection, settings, &dropped, &report) {
                    let _ = report.send(Err(error));
                }
            }
        };
        let thread = thread::Builder::new().name("fleetward".into()).spawn(work);
        let thread = Some(thread.map_err(ConnectionError::Thread)?);
        let (link, runtime) =
            started.recv().map_err(|error| ConnectionError::Thread(io::Error::other(error)))??;
        Ok(Self(Arc::new(Background { link, runtime, dropped, thread })))
    }

    /// Describes an agent, which [`AgentBuilder::build`] makes.
    pub fn agent(&self, name: impl Into<String>) -> AgentBuilder {
        let identity = Identity { agent: name.into(), ..Identity::default() };
        AgentBuilder { client: self.clone(), identity }
    }

    /// Waits until the plane has answered for every event emitted so far. On failure they stay in
    /// the buffer.
    pub async fn flush(&self, deadline: Duration) -> Result<(), FlushError> {
        let link = Arc::clone(self.link());
        let end = link.end_of_buffer();
        self.in_background(async move { timeout(deadline, link.flush(end)).await }).await;
        self.link().unsent_before(end)
    }

    /// Ends every run, flushes and disconnects. Runs that are still held are then cancelled.
    pub async fn close(self, deadline: Duration) -> Result<(), FlushError> {
        let link = Arc::clone(self.link());
        self.in_background(async move { link.close(deadline).await }).await;
        self.link().unsent_before(self.link().end_of_buffer())
    }

    /// How many events were given up: the buffer was full, or the plane rejected them for good.
    pub fn dropped_events(&self) -> u64 {
        self.link().dropped_events()
    }

    pub(crate) fn link(&self) -> &Arc<Link> {
        &self.0.link
    }

    /// Gives `None` if the client is closed first.
    pub(crate) async fn in_background<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        self.0.runtime.spawn(work).await.ok()
    }
}

type Started = Result<(Arc<Link>, runtime::Handle), ConnectionError>;

/// The whole life of the client's thread.
fn drive(
    connection: Connection,
    settings: Settings,
    dropped: &CancellationToken,
    report: &mpsc::SyncSender<Started>,
) -> Result<(), ConnectionError> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(ConnectionError::Thread)?;
    let link = runtime.block_on(async { Link::start(connection, settings) })?;
    let _ = report.send(Ok((Arc::clone(&link), runtime.handle().clone())));
    runtime.block_on(async {
        tokio::select! {
            () = link.closed() => {}
            () = async { dropped.cancelled().await; link.close(settings.drop_timeout).await } => {}
        }
    });
    if let Err(FlushError { unsent, cause }) = link.unsent_before(link.end_of_buffer()) {
        tracing::warn!(unsent, ?cause, "closed with events that never reached Fleetward");
    }
    // A name look-up in progress must not hold up the program's exit.
    runtime.shutdown_background();
    Ok(())
}

impl Drop for Background {
    fn drop(&mut self) {
        self.dropped.cancel();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
