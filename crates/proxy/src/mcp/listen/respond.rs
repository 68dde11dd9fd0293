//! An answer as an HTTP response: plain JSON if it comes soon and alone, else a stream of events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::mcp::peer::Peer;
use crate::mcp::reply::{self, INVALID_REQUEST};
use crate::mcp::upstream::headers::SESSION;

/// Well within the idle timeouts of load balancers and clients.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A request that gets no further than the door.
pub struct TurnedAway(pub StatusCode, pub String);

impl IntoResponse for TurnedAway {
    fn into_response(self) -> Response {
        let Self(status, reason) = self;
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (challenge, json(status, reply::error(None, INVALID_REQUEST, &reason))).into_response()
    }
}

fn json(status: StatusCode, body: String) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], body).into_response()
}

/// All that is said in answer to one HTTP request. Dropping it says that the client has left.
pub struct Answering {
    pub peer: Arc<Peer>,
    pub interim: mpsc::Receiver<String>,
    pub answer: JoinHandle<Option<String>>,
}

enum Next {
    Interim(String),
    Silence,
    Last(Option<String>),
}

impl Answering {
    async fn next(&mut self) -> Next {
        tokio::select! {
            biased;
            Some(message) = self.interim.recv() => Next::Interim(message),
            answer = &mut self.answer => Next::Last(answer.ok().flatten()),
            () = tokio::time::sleep(KEEP_ALIVE) => Next::Silence,
        }
    }

    pub async fn respond(mut self) -> Response {
        let first = self.next().await;
        let status = *self.peer.status.lock();
        let session = self.peer.headers.lock().get(SESSION).cloned();
        let response = match first {
            Next::Last(Some(response)) => json(status, response),
            Next::Last(None) if status.is_success() => StatusCode::ACCEPTED.into_response(),
            Next::Last(None) => status.into_response(),
            first => self.stream_from(first),
        };
        (session.map(|session| [(SESSION, session)]), response).into_response()
    }

    pub fn stream(self) -> Response {
        self.stream_from(Next::Silence)
    }

    /// The events have no ids, so a client never asks for a response again.
    fn stream_from(mut self, mut next: Next) -> Response {
        let event = |message| format!("event: message\ndata: {message}\n\n");
        let events = async_stream::stream! {
            loop {
                match next {
                    Next::Interim(message) => yield Ok::<_, Infallible>(event(message)),
                    Next::Silence => yield Ok(":\n\n".to_owned()),
                    Next::Last(Some(response)) => {
                        yield Ok(event(response));
                        break;
                    }
                    Next::Last(None) => break,
                }
                next = self.next().await;
            }
        };
        let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
        (headers, [("x-accel-buffering", "no")], Body::from_stream(events)).into_response()
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        self.peer.gone.cancel();
    }
}
