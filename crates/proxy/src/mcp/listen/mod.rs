//! The front for clients that come over Streamable HTTP.

mod callers;
mod respond;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{ConnectInfo, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use fleetward::Connection;
use fleetward_core::ids;
use http::header::{AUTHORIZATION, ORIGIN};
use http::{HeaderMap, Method, StatusCode};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use self::callers::Callers;
use self::respond::{Answering, TurnedAway};
use super::guard::Home;
use super::peer::{Peer, Scope};
use super::relay::Relay;
use super::upstream::Upstream;
use super::upstream::headers::{self, SESSION};
use super::{DEFAULT_AGENT, Error, MAX_MESSAGE_BYTES, Options, Remote};

pub const PATH: &str = "/mcp";
const BODIES_AT_ONCE: usize = 32;
const BODY_DEADLINE: Duration = Duration::from_secs(30);
/// How long requests in flight get to finish when the proxy stops, and then to be recorded.
const DRAIN: Duration = Duration::from_secs(10);

struct Door {
    relay: Arc<Relay>,
    remote: Remote,
    callers: Callers,
    agent: Option<String>,
    origins: Vec<String>,
    /// Keeps this proxy's runs apart from those of any other.
    instance: String,
    reading: Semaphore,
    answers: TaskTracker,
}

/// Serves until `stop` ends. A request that names an origin must name one of `origins`.
pub async fn listen(
    listener: TcpListener,
    origins: Vec<String>,
    remote: Remote,
    plane: Connection,
    options: Options,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    // A wrong address must not pass for every caller's wrong token.
    plane.clone().with_token("none").gateway()?;
    let door = Arc::new(Door {
        relay: Relay::new(Upstream::Remote(remote.clone())),
        remote,
        agent: options.agent.clone(),
        callers: Callers::new(plane, Arc::new(options)),
        origins,
        instance: Uuid::now_v7().to_string(),
        reading: Semaphore::new(BODIES_AT_ONCE),
        answers: TaskTracker::new(),
    });
    let routes = Router::new().route(PATH, post(enter).get(enter).delete(enter));
    let routes = routes.with_state(Arc::clone(&door));
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>());
    let closing = CancellationToken::new();
    let serving = serving.with_graceful_shutdown(closing.clone().cancelled_owned());
    let serving = tokio::spawn(serving.into_future());

    stop.await;
    closing.cancel();
    door.answers.close();
    let _ = timeout(DRAIN, door.answers.wait()).await;
    door.relay.stopping.cancel();
    let _ = timeout(DRAIN, async { tokio::join!(door.answers.wait(), serving) }).await;
    door.callers.close().await;
    Ok(())
}

async fn enter(
    State(door): State<Arc<Door>>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    method: Method,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, TurnedAway> {
    let (peer, interim) = door.admit(&headers, from).await?;
    match method {
        Method::POST => door.post(body, peer, interim).await,
        Method::DELETE => {
            door.remote.end_session(&peer).await;
            if let Scope::Session(_) = peer.scope {
                peer.guard.leave(&peer.home);
            }
            let status = *peer.status.lock();
            Ok(status.into_response())
        }
        _ => door.get(peer, interim).await,
    }
}

impl Door {
    async fn admit(
        &self,
        headers: &HeaderMap,
        from: SocketAddr,
    ) -> Result<(Arc<Peer>, mpsc::Receiver<String>), TurnedAway> {
        let is_allowed = |origin: &[u8]| {
            self.origins.iter().any(|allowed| allowed.as_bytes().eq_ignore_ascii_case(origin))
        };
        if !headers.get_all(ORIGIN).iter().all(|origin| is_allowed(origin.as_bytes())) {
            return Err(TurnedAway(StatusCode::FORBIDDEN, "this origin is not allowed".into()));
        }
        let header = |name: &str| {
            let text = str::from_utf8(headers.get(name)?.as_bytes()).ok()?.trim();
            Some(text).filter(|text| !text.is_empty())
        };
        let bearer = || {
            let (scheme, token) = header(AUTHORIZATION.as_str())?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
        };
        let token = header("x-fleetward-token").or_else(bearer).ok_or_else(|| {
            let reason = "send a Fleetward token as `Authorization: Bearer` or `x-fleetward-token`";
            TurnedAway(StatusCode::UNAUTHORIZED, reason.into())
        })?;
        let agent = self.agent.as_deref().or(header("x-fleetward-agent")).unwrap_or(DEFAULT_AGENT);
        let (guard, caller) = self.callers.admit(token, agent).await?;

        let (session, run) = (header(SESSION), header("x-fleetward-run"));
        // A session's id is a secret, and a run's is not.
        let own = match session {
            Some(session) => ids::derive("mcp", &[&caller, session]),
            None => ids::derive("mcp", &[&caller, &self.instance, &from.ip().to_string()]),
        };
        let scope = match session {
            Some(_) => Scope::Session(own.clone()),
            None => Scope::Shared(ids::derive("mcp", &[&own, run.unwrap_or_default()])),
        };
        let home = run.map_or(Home::Own(own), |run| Home::Joined(run.to_owned()));
        Ok(Peer::new(guard, home, scope, headers::passed_on(headers)))
    }

    async fn post(
        &self,
        body: Body,
        peer: Arc<Peer>,
        interim: mpsc::Receiver<String>,
    ) -> Result<Response, TurnedAway> {
        let turn = self.reading.acquire().await;
        let Ok(Ok(body)) = timeout(BODY_DEADLINE, to_bytes(body, MAX_MESSAGE_BYTES)).await else {
            let reason = format!("the body is cut short, or over {MAX_MESSAGE_BYTES} bytes");
            return Err(TurnedAway(StatusCode::PAYLOAD_TOO_LARGE, reason));
        };
        let answer = self.relay.receive(&body, &peer).await;
        drop((turn, body));
        // On a task of its own, so that a call is recorded even if its client leaves.
        let answer = self.answers.spawn(answer);
        Ok(Answering { peer, interim, answer }.respond().await)
    }

    async fn get(
        &self,
        peer: Arc<Peer>,
        interim: mpsc::Receiver<String>,
    ) -> Result<Response, TurnedAway> {
        let busy = || TurnedAway(StatusCode::SERVICE_UNAVAILABLE, "too much is in flight".into());
        let place = self.relay.flights.place(0).ok_or_else(busy)?;
        let stream = self.remote.open(None, &peer).await.map_err(|why| {
            let status = Some(*peer.status.lock()).filter(|status| !status.is_success());
            TurnedAway(status.unwrap_or(StatusCode::BAD_GATEWAY), why.to_string())
        })?;
        let (remote, relay, own) =
            (self.remote.clone(), Arc::clone(&self.relay), Arc::clone(&peer));
        let answer = tokio::spawn(async move {
            tokio::select! {
                _ = remote.follow(stream, None, &own) => {}
                () = own.gone.cancelled() => {}
                () = relay.stopping.cancelled() => {}
            }
            drop(place);
            None
        });
        Ok(Answering { peer, interim, answer }.stream())
    }
}
