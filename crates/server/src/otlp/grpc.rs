//! OTLP over gRPC.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use fleetward_proto::codec::Codec;
use fleetward_proto::{Code, parts};
use futures::future::BoxFuture;
use tonic::Status;
use tonic::codec::CompressionEncoding;
use tonic::server::{Grpc, UnaryService};

use super::Receiver;
use super::messages::{ExportRequest, ExportResponse};
use crate::api::{Failure, authorization};
use crate::auth::Caller;
use crate::gateway::{MAX_BULK_BYTES, limit_parts};

pub(super) async fn export(State(receiver): State<Arc<Receiver>>, request: Request) -> Response {
    let caller = match receiver.gateway.tokens.authenticate(authorization(request.headers())).await
    {
        Ok(caller) => caller,
        Err(refusal) => return status(refusal.into()).into_http(),
    };
    let mut grpc = Grpc::new(Codec::<ExportResponse, ExportRequest>::vetted_by(vet))
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(MAX_BULK_BYTES);
    grpc.unary(Export(receiver, caller), request).await.into_response()
}

fn vet(encoded: &[u8]) -> Result<(), Status> {
    limit_parts(parts::in_protobuf(encoded, parts::ANY_DEPTH)).map_err(|it| status(it.into()))
}

struct Export(Arc<Receiver>, Arc<Caller>);

impl UnaryService<ExportRequest> for Export {
    type Response = ExportResponse;
    type Future = BoxFuture<'static, Result<tonic::Response<ExportResponse>, Status>>;

    fn call(&mut self, request: tonic::Request<ExportRequest>) -> Self::Future {
        let (receiver, caller) = (Arc::clone(&self.0), Arc::clone(&self.1));
        let decode = move || Ok(request.into_inner().into_spans());
        Box::pin(async {
            receiver.export(caller, decode).await.map(tonic::Response::new).map_err(status)
        })
    }
}

/// Exporters retry `UNAVAILABLE` and `OUT_OF_RANGE`, and drop a bare `RESOURCE_EXHAUSTED`.
fn status(failure: Failure) -> Status {
    match failure.0.code {
        Code::RateLimited => Status::unavailable(failure.0.reason),
        Code::TooLarge => Status::resource_exhausted(failure.0.reason),
        _ => failure.into(),
    }
}
