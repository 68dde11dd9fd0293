//! The `Gateway` service over gRPC.

use std::sync::Arc;

use axum::extract::State;
use fleetward_core::config::Capture;
use fleetward_proto::{
    AcknowledgeRequest, AcknowledgeResponse, AwaitHoldRequest, CheckRequest, CheckResponse,
    EmitRequest, EmitResponse, Event, Hold, LearnResponse, ObserveResponse, RecallRequest,
    RecallResponse, Restriction, SetSeverityRequest, Verdict, WatchRequest, WatchResponse,
    gateway_server,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status, Streaming};

use super::{Answers, Failure, authorization, until, until_stopped};
use crate::auth::Caller;
use crate::gateway::Gateway;
use crate::telemetry::CallerSpan;

/// Past this many checks in flight, a stream's requests wait unread.
const CHECKS_IN_FLIGHT: usize = 1024;

pub(super) type Reply<T> = Result<Response<T>, Status>;
pub(super) type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub(super) struct Agents(pub(super) Arc<Gateway>);

/// tonic reads and decodes a message before its handler sees the token.
pub(super) async fn refuse_strangers(
    State(gateway): State<Arc<Gateway>>,
    request: axum::extract::Request,
) -> Result<axum::extract::Request, axum::response::Response> {
    if request.uri().path().starts_with("/fleetward.")
        && let Err(refusal) = gateway.tokens.authenticate(authorization(request.headers())).await
    {
        return Err(Status::from(Failure(refusal)).into_http());
    }
    Ok(request)
}

pub(super) async fn open<T>(
    gateway: &Gateway,
    request: Request<T>,
) -> Result<(Arc<Caller>, T), Failure> {
    let (metadata, _, message) = request.into_parts();
    let authorization = metadata.get("authorization").map(|value| value.as_bytes());
    Ok((gateway.tokens.authenticate(authorization).await?, message))
}

pub(super) fn replies<T: Send + 'static>(gateway: &Gateway, answers: Answers<T>) -> Replies<T> {
    until_stopped(&gateway.plane, answers).map_err(Status::from).boxed()
}

/// Stops reading `requests` when the token lapses, however idle they are. The second stream then
/// says why, and is for after the answers that are still owed.
fn until_lapsed<Q: Send + 'static, A: Send + 'static>(
    gateway: &Arc<Gateway>,
    caller: &Arc<Caller>,
    requests: Streaming<Q>,
) -> (Replies<Q>, Replies<A>) {
    let (watched, bearer) = (Arc::clone(gateway), Arc::clone(caller));
    let lapsed = async move { watched.tokens.lapsed(&bearer).await };
    let (gateway, caller) = (Arc::clone(gateway), Arc::clone(caller));
    let farewell = futures::stream::iter([()]).filter_map(move |()| {
        let refusal = gateway.tokens.still_valid(&caller).err();
        std::future::ready(refusal.map(|refusal| Err(Failure(refusal).into())))
    });
    (requests.take_until(lapsed).boxed(), farewell.boxed())
}

impl Agents {
    fn keeps_content(&self, caller: &Caller, call: &Event) -> bool {
        let mut identity = call.identity();
        caller.impose_labels(&mut identity.labels);
        let config = self.0.plane.config.load();
        matches!(config.settings((&identity).into()).capture, Capture::Content)
    }

    /// Answers each request of a stream, `at_once` at a time. When it is time to move, the requests
    /// already read are still answered.
    async fn each<Q, A, F>(
        &self,
        request: Request<Streaming<Q>>,
        at_once: usize,
        answer: fn(Arc<Gateway>, Arc<Caller>, Q) -> F,
    ) -> Reply<Replies<A>>
    where
        Q: Send + 'static,
        A: Send + 'static,
        F: Future<Output = Result<A, Failure>> + Send + 'static,
    {
        let (caller, requests) = open(&self.0, request).await?;
        let gateway = Arc::clone(&self.0);
        let (requests, farewell) = until_lapsed(&gateway, &caller, requests);
        let answers = requests.take_until(gateway.plane.time_to_move()).map(move |request| {
            let (gateway, caller) = (Arc::clone(&gateway), Arc::clone(&caller));
            async move {
                gateway.tokens.still_valid(&caller).map_err(Failure)?;
                Ok(answer(gateway, caller, request?).await?)
            }
        });
        Ok(Response::new(answers.buffer_unordered(at_once).chain(farewell).boxed()))
    }
}

#[tonic::async_trait]
impl gateway_server::Gateway for Agents {
    type EmitStreamStream = Replies<EmitResponse>;
    type CheckStreamStream = Replies<CheckResponse>;
    type WatchStream = Replies<WatchResponse>;

    async fn emit(&self, request: Request<EmitRequest>) -> Reply<EmitResponse> {
        let span = CallerSpan::of(request.metadata().as_ref());
        let (caller, mut request) = open(&self.0, request).await?;
        span.adopt(&mut request.events);
        Ok(Response::new(self.0.emit(&caller, request).await?))
    }

    async fn emit_stream(
        &self,
        request: Request<Streaming<EmitRequest>>,
    ) -> Reply<Self::EmitStreamStream> {
        self.each(request, 1, |gateway, caller, request| async move {
            gateway.emit(&caller, request).await
        })
        .await
    }

    async fn observe(&self, request: Request<EmitRequest>) -> Reply<ObserveResponse> {
        let span = CallerSpan::of(request.metadata().as_ref());
        let (caller, mut request) = open(&self.0, request).await?;
        span.adopt(&mut request.events);
        Ok(Response::new(self.0.observe(&caller, request).await?))
    }

    async fn learn(&self, request: Request<Event>) -> Reply<LearnResponse> {
        let (caller, event) = open(&self.0, request).await?;
        Ok(Response::new(self.0.learn(&caller, event).await?))
    }

    async fn recall(&self, request: Request<RecallRequest>) -> Reply<RecallResponse> {
        let (caller, request) = open(&self.0, request).await?;
        Ok(Response::new(self.0.recall(&caller, request).await?))
    }

    async fn check(&self, request: Request<CheckRequest>) -> Reply<CheckResponse> {
        let span = CallerSpan::of(request.metadata().as_ref());
        let (caller, mut request) = open(&self.0, request).await?;
        span.adopt(&mut request.event);
        let keeps_content =
            request.event.as_ref().is_some_and(|call| self.keeps_content(&caller, call));
        let mut response = Response::new(self.0.check(&caller, request).await?);
        if keeps_content {
            response.metadata_mut().insert(Capture::HEADER, MetadataValue::from_static("true"));
        }
        Ok(response)
    }

    async fn check_stream(
        &self,
        request: Request<Streaming<CheckRequest>>,
    ) -> Reply<Self::CheckStreamStream> {
        self.each(request, CHECKS_IN_FLIGHT, |gateway, caller, request| async move {
            let check = request.event.as_ref().map(|event| event.id.clone()).unwrap_or_default();
            // One bad check must not end the others, so its failure is a denial.
            Ok(gateway.check(&caller, request).await.unwrap_or_else(|Failure(refusal)| {
                CheckResponse {
                    verdict: Verdict::Deny.into(),
                    code: refusal.code.to_string(),
                    reason: refusal.reason,
                    check,
                    unrecorded: true,
                    ..CheckResponse::default()
                }
            }))
        })
        .await
    }

    async fn watch(&self, request: Request<Streaming<WatchRequest>>) -> Reply<Self::WatchStream> {
        let (caller, requests) = open(&self.0, request).await?;
        let requests = requests.scan((), |(), request| std::future::ready(request.ok()));
        let answers = Arc::clone(&self.0).watch(caller, requests);
        Ok(Response::new(until(self.0.plane.time_to_move(), answers).err_into().boxed()))
    }

    async fn await_hold(&self, request: Request<AwaitHoldRequest>) -> Reply<Hold> {
        let (caller, request) = open(&self.0, request).await?;
        Ok(Response::new(self.0.await_hold(&caller, request).await?))
    }

    async fn raise_severity(&self, request: Request<SetSeverityRequest>) -> Reply<Restriction> {
        let (caller, request) = open(&self.0, request).await?;
        Ok(Response::new(self.0.plane.raise_severity(&caller, request).await?))
    }

    async fn acknowledge(
        &self,
        request: Request<AcknowledgeRequest>,
    ) -> Reply<AcknowledgeResponse> {
        let (caller, request) = open(&self.0, request).await?;
        Ok(Response::new(self.0.acknowledge(&caller, request).await?))
    }
}
