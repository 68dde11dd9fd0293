//! The API as JSON: `POST /v1/NAME`, with the same messages as gRPC.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{FromRef, FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use fleetward_proto::{
    AcknowledgeRequest, AwaitHoldRequest, CheckRequest, Code, EmitResponse, Event,
    MAX_REQUEST_BYTES, RecallRequest, SetSeverityRequest, WatchRequest,
};
use futures::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::batch::Batch;
use super::{Answers, Failure, Outcome, until_stopped};
use crate::auth::Caller;
use crate::gateway::Gateway;
use crate::telemetry::CallerSpan;

/// An authenticated caller and its message. The body is read only for a valid token.
pub(super) struct Call<T>(pub(super) Arc<Caller>, pub(super) T);

impl<S, T> FromRequest<S> for Call<T>
where
    S: Send + Sync,
    Arc<Gateway>: FromRef<S>,
    T: DeserializeOwned + Default,
{
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Outcome<Self> {
        let (parts, body) = request.into_parts();
        let authorization = authorization(&parts.headers);
        let caller = Arc::<Gateway>::from_ref(state).tokens.authenticate(authorization).await?;
        let body = read_body(body, MAX_REQUEST_BYTES).await?;
        let message =
            match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii_end() {
                [] => T::default(),
                json => serde_json::from_slice(json).map_err(|error| unreadable(&error))?,
            };
        Ok(Self(caller, message))
    }
}

pub(crate) fn authorization(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(header::AUTHORIZATION).map(|value| value.as_bytes())
}

pub(crate) async fn read_body(body: Body, limit: usize) -> Outcome<Bytes> {
    axum::body::to_bytes(body, limit).await.map_err(|_| {
        Failure::new(Code::TooLarge, format!("the body is cut short or over {limit} bytes"))
    })
}

/// The parser quotes the value at fault, which may be a secret.
fn unreadable(error: &serde_json::Error) -> Failure {
    Failure::new(
        Code::Invalid,
        fleetward_core::admit::note(format!("the body cannot be read: {error}")),
    )
}

pub(super) fn routes(gateway: &Arc<Gateway>, operator: Router) -> Router {
    Router::new()
        .route("/v1/check", post(check))
        .route("/v1/emit", post(emit))
        .route("/v1/observe", post(observe))
        .route("/v1/await_hold", post(await_hold))
        .route("/v1/raise_severity", post(raise_severity))
        .route("/v1/watch", post(watch))
        .route("/v1/acknowledge", post(acknowledge))
        .route("/v1/learn", post(learn))
        .route("/v1/recall", post(recall))
        .with_state(Arc::clone(gateway))
        .merge(operator)
}

type Shared = State<Arc<Gateway>>;

async fn check(
    State(gateway): Shared,
    span: CallerSpan,
    Call(caller, mut event): Call<Event>,
) -> Outcome<impl IntoResponse> {
    span.adopt([&mut event]);
    gateway.check(&caller, CheckRequest { event: Some(event), pending: Vec::new() }).await.map(Json)
}

async fn emit(
    State(gateway): Shared,
    span: CallerSpan,
    Call(caller, Batch(mut request)): Call<Batch>,
) -> Outcome<impl IntoResponse> {
    span.adopt(&mut request.events);
    let response = gateway.emit(&caller, request).await?;
    Ok((status_of(Some(&response)), Json(response)))
}

async fn observe(
    State(gateway): Shared,
    span: CallerSpan,
    Call(caller, Batch(mut request)): Call<Batch>,
) -> Outcome<impl IntoResponse> {
    span.adopt(&mut request.events);
    let response = gateway.observe(&caller, request).await?;
    Ok((status_of(response.emitted.as_ref()), Json(response)))
}

async fn await_hold(
    State(gateway): Shared,
    Call(caller, request): Call<AwaitHoldRequest>,
) -> Outcome<impl IntoResponse> {
    gateway.await_hold(&caller, request).await.map(Json)
}

async fn raise_severity(
    State(gateway): Shared,
    Call(caller, request): Call<SetSeverityRequest>,
) -> Outcome<impl IntoResponse> {
    gateway.plane.raise_severity(&caller, request).await.map(Json)
}

async fn watch(State(gateway): Shared, Call(caller, request): Call<WatchRequest>) -> Response {
    json_lines(&gateway, Arc::clone(&gateway).watch(caller, futures::stream::iter([request])))
}

async fn acknowledge(
    State(gateway): Shared,
    Call(caller, request): Call<AcknowledgeRequest>,
) -> Outcome<impl IntoResponse> {
    gateway.acknowledge(&caller, request).await.map(Json)
}

async fn learn(
    State(gateway): Shared,
    Call(caller, event): Call<Event>,
) -> Outcome<impl IntoResponse> {
    gateway.learn(&caller, event).await.map(Json)
}

async fn recall(
    State(gateway): Shared,
    Call(caller, request): Call<RecallRequest>,
) -> Outcome<impl IntoResponse> {
    gateway.recall(&caller, request).await.map(Json)
}

/// A script that only looks at the status must not take a refused event for a recorded one.
fn status_of(emitted: Option<&EmitResponse>) -> StatusCode {
    if emitted.is_some_and(|emitted| emitted.rejected.is_empty()) {
        StatusCode::OK
    } else {
        StatusCode::UNPROCESSABLE_ENTITY
    }
}

/// One answer a line. A failure is the last line, under `error`.
pub(super) fn json_lines<T: Serialize + Send + 'static>(
    gateway: &Gateway,
    answers: Answers<T>,
) -> Response {
    let lines = until_stopped(&gateway.plane, answers).map(|answer| {
        let line = match answer {
            Ok(answer) => serde_json::to_string(&answer),
            Err(failure) => {
                serde_json::to_string(&serde_json::json!({ "error": failure.to_json() }))
            }
        };
        line.map(|line| line + "\n")
    });
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

pub(super) async fn not_found(uri: Uri, headers: HeaderMap) -> Response {
    let reason = format!("this replica has nothing at {}", uri.path());
    if headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
    {
        return tonic::Status::unimplemented(reason).into_http();
    }
    Failure::new(Code::NotFound, reason).into_response()
}
