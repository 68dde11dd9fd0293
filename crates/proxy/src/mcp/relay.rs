//! The way of each message from a client to the server, and of its response back.

use std::future::{pending, ready};
use std::sync::Arc;

use fleetward::{Event, Run};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use http::StatusCode;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::flights::{Flight, Flights, MAX_IN_FLIGHT};
use super::message::{CALL, Flaw, Message, Parcel, key_of};
use super::peer::Peer;
use super::reply::{self, CANCELLED, INTERNAL_ERROR, INVALID_REQUEST};
use super::upstream::{Cut, Upstream};

const LIST: &str = "tools/list";
const READ: &str = "resources/read";
/// These do nothing for the agent, and a client that cannot make them hides why it was stopped.
const PLUMBING: [&str; 11] = [
    "initialize",
    "server/discover",
    "ping",
    "logging/setLevel",
    "completion/complete",
    "subscriptions/listen",
    "resources/list",
    "resources/templates/list",
    "resources/unsubscribe",
    "prompts/list",
    "tasks/cancel",
];

/// The response, if one is due.
pub type Answer = BoxFuture<'static, Option<String>>;

pub struct Relay {
    pub upstream: Upstream,
    pub flights: Flights,
    pub stopping: CancellationToken,
}

/// One request, until it is answered.
pub struct Exchange {
    pub request: Message,
    pub peer: Arc<Peer>,
    relay: Arc<Relay>,
    flight: Option<Arc<Flight>>,
}

impl Relay {
    pub fn new(upstream: Upstream) -> Arc<Self> {
        Arc::new(Self { upstream, flights: Flights::new(), stopping: CancellationToken::new() })
    }

    /// Passes on what needs no answer, in order. The rest happens as the answer is awaited.
    ///
    /// A batch goes to the server a message at a time, so that a held call keeps no other waiting.
    pub async fn receive(self: &Arc<Self>, bytes: &[u8], peer: &Arc<Peer>) -> Answer {
        let Parcel { is_batch, messages } = Parcel::open(bytes);
        let mut answers = Vec::new();
        for message in messages {
            let begun = match message {
                Ok(message) if message.method == CALL || is_request(&message) => {
                    self.begin(message, peer)
                }
                Ok(message) => {
                    self.pass(&message, peer).await;
                    continue;
                }
                Err(flaw) => {
                    peer.answer_with(StatusCode::BAD_REQUEST);
                    Err(flaw)
                }
            };
            answers.push(begun.unwrap_or_else(|Flaw { id, code, reason }| {
                tracing::warn!("a message was not passed on: {reason}");
                ready(Some(reply::error(id.as_deref(), code, &reason))).boxed()
            }));
        }
        let peer = Arc::clone(peer);
        Box::pin(async move {
            let mut responses: Vec<_> = join_all(answers).await.into_iter().flatten().collect();
            if !is_batch || responses.is_empty() {
                return responses.pop();
            }
            peer.answer_with(StatusCode::OK);
            Some(format!("[{}]", responses.join(",")))
        })
    }

    async fn pass(&self, message: &Message, peer: &Peer) {
        if message.method == CANCELLED {
            // The exchange tells the server, if the request ever reached it.
            if let Some(id) = message.field("requestId").and_then(key_of) {
                self.flights.cancel(&peer.scope, id);
            }
        } else if let Err(why) = self.upstream.notify(message, peer).await {
            tracing::warn!("a message did not reach the server: {why}");
        }
    }

    fn begin(self: &Arc<Self>, request: Message, peer: &Arc<Peer>) -> Result<Answer, Flaw> {
        let flaw = |code, reason| Flaw { id: request.id().map(str::to_owned), code, reason };
        let place = self.flights.place(request.text.len()).ok_or_else(|| {
            let reason = format!("too much is in flight, of at most {MAX_IN_FLIGHT} requests");
            flaw(INTERNAL_ERROR, reason)
        })?;
        let in_use = || flaw(INVALID_REQUEST, "a request with this id is still in flight".into());
        let flight = request.key().map(|id| self.flights.begin(&peer.scope, id).ok_or_else(in_use));
        let flight = flight.transpose()?;
        let exchange =
            Exchange { request, peer: Arc::clone(peer), relay: Arc::clone(self), flight };
        Ok(Box::pin(async move {
            let response = exchange.answer().await;
            drop(place);
            response.filter(|_| is_request(&exchange.request))
        }))
    }
}

fn is_request(message: &Message) -> bool {
    !message.is_response() && message.id().is_some()
}

impl Exchange {
    async fn answer(&self) -> Option<String> {
        let Self { request, peer, .. } = self;
        let response = match request.method.as_str() {
            CALL => return self.call().await,
            LIST => self.forward(None).await.inspect(|response| {
                if let Some(tools) = response.field("tools") {
                    peer.guard.learn(&peer.run(request), tools);
                }
            }),
            method if PLUMBING.contains(&method) => self.forward(None).await,
            _ => self.record_and_forward(&peer.run(request)).await,
        };
        response.map_or_else(|cut| self.error(&cut), |response| Some(response.text))
    }

    /// What is no tool's call, such as reading a resource, is not judged but obeys kills and pauses.
    async fn record_and_forward(&self, run: &Run) -> Result<Message, Cut> {
        let request = &self.request;
        let noted = json!({ "method": request.method, "of": request.subject() });
        run.observe(Event::custom(noted)).await.map_err(Cut::Stopped)?;
        let response = self.forward(Some(run)).await?;
        // A resource is input like a tool's result, so the memory firewall must see it.
        if let Some(contents) = response.field("contents").filter(|_| request.method == READ) {
            run.emit(Event::observation(READ, super::outcome::readable(contents)));
        }
        Ok(response)
    }

    /// Sends the request, once. A kill of `run` cuts it short.
    pub async fn forward(&self, run: Option<&Run>) -> Result<Message, Cut> {
        let Self { request, peer, relay, .. } = self;
        let interrupted = async {
            let abandoned = self.abandoned(peer.has_given_up_on(request));
            match run {
                Some(run) => run.until_killed(abandoned).await.unwrap_or_else(Cut::Stopped),
                None => abandoned.await,
            }
        };
        relay.upstream.request(request, peer, interrupted).await
    }

    /// Ends when the client cancels or has `left`, or the proxy stops.
    pub async fn abandoned(&self, left: impl Future<Output = ()>) -> Cut {
        let cancelled = async {
            match &self.flight {
                Some(flight) => flight.cancelled.cancelled().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            () = cancelled => Cut::Cancelled,
            () = self.relay.stopping.cancelled() => Cut::Failed("the proxy is stopping".into()),
            () = left => Cut::Cancelled,
        }
    }

    /// A cancelled request gets no response.
    pub fn error(&self, cut: &Cut) -> Option<String> {
        let error = || reply::error(self.request.id(), INTERNAL_ERROR, &cut.to_string());
        (!matches!(cut, Cut::Cancelled)).then(error)
    }
}
