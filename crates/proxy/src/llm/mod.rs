//! The LLM proxy: an adapter onto `emit` and `check` for agents that change only a base URL.
//!
//! A request is sorted by its [`endpoint`] and authenticated by its [`envelope`]. One that costs
//! money becomes an [`exchange`]: its [`thread`] says which run it belongs to, the model call is
//! checked, the answer passes through a [`sieve`], its tool calls are checked, and it is settled.

mod attempt;
mod client;
mod dialect;
mod draft;
mod endpoint;
mod envelope;
mod exchange;
mod forward;
mod guard;
mod halt;
mod history;
mod intake;
mod mend;
mod others;
mod relay;
mod sieve;
mod talk;
mod thread;
mod upstream;

/// For the fuzzer.
#[doc(hidden)]
pub mod readers {
    pub use super::dialect::{Anthropic, Chat, Dialect, Gemini, Responses};
    pub use super::history::{Fingerprint, History};
    pub use super::sieve::Sieve;
    pub use crate::json::{Edits, Object};
}

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::any;
use fleetward_proto::{Event, Lineage};
use fleetward_server::Gateway;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::HeaderMap;
use tokio::sync::{RwLock, RwLockReadGuard, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::client::Client;
use self::endpoint::{Endpoint, Kind};
use self::envelope::Envelope;
use self::exchange::Exchange;
use self::guard::Guard;
use self::halt::Halt;
use self::intake::Intake;
use self::upstream::Connections;
pub use self::upstream::Upstream;

/// Of a request that costs money, and of as much of an answer as must be kept.
const MOST_BYTES: usize = 64 << 20;
/// Of all the requests that are in memory at once.
const MOST_BYTES_HELD: usize = 512 << 20;
/// How many exchanges' events may wait for the log to come back. Those of any more are lost.
const MOST_WAITING: usize = 10_000;
/// Runs share these, so at worst a request waits a moment for a stranger's settlement.
const SETTLEMENT_LOCKS: usize = 4096;

type Later<T> = Shared<BoxFuture<'static, T>>;

pub struct Proxy {
    gateway: Arc<Gateway>,
    connections: Connections,
    /// Closed once it drains.
    tasks: TaskTracker,
    /// The drain has run out of time.
    cutting: CancellationToken,
    intake: Intake,
    backlog: Semaphore,
    settlements: Vec<RwLock<()>>,
    alone: others::Alone,
}

/// Where one request is going, and from whom.
struct Route {
    upstream: Arc<Upstream>,
    endpoint: Endpoint,
    envelope: Envelope,
}

impl Route {
    fn request(&self, reroute: Option<&str>, body: Body) -> Result<Request, Halt> {
        self.envelope.request(&self.upstream, &self.endpoint.path(reroute), body)
    }

    /// Google says where the rest of a file goes, and its clients send their key there too.
    fn keep_upload_here(&self, headers: &mut HeaderMap) {
        const UPLOAD_URL: &str = "x-goog-upload-url";
        let Some(theirs) = headers.remove(UPLOAD_URL) else { return };
        if let Some((_, rest)) = theirs.to_str().ok().and_then(|url| url.split_once("/upload/")) {
            let (host, route) = (&self.envelope.host, &self.upstream.route);
            envelope::set(headers, UPLOAD_URL, &format!("https://{host}{route}/upload/{rest}"));
        }
    }
}

impl Proxy {
    pub fn new(gateway: Arc<Gateway>) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            connections: Connections::default(),
            tasks: TaskTracker::new(),
            cutting: CancellationToken::new(),
            intake: Intake::new(MOST_BYTES_HELD),
            backlog: Semaphore::new(MOST_WAITING),
            settlements: std::iter::repeat_with(RwLock::default).take(SETTLEMENT_LOCKS).collect(),
            alone: others::Alone::default(),
        })
    }

    pub fn routes(self: &Arc<Self>, upstreams: Vec<Upstream>) -> Router {
        upstreams.into_iter().map(Arc::new).fold(Router::new(), |router, upstream| {
            let (proxy, pattern) = (Arc::clone(self), format!("{}/{{*path}}", upstream.route));
            router.route(&pattern, any(move |request: Request| proxy.accept(upstream, request)))
        })
    }

    /// Takes no more requests, and returns once those in flight are answered and settled. Any that
    /// outlast `proxy.drain` are cut. The plane must run meanwhile, so that kills still bind.
    pub async fn drain(&self) {
        self.tasks.close();
        let patience = self.gateway.config_in_force().proxy.drain.0;
        if tokio::time::timeout(patience, self.tasks.wait()).await.is_err() {
            tracing::warn!(count = self.tasks.len(), "proxied calls are cut short");
            self.cutting.cancel();
            self.tasks.wait().await;
        }
    }

    async fn accept(self: Arc<Self>, upstream: Arc<Upstream>, request: Request) -> Response {
        if self.tasks.is_closed() {
            return Halt::stopping().response(upstream.style);
        }
        let (mut client, response) = Client::new(upstream.style);
        self.tasks.clone().spawn(async move {
            if let Err(halt) = Box::pin(self.serve(upstream, request, &mut client)).await {
                client.refuse(&halt).await;
            }
        });
        response.await
    }

    async fn serve(
        self: &Arc<Self>,
        upstream: Arc<Upstream>,
        request: Request,
        client: &mut Client,
    ) -> Result<(), Halt> {
        let (parts, body) = request.into_parts();
        let path = parts.uri.path().strip_prefix(&upstream.route).unwrap_or_default();
        let endpoint = Endpoint::of(&parts.method, path, upstream.style)?;
        client.style = endpoint.style;
        let envelope = Envelope::open(parts, &upstream, endpoint.style, &self.gateway).await?;
        let route = Route { upstream, endpoint, envelope };
        if route.endpoint.kind == Kind::Free {
            return Box::pin(self.pass(&route, body, client)).await;
        }
        let read = self.cutting.run_until_cancelled(self.intake.read(body));
        let body = read.await.ok_or_else(Halt::stopping)??;
        Box::pin(Exchange::begin(self, &route, body, client)).await?.run().await;
        Ok(())
    }

    /// Work that goes on whether or not anyone waits for it, and that a drain waits for.
    fn start<T>(&self, work: impl Future<Output = T> + Send + 'static) -> Later<T>
    where
        T: Clone + Default + Send + 'static,
    {
        self.tasks.spawn(work).map(Result::unwrap_or_default).boxed().shared()
    }

    /// A request that costs nothing is not recorded, but a kill binds it.
    async fn pass(
        self: &Arc<Self>,
        route: &Route,
        body: Body,
        client: &mut Client,
    ) -> Result<(), Halt> {
        let mut sender = route.envelope.sender.clone();
        if sender.run.is_empty() {
            sender = Event { run: "*".into(), lineage: Some(Lineage::default()), ..sender };
        }
        let guard = Guard::new(self, &route.envelope.caller, sender, &client.gone).await?;
        let pass = async {
            let response = self.connections.send(route.request(None, body)?).await?;
            let (mut head, body) = response.into_parts();
            if head.status.as_u16() >= 400 {
                client.answer(head, route.envelope.without_keys(relay::whole(body).await?));
                return Ok(());
            }
            route.keep_upload_here(&mut head.headers);
            client.open(head, false);
            relay::bytes(body, client).await
        };
        guard.unless_stopped(pass).await
    }

    /// An answer is settled after its client has it. Holding this makes the run's next request
    /// wait for that, so it never outruns its own spend.
    async fn settling(&self, run: &str) -> RwLockReadGuard<'_, ()> {
        self.settlement_lock(run).read().await
    }

    async fn after_settlements(&self, run: &str) {
        drop(self.settlement_lock(run).write().await);
    }

    fn settlement_lock(&self, run: &str) -> &RwLock<()> {
        &self.settlements[xxhash_rust::xxh3::xxh3_64(run.as_bytes()) as usize % SETTLEMENT_LOCKS]
    }
}
