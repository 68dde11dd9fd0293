//! The server's side. Nothing here ever sends a message twice.

mod child;
mod events;
pub(super) mod headers;
mod remote;

use std::process::Command;
use std::time::Duration;

use fleetward::Refusal;

pub(super) use self::child::{Child, Process};
pub use self::remote::Remote;
use super::MAX_MESSAGE_BYTES;
use super::message::Message;
use super::peer::Peer;

/// How long telling a server to stop may hold up telling the client why.
const CANCEL_DEADLINE: Duration = Duration::from_secs(2);

/// The server to guard.
pub enum Server {
    Command(Command),
    Remote(Remote),
}

pub(super) enum Upstream {
    Child(Child),
    Remote(Remote),
}

/// Why a request has no response from the server.
#[derive(Debug, thiserror::Error)]
pub(super) enum Cut {
    #[error("the client cancelled the call")]
    Cancelled,
    #[error("the call was sent as a notification, which gets no answer")]
    Unanswered,
    #[error(transparent)]
    Stopped(Refusal),
    #[error("{0}")]
    Failed(String),
}

impl Cut {
    fn too_large() -> Self {
        Self::Failed(format!("the server sent a message of over {MAX_MESSAGE_BYTES} bytes"))
    }
}

impl Upstream {
    /// Sends a notification, or a response to one of the server's requests.
    pub async fn notify(&self, message: &Message, peer: &Peer) -> Result<(), Cut> {
        match self {
            Self::Child(child) => child.write(message.text.clone()).await,
            Self::Remote(remote) => remote.notify(message, peer).await,
        }
    }

    /// If `interrupted` ends first, the server is told to stop.
    pub async fn request(
        &self,
        request: &Message,
        peer: &Peer,
        interrupted: impl Future<Output = Cut>,
    ) -> Result<Message, Cut> {
        if request.id().is_none() {
            self.notify(request, peer).await?;
            return Err(Cut::Unanswered);
        }
        let response = match self {
            Self::Child(child) => child.request(request, interrupted).await,
            Self::Remote(remote) => remote.request(request, peer, interrupted).await,
        };
        response.map(|response| response.answering(request))
    }
}
