//! The client's side: of the whole conversation on stdio, and of one request over HTTP.

use std::sync::Arc;
use std::time::Duration;

use fleetward::Run;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::guard::{Guard, Home};
use super::message::Message;

/// Past this, whoever has more to say waits for the client to read.
const QUEUED_MESSAGES: usize = 16;
/// How long a request may go on for a client that has left without cancelling it.
pub const LINGER: Duration = Duration::from_mins(1);

pub struct Peer {
    pub guard: Arc<Guard>,
    pub home: Home,
    /// Where its request ids mean something.
    pub scope: Scope,
    pub out: mpsc::Sender<String>,
    /// The client has left.
    pub gone: CancellationToken,
    /// What goes with each request to a remote server.
    pub headers: Mutex<HeaderMap>,
    /// How to answer a client that came over HTTP.
    pub status: Mutex<StatusCode>,
    /// A remote server no longer knows the session.
    pub session_lost: CancellationToken,
}

pub enum Scope {
    Stdio,
    Session(String),
    /// Clients with no session cannot be told apart, so an id may be in use several times.
    Shared(String),
}

impl Peer {
    pub fn new(
        guard: Arc<Guard>,
        home: Home,
        scope: Scope,
        headers: HeaderMap,
    ) -> (Arc<Self>, mpsc::Receiver<String>) {
        let (out, messages) = mpsc::channel(QUEUED_MESSAGES);
        let (headers, status) = (Mutex::new(headers), Mutex::new(StatusCode::OK));
        let (gone, session_lost) = Default::default();
        (Arc::new(Self { guard, home, scope, out, gone, headers, status, session_lost }), messages)
    }

    pub fn run(&self, request: &Message) -> Run {
        self.guard.run(request, &self.home)
    }

    pub fn answer_with(&self, status: StatusCode) {
        *self.status.lock() = status;
    }

    pub async fn send(&self, text: String) {
        let _ = self.out.send(text).await;
    }

    /// Passes on a request or a notification of the server's.
    pub async fn relay(&self, message: Message) {
        if message.method == "notifications/tools/list_changed" {
            self.guard.catalog.doubt();
        }
        self.send(message.text).await;
    }

    /// Ends when nobody should go on with `request` for this client.
    pub async fn has_given_up_on(&self, request: &Message) {
        self.gone.cancelled().await;
        let closing_cancels = request.is_stateless() && !matches!(self.scope, Scope::Stdio);
        if !closing_cancels && request.method != "subscriptions/listen" {
            tokio::time::sleep(LINGER).await;
        }
    }
}
