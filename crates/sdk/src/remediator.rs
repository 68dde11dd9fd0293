//! Serving the `Remediator` service from one function.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;

use fleetward_proto::remediator_server::{Remediator, RemediatorServer};
use fleetward_proto::{RemediateRequest, RemediateResponse};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{self, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

const REMEMBERED_REMEDIES: usize = 10_000;

/// Why a remedy was not carried out. The plane tries again, and escalates if that keeps failing.
pub type RemedyError = Box<dyn std::error::Error + Send + Sync>;

/// Where a remediator is served. A plain `TcpListener` converts into it.
pub struct RemediatorListener {
    socket: TcpListener,
    tls: Option<ServerTlsConfig>,
}

impl RemediatorListener {
    /// All are in PEM. With a `client_ca`, only a plane with a certificate from it can call.
    pub fn with_tls(
        socket: TcpListener,
        cert: &[u8],
        key: &[u8],
        client_ca: Option<&[u8]>,
    ) -> Self {
        let mut tls = ServerTlsConfig::new().identity(transport::Identity::from_pem(cert, key));
        if let Some(ca) = client_ca {
            tls = tls.client_ca_root(transport::Certificate::from_pem(ca));
        }
        Self { socket, tls: Some(tls) }
    }
}

impl From<TcpListener> for RemediatorListener {
    fn from(socket: TcpListener) -> Self {
        Self { socket, tls: None }
    }
}

/// Calls `remediate` for each remedy that the plane delivers, until this future is dropped. It
/// returns a note of what it did, for the record.
///
/// A recent remedy that is delivered again gets its first answer. Across restarts and replicas,
/// use the request's `idempotency_key`.
pub async fn serve_remediator<F, Fut>(
    listener: impl Into<RemediatorListener>,
    remediate: F,
) -> Result<(), transport::Error>
where
    F: Fn(RemediateRequest) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<String, RemedyError>> + Send + 'static,
{
    serve(listener.into(), boxed(remediate), None).await
}

/// As [`serve_remediator`], and calls `undo` when a remedy is lifted.
pub async fn serve_remediator_with_undo<F, Fut, U, UFut>(
    listener: impl Into<RemediatorListener>,
    remediate: F,
    undo: U,
) -> Result<(), transport::Error>
where
    F: Fn(RemediateRequest) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<String, RemedyError>> + Send + 'static,
    U: Fn(RemediateRequest) -> UFut + Send + Sync + 'static,
    UFut: Future<Output = Result<String, RemedyError>> + Send + 'static,
{
    serve(listener.into(), boxed(remediate), Some(boxed(undo))).await
}

type Work = Pin<Box<dyn Future<Output = Result<String, RemedyError>> + Send>>;
type Handler = Box<dyn Fn(RemediateRequest) -> Work + Send + Sync>;
type Reply = Result<Response<RemediateResponse>, Status>;

fn boxed<Fut>(handler: impl Fn(RemediateRequest) -> Fut + Send + Sync + 'static) -> Handler
where
    Fut: Future<Output = Result<String, RemedyError>> + Send + 'static,
{
    Box::new(move |request| Box::pin(handler(request)))
}

async fn serve(
    listener: RemediatorListener,
    remediate: Handler,
    undo: Option<Handler>,
) -> Result<(), transport::Error> {
    let service = RemediatorServer::new(Service { remediate, undo, notes: Mutex::default() });
    let incoming = TcpIncoming::from(listener.socket).with_nodelay(Some(true));
    let mut server = Server::builder();
    if let Some(tls) = listener.tls {
        server = server.tls_config(tls)?;
    }
    server.serve_with_incoming(service, incoming).await
}

struct Service {
    remediate: Handler,
    undo: Option<Handler>,
    notes: Mutex<Notes>,
}

impl Service {
    async fn once(&self, handler: &Handler, request: RemediateRequest) -> Reply {
        if request.idempotency_key.is_empty() {
            return Err(Status::invalid_argument("`idempotency_key` must not be empty"));
        }
        let note = self.notes.lock().slot(&request.idempotency_key);
        match note.get_or_try_init(|| handler(request)).await {
            Ok(note) => Ok(Response::new(RemediateResponse { note: note.clone() })),
            Err(error) => Err(Status::internal(error.to_string())),
        }
    }
}

#[tonic::async_trait]
impl Remediator for Service {
    async fn remediate(&self, request: Request<RemediateRequest>) -> Reply {
        self.once(&self.remediate, request.into_inner()).await
    }

    async fn undo(&self, request: Request<RemediateRequest>) -> Reply {
        let undo = self
            .undo
            .as_ref()
            .ok_or_else(|| Status::unimplemented("this remediator undoes nothing"))?;
        self.once(undo, request.into_inner()).await
    }
}

/// The answers to the latest remedies, by idempotency key.
#[derive(Default)]
struct Notes {
    by_key: HashMap<String, Arc<OnceCell<String>>>,
    oldest_first: VecDeque<String>,
}

impl Notes {
    fn slot(&mut self, key: &str) -> Arc<OnceCell<String>> {
        if !self.by_key.contains_key(key) {
            self.oldest_first.push_back(key.to_owned());
            if self.oldest_first.len() > REMEMBERED_REMEDIES
                && let Some(oldest) = self.oldest_first.pop_front()
            {
                self.by_key.remove(&oldest);
            }
        }
        Arc::clone(self.by_key.entry(key.to_owned()).or_default())
    }
}
