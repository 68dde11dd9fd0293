//! Starting and stopping the roles of one process.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::Router;
use fleetward_backends::Backends;
use fleetward_core::config::ConfigError;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::auth::Tokens;
use crate::detector::Detector;
use crate::gate::{Gate, Notifier, Remediation};
use crate::gateway::{Gateway, Ingest};
use crate::judges::Judges;
use crate::listener::Listener;
use crate::metrics::Metrics;
use crate::orders::Orders;
use crate::plane::Plane;
use crate::recorder::Recorder;
use crate::recorder_pace::Recording;
use crate::replica::{self, ThisReplica};
use crate::telemetry::Traces;
use crate::{Operator, Options, Role, api, stage};

/// How long calls in flight get to finish.
const DRAIN: Duration = Duration::from_secs(10);
/// How long handing over partitions and closing the stores may take after that.
const CLOSE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum StartError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Backend(fleetward_backends::Error),
    #[error("cannot listen on {0}: {1}")]
    #[diagnostic(help("choose another address with --listen"))]
    Listen(SocketAddr, std::io::Error),
    #[error("{0}")]
    Setup(String),
}

impl From<fleetward_backends::Error> for StartError {
    fn from(error: fleetward_backends::Error) -> Self {
        Self::Backend(error)
    }
}

/// A replica with a dead task looks healthy and is not, so its process should end.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("a part of the server stopped: {0}")]
pub struct TaskDied(String);

/// Dropping it ends its tasks at once.
pub struct Server {
    address: SocketAddr,
    plane: Arc<Plane>,
    tasks: JoinSet<fleetward_backends::Result<()>>,
}

impl Server {
    /// Returns once the restrictions in force are loaded and calls are being answered.
    pub async fn start(options: Options) -> Result<Self, StartError> {
        Self::start_with(options, |_| Router::new(), |_| Router::new()).await
    }

    /// As [`start`](Self::start). A gateway also serves `more_routes`, such as the console's, and
    /// the proxy role `proxy_routes`.
    pub async fn start_with(
        options: Options,
        more_routes: impl FnOnce(&Operator) -> Router,
        proxy_routes: impl FnOnce(Arc<Gateway>) -> Router,
    ) -> Result<Self, StartError> {
        let config = ArcSwap::from_pointee(replica::load_config(&options)?);
        let listener = Listener::bind(&options).await?;
        let address = listener.address;
        let backends = Backends::open(&options.location, &options.ledger_key).await?;
        let orders = Orders::load(Arc::clone(&backends)).await?;
        let metrics = Metrics::new();
        let (traces, export) = Traces::from_env(&options.location, &metrics);
        let plane = Arc::new(Plane {
            recording: Recording::new(backends.log.partitions()),
            backends,
            config,
            intake: Default::default(),
            shutdown: Default::default(),
            stalled: Default::default(),
            orders,
            metrics,
            traces,
            stopping: CancellationToken::new(),
        });

        let mut server = Self { address, plane: Arc::clone(&plane), tasks: JoinSet::new() };
        if let Some(export) = export {
            server.spawn_infallible(export.run(plane.shutdown.finished.clone()));
        }
        server.spawn_infallible(Arc::clone(&plane).take_vitals());
        let (mut gateway, mut proxy) = (None, None);
        for role in Role::ALL.into_iter().filter(|role| options.roles.contains(role)) {
            match role {
                Role::Gateway => {
                    let started = server.start_gateway(&options).await?;
                    let ingest = Ingest(Arc::clone(&started));
                    server.spawn(|plane| async move { stage::run(&plane, ingest).await });
                    gateway = Some(started);
                }
                Role::Proxy => {
                    // A proxy on its own has a gateway that nobody else can call.
                    let own = match &gateway {
                        Some(shared) => Arc::clone(shared),
                        None => server.start_gateway(&options).await?,
                    };
                    server.spawn_infallible(Arc::clone(&own).keep_bookmarks());
                    proxy = Some(own);
                }
                Role::Detector => {
                    let judges = Judges::new(Arc::clone(&plane));
                    let detector = Detector::new(Arc::clone(&plane), Arc::clone(&judges));
                    server.spawn(|plane| async move { stage::run(&plane, detector).await });
                    server.spawn_infallible(judges.run());
                }
                Role::Recorder => {
                    server.spawn(|plane| async move {
                        stage::run(&plane, Recorder::new(Arc::clone(&plane))).await
                    });
                    server.spawn_infallible(Arc::clone(&plane).apply_retention());
                }
                Role::Gate => {
                    let remediation = Remediation::new(Arc::clone(&plane), &options)?;
                    let gate = Gate::new(Arc::clone(&plane), Arc::clone(&remediation));
                    server.spawn(|plane| async move { stage::run(&plane, gate).await });
                    server.spawn_infallible(remediation.run());
                    server.spawn_infallible(Notifier::run(Arc::clone(&plane)));
                    server.spawn(|plane| async move {
                        tokio::join!(
                            plane.review_fleet(),
                            plane.expire_holds(),
                            plane.age_beliefs(),
                            plane.tend_budgets()
                        );
                        Ok(())
                    });
                }
            }
        }
        let proxy_routes = proxy.map(proxy_routes);
        let routes = api::routes(&plane, gateway, more_routes, proxy_routes)
            .map_err(|error| StartError::Setup(error.to_string()))?;
        server.spawn(|plane| api::serve(listener, routes, plane));
        server.spawn_infallible(ThisReplica::new(Arc::clone(&plane), options).run());
        server.spawn_infallible(Arc::clone(&plane).follow_ledger_keys());
        server.spawn_infallible(async move {
            tokio::join!(plane.follow_orders(), plane.follow_recorder(), plane.mind_intake());
        });
        Ok(server)
    }

    async fn start_gateway(&mut self, options: &Options) -> Result<Arc<Gateway>, StartError> {
        let gateway = Arc::new(Gateway::new(
            Arc::clone(&self.plane),
            Tokens::load(&self.plane, options).await?,
        ));
        self.spawn_infallible(Arc::clone(&gateway).follow());
        self.spawn_infallible(Arc::clone(&gateway).keep_books());
        self.spawn_infallible(Arc::clone(&gateway).keep_acknowledgements());
        Ok(gateway)
    }

    fn spawn<F>(&mut self, task: impl FnOnce(Arc<Plane>) -> F)
    where
        F: Future<Output = fleetward_backends::Result<()>> + Send + 'static,
    {
        self.tasks.spawn(task(Arc::clone(&self.plane)));
    }

    fn spawn_infallible(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(futures::FutureExt::map(task, Ok));
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits for any task to end, which none does while all is well.
    pub async fn failed(&mut self) -> TaskDied {
        TaskDied(match self.tasks.join_next().await {
            Some(Ok(Err(error))) => error.to_string(),
            Some(Err(panic)) => panic.to_string(),
            Some(Ok(Ok(()))) | None => "it gave no reason".into(),
        })
    }

    /// Says that it is not ready, and goes on serving while load balancers take that in.
    pub async fn drain(&self, delay: Duration) {
        self.plane.shutdown.draining.cancel();
        tokio::time::sleep(delay).await;
    }

    /// Ends streams, lets calls in flight finish, and closes the stores.
    pub async fn stop(mut self) {
        self.plane.shutdown.draining.cancel();
        self.plane.stopping.cancel();
        let finished = &self.plane.shutdown.finished;
        if tokio::time::timeout(DRAIN, finished.cancelled()).await.is_err() {
            tracing::warn!("some calls did not finish in time");
        }
        finished.cancel();
        let close = async {
            while self.tasks.join_next().await.is_some() {}
            self.plane.backends.close().await;
        };
        if tokio::time::timeout(CLOSE, close).await.is_err() {
            tracing::warn!("some work did not finish in time");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.plane.stopping.cancel();
        self.plane.shutdown.finished.cancel();
    }
}
