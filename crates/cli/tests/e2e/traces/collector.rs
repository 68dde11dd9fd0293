//! The far ends of a trace: an OTLP receiver, over gRPC and HTTP, and a remediator.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Bytes;
use axum::http::StatusCode;
use fleetward_proto::remediator_server::{Remediator, RemediatorServer};
use fleetward_proto::{RemediateRequest, RemediateResponse};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use tokio::net::TcpListener;
use tonic::codec::CompressionEncoding;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::harness::eventually;

#[derive(Default)]
pub struct Collector {
    pub url: String,
    pub is_down: AtomicBool,
    pub exports: Mutex<Vec<ExportTraceServiceRequest>>,
    /// The `traceparent` of each call to the remediator, which fails its first.
    pub calls: Mutex<Vec<String>>,
}

impl Collector {
    pub async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let collector = Arc::new(Self { url, ..Self::default() });
        let (grpc, http) = (Arc::clone(&collector), Arc::clone(&collector));
        let over_http = async move |body: Bytes| {
            let taken = http.take(Message::decode(body).unwrap());
            if taken { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
        };
        let routes = Routes::new(RemediatorServer::from_arc(Arc::clone(&collector)))
            .add_service(
                TraceServiceServer::from_arc(grpc).accept_compressed(CompressionEncoding::Gzip),
            )
            .into_axum_router()
            .route("/v1/traces", axum::routing::post(over_http));
        let server =
            tonic::transport::Server::builder().accept_http1(true).add_routes(routes.into());
        tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener)));
        collector
    }

    fn take(&self, export: ExportTraceServiceRequest) -> bool {
        let is_up = !self.is_down.load(Ordering::Relaxed);
        self.exports.lock().extend(is_up.then_some(export));
        is_up
    }

    pub fn spans(&self) -> Vec<Span> {
        let resources = self.exports.lock().clone().into_iter().flat_map(|it| it.resource_spans);
        resources.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
    }

    /// Waits for the span that `traceparent` names and `length - 1` of its ancestors. Root first.
    pub async fn chain(&self, traceparent: &str, length: usize) -> Vec<Span> {
        eventually("the whole chain has come", async || {
            let spans = self.spans();
            let find = |wanted: &str| spans.iter().find(|it| context(it, &it.span_id) == wanted);
            let up = std::iter::successors(find(traceparent), |span| find(&parent(span)));
            let mut chain: Vec<_> = up.cloned().collect();
            chain.reverse();
            (chain.len() >= length).then_some(chain)
        })
        .await
    }
}

fn context(span: &Span, id: &[u8]) -> String {
    format!("00-{}-{}-01", hex::encode(&span.trace_id), hex::encode(id))
}

pub fn own(span: &Span) -> String {
    context(span, &span.span_id)
}

pub fn parent(span: &Span) -> String {
    context(span, &span.parent_span_id)
}

pub fn attribute(attributes: &[KeyValue], key: &str) -> String {
    match attributes.iter().find(|it| it.key == key).and_then(|it| it.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::IntValue(number)) => number.to_string(),
        Some(Value::BoolValue(flag)) => flag.to_string(),
        other => panic!("{key} is {other:?}"),
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let taken = self.take(request.into_inner());
        taken.then(|| Response::new(Default::default())).ok_or(Status::unavailable("restarting"))
    }
}

#[tonic::async_trait]
impl Remediator for Collector {
    async fn remediate(
        &self,
        request: Request<RemediateRequest>,
    ) -> Result<Response<RemediateResponse>, Status> {
        let traceparent = request.metadata().get("traceparent").unwrap().to_str().unwrap();
        assert_eq!(traceparent, request.get_ref().traceparent);
        let mut calls = self.calls.lock();
        calls.push(traceparent.to_owned());
        match calls.len() {
            1 => Err(Status::internal("the private cluster is busy")),
            _ => Ok(Response::new(Default::default())),
        }
    }

    async fn undo(
        &self,
        request: Request<RemediateRequest>,
    ) -> Result<Response<RemediateResponse>, Status> {
        self.remediate(request).await
    }
}
