//! Serving the `Remediator` service from one function.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use fleetward_proto::remediator_server::{Remediator, RemediatorServer};
use fleetward_proto::{RemediateRequest, RemediateResponse};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{self, Server};
use tonic::{Request, Response, Status};

const REMEMBERED_REMEDIES: usize = 10_000;

/// Why a remedy was not carried out. The plane tries again, and escalates if that keeps failing.
pub type RemedyError = Box<dyn std::error::Error + Send + Sync>;

/// Calls `remediate` for each remedy that the plane delivers, until this future is dropped. It
/// returns a note of what it did, for the record.
///
/// A recent remedy that is delivered again gets its first answer. Across restarts and replicas,
/// use the request's `idempotency_key`.
pub async fn serve_remediator<F, Fut>(
    listener: TcpListener,
    remediate: F,
) -> Result<(), transport::Error>
where
    F: Fn(RemediateRequest) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<String, RemedyError>> + Send + 'static,
{
    let service = RemediatorServer::new(Service { remediate, notes: Mutex::default() });
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Server::builder().serve_with_incoming(service, incoming).await
}

struct Service<F> {
    remediate: F,
    notes: Mutex<Notes>,
}

#[tonic::async_trait]
impl<F, Fut> Remediator for Service<F>
where
    F: Fn(RemediateRequest) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<String, RemedyError>> + Send + 'static,
{
    async fn remediate(
        &self,
        request: Request<RemediateRequest>,
    ) -> Result<Response<RemediateResponse>, Status> {
        let request = request.into_inner();
        if request.idempotency_key.is_empty() {
            return Err(Status::invalid_argument("`idempotency_key` must not be empty"));
        }
        let note = self.notes.lock().slot(&request.idempotency_key);
        match note.get_or_try_init(|| (self.remediate)(request)).await {
            Ok(note) => Ok(Response::new(RemediateResponse { note: note.clone() })),
            Err(error) => Err(Status::internal(error.to_string())),
        }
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
