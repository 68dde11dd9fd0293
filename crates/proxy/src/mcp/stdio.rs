//! The front for a client that starts the proxy in place of its server.

use std::future::pending;
use std::process::ExitStatus;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use fleetward::Connection;
use http::HeaderMap;
use tokio::io::BufReader;
use tokio::time::timeout;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use uuid::Uuid;

use super::guard::{Guard, Home};
use super::lines::{self, Line};
use super::peer::{Peer, Scope};
use super::relay::Relay;
use super::reply::{self, INVALID_REQUEST};
use super::upstream::headers::{SESSION, VERSION};
use super::upstream::{Child, Process, Upstream};
use super::{DEFAULT_AGENT, Error, MAX_MESSAGE_BYTES, Options, Server};

/// For the last responses to reach a client that may have stopped reading.
const LAST_WORDS: Duration = Duration::from_secs(3);

/// Serves until the client leaves, the server ends or `stop` does. Gives the status of a server
/// that ended by itself.
pub async fn stdio(
    server: Server,
    plane: Connection,
    options: Options,
    stop: impl Future<Output = ()>,
) -> Result<Option<ExitStatus>, Error> {
    let agent = options.agent.clone().unwrap_or_else(|| DEFAULT_AGENT.into());
    let guard = Arc::new(Guard::new(plane, &agent, Arc::new(options))?);
    let home = Home::Own(Uuid::now_v7().to_string());
    let (peer, messages) = Peer::new(Arc::clone(&guard), home, Scope::Stdio, HeaderMap::new());
    let (upstream, mut process) = match server {
        Server::Command(command) => Child::start(command, Arc::clone(&peer))
            .map(|(child, process)| (Upstream::Child(child), Some(process)))?,
        Server::Remote(remote) => (Upstream::Remote(remote), None),
    };
    let (relay, answers) = (Relay::new(upstream), TaskTracker::new());
    let writer = tokio::spawn(lines::write(messages, tokio::io::stdout()));

    tokio::select! {
        () = converse(&relay, &peer, &answers) => {}
        () = finished(process.as_mut()) => {}
        () = peer.session_lost.cancelled() => {}
        () = peer.out.closed() => {}
        () = stop => {}
    }
    let session_lost = peer.session_lost.is_cancelled();
    relay.stopping.cancel();
    answers.close();
    let _ = timeout(LAST_WORDS, answers.wait()).await;
    let ((), status) = tokio::join!(guard.close(), leave(&relay, &peer, process));
    drop(peer);
    let _ = timeout(LAST_WORDS, writer).await;
    if session_lost { Err(Error::SessionLost) } else { Ok(status) }
}

/// Ends when the client has no more to say, and what it asked for is done.
async fn converse(relay: &Arc<Relay>, peer: &Arc<Peer>, answers: &TaskTracker) {
    let mut stdin = BufReader::with_capacity(64 << 10, tokio::io::stdin());
    let mut listening = None;
    while let Some(line) = lines::read(&mut stdin).await {
        let Line::Whole(line) = line else {
            let reason = format!("a message may have at most {MAX_MESSAGE_BYTES} bytes");
            peer.send(reply::error(None, INVALID_REQUEST, &reason)).await;
            continue;
        };
        let mut answer = relay.receive(&line, peer).await;
        // Begun here, so that what needs no check reaches the server in the order in which it came.
        match futures::poll!(&mut answer) {
            Poll::Ready(Some(response)) => peer.send(response).await,
            Poll::Ready(None) => {}
            Poll::Pending => {
                let peer = Arc::clone(peer);
                answers.spawn(async move {
                    if let Some(response) = answer.await {
                        peer.send(response).await;
                    }
                });
            }
        }
        if listening.is_none() && peer.headers.lock().contains_key(VERSION) {
            let listen = listen_after_handshake(Arc::clone(relay), Arc::clone(peer));
            listening = Some(AbortOnDropHandle::new(tokio::spawn(listen)));
        }
        // Responses must not pile up for a client that does not read them.
        drop(peer.out.reserve().await);
    }
    peer.gone.cancel();
    answers.close();
    answers.wait().await;
}

/// A remote server need not offer this stream.
async fn listen_after_handshake(relay: Arc<Relay>, peer: Arc<Peer>) {
    if let Upstream::Remote(remote) = &relay.upstream
        && let Ok(stream) = remote.open(None, &peer).await
        && let Err(why) = remote.follow(stream, None, &peer).await
    {
        tracing::warn!("the server's own notifications no longer arrive: {why}");
    }
}

async fn finished(process: Option<&mut Process>) {
    match process {
        Some(process) => process.finished().await,
        None => pending().await,
    }
}

async fn leave(relay: &Relay, peer: &Peer, process: Option<Process>) -> Option<ExitStatus> {
    let has_session = peer.headers.lock().contains_key(SESSION);
    if let (Upstream::Remote(remote), true) = (&relay.upstream, has_session) {
        remote.end_session(peer).await;
    }
    process?.stop().await
}
