//! The wire: gRPC, the same calls as JSON over HTTP, and the probes, all on one port.

mod batch;
mod error;
mod grpc;
mod http;
mod operator;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_request_with_state;
use axum::response::Response;
use axum::routing::get;
use fleetward_backends::Error;
use fleetward_proto::gateway_server::GatewayServer;
use fleetward_proto::operator_server::OperatorServer;
use fleetward_proto::{Code, DESCRIPTORS, MAX_REQUEST_BYTES};
use futures::StreamExt;
use futures::future::FutureExt;
use futures::stream::BoxStream;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

pub use self::error::{Failure, Outcome};
pub(crate) use self::http::{authorization, read_body};
use crate::gateway::Gateway;
use crate::listener::Listener;
use crate::operator::Operator;
use crate::plane::Plane;

const KEEPALIVE: Duration = Duration::from_secs(20);

/// A stream of answers. The first failure ends it.
pub(crate) type Answers<T> = BoxStream<'static, Outcome<T>>;

pub(crate) struct Served {
    has_callers: bool,
    routes: Routes,
    health: HealthReporter,
    probes: Router,
}

/// A replica that is no gateway serves only the probes and `proxy_routes`.
pub(crate) fn routes(
    plane: &Arc<Plane>,
    gateway: Option<Arc<Gateway>>,
    more_routes: impl FnOnce(&Operator) -> Router,
    proxy_routes: Option<Router>,
) -> Result<Served, tonic_reflection::server::Error> {
    let (health, health_service) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name(fleetward_proto::gateway_server::SERVICE_NAME)
            .with_service_name(fleetward_proto::operator_server::SERVICE_NAME)
            .with_service_name(tonic_health::pb::health_server::SERVICE_NAME)
    };
    let has_callers = gateway.is_some() || proxy_routes.is_some();
    let mut grpc = Routes::new(health_service);
    let mut json = Router::new();
    if let Some(gateway) = gateway.clone() {
        let operator = Operator::new(Arc::clone(&gateway));
        json = http::routes(&gateway, operator::routes().with_state(operator.clone()));
        json = json.merge(crate::otlp::routes(&gateway)).merge(crate::litellm::routes(&gateway));
        json = json.merge(more_routes(&operator));
        grpc = grpc
            .add_service(
                GatewayServer::new(grpc::Agents(gateway))
                    .max_decoding_message_size(MAX_REQUEST_BYTES),
            )
            .add_service(OperatorServer::new(operator))
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
    }
    let json = json.merge(proxy_routes.unwrap_or_default());
    let json = json.layer(axum::middleware::map_response_with_state(Arc::clone(plane), last_call));
    let mut calls = grpc.into_axum_router();
    if let Some(gateway) = &gateway {
        calls = calls.layer(map_request_with_state(Arc::clone(gateway), grpc::refuse_strangers));
    }
    // gRPC too: it is served over HTTP/1 and under any content type, so a browser can call it.
    let issuers = gateway.as_ref().and_then(|gateway| gateway.tokens.issuers.as_ref());
    let calls = crate::jwt::behind_proxy(calls.merge(json), issuers);
    let probes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route(
            "/readyz",
            get(move |State(plane): State<Arc<Plane>>| async move { readyz(&plane, has_callers) }),
        )
        .route("/metrics", get(metrics))
        .with_state(Arc::clone(plane));
    Ok(Served {
        probes: probes.clone(),
        routes: calls.merge(probes).fallback(http::not_found).into(),
        health,
        has_callers,
    })
}

pub(crate) async fn serve(
    mut listener: Listener,
    served: Served,
    plane: Arc<Plane>,
) -> fleetward_backends::Result<()> {
    let _on_return = plane.shutdown.finished.clone().drop_guard();
    let report_health = async || {
        let status = readiness(&plane, served.has_callers)
            .map_or(ServingStatus::NotServing, |()| ServingStatus::Serving);
        for service in ["", fleetward_proto::gateway_server::SERVICE_NAME] {
            served.health.set_service_status(service, status).await;
        }
        Ok(())
    };
    let probes = listener.serve_probes(served.probes);
    let server = tonic::transport::Server::builder()
        .max_connection_age(plane.config.load().limits.connection_age.0)
        .accept_http1(true)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .add_routes(served.routes)
        .serve_with_incoming_shutdown(listener.incoming(), plane.stopping.cancelled());
    let server = async {
        tokio::select! {
            outcome = server => outcome,
            () = probes => Ok(()),
        }
    };
    tokio::pin!(server);
    let outcome = tokio::select! {
        outcome = &mut server => outcome,
        () = plane.every(Duration::from_secs(1), "reporting health", report_health) => server.await,
    };
    outcome.map_err(|error| Error::Setup(format!("serving failed: {error}")))
}

fn until_stopped<T: Send + 'static>(plane: &Plane, answers: Answers<T>) -> Answers<T> {
    until(plane.stopping.clone().cancelled_owned(), answers)
}

/// Ends a stream at `end`, with the code that tells a client to connect again.
fn until<T: Send + 'static>(
    end: impl Future<Output = ()> + Send + 'static,
    answers: Answers<T>,
) -> Answers<T> {
    let end = end.shared();
    let answers = answers.take_until(end.clone());
    let farewell = futures::stream::once(async move {
        let reason = "this gateway is stopping or sharing out its streams; connect again";
        end.peek().map(|()| Err(Failure::new(Code::Unavailable, reason)))
    });
    answers.chain(farewell.filter_map(std::future::ready)).boxed()
}

/// HTTP/1 cannot announce a close, so a pooled connection could be closed under a request.
async fn last_call(State(plane): State<Arc<Plane>>, mut response: Response) -> Response {
    if plane.shutdown.draining.is_cancelled() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// A replica that `has_callers` stays ready through an outage that another could not do better in.
fn readiness(plane: &Plane, has_callers: bool) -> Result<(), &'static str> {
    if plane.shutdown.draining.is_cancelled() {
        Err("stopping\n")
    } else if !plane.orders.hear_kills() {
        Err("out of touch with the kill switch\n")
    } else if !has_callers && plane.stalled.load(Ordering::Relaxed) > 0 {
        Err("cannot work on its partitions\n")
    } else {
        Ok(())
    }
}

fn readyz(plane: &Plane, has_callers: bool) -> (StatusCode, &'static str) {
    match readiness(plane, has_callers) {
        Ok(()) => (StatusCode::OK, "ready\n"),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
    }
}

async fn metrics(
    State(plane): State<Arc<Plane>>,
) -> Result<([(&'static str, &'static str); 1], String), StatusCode> {
    let text = plane.metrics.render().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([("content-type", crate::metrics::CONTENT_TYPE)], text))
}
