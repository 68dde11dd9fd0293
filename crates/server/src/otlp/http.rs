//! OTLP over HTTP. Every answer is in the request's content type.

use std::io::Read;
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::read::MultiGzDecoder;
use fleetward_core::spans::{self, Span};
use fleetward_core::{Refusal, admit};
use fleetward_proto::parts;
use prost::Message;
use serde::Serialize;

use super::Receiver;
use super::messages::{ExportRequest, RpcStatus};
use crate::api::{Failure, authorization, read_body};
use crate::gateway::{MAX_BULK_BYTES, limit_parts};

const PROTOBUF: &str = "application/x-protobuf";

#[derive(Clone, Copy)]
enum Format {
    Protobuf,
    Json,
}

pub(super) async fn export(State(receiver): State<Arc<Receiver>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let unsupported = |format: Format, message: &str| {
        format.reply(StatusCode::UNSUPPORTED_MEDIA_TYPE, &RpcStatus { message: message.into() })
    };
    let format = match &*token(&parts.headers, header::CONTENT_TYPE) {
        PROTOBUF => Format::Protobuf,
        "application/json" => Format::Json,
        _ => return unsupported(Format::Json, "send application/x-protobuf or application/json"),
    };
    let is_gzipped = match &*token(&parts.headers, header::CONTENT_ENCODING) {
        "" | "identity" => false,
        "gzip" => true,
        _ => return unsupported(format, "compress with gzip or not at all"),
    };
    let exported = async {
        let caller = receiver.gateway.tokens.authenticate(authorization(&parts.headers)).await?;
        let body = read_body(body, MAX_BULK_BYTES).await?;
        let decode = move || format.decode(&if is_gzipped { gunzip(&body)? } else { body });
        receiver.export(caller, decode).await
    };
    match exported.await {
        Ok(response) => format.reply(StatusCode::OK, &response),
        Err(failure) => format.failure(failure),
    }
}

impl Format {
    fn decode(self, body: &[u8]) -> Result<Vec<Span>, Refusal> {
        limit_parts(match self {
            Self::Protobuf => parts::in_protobuf(body, parts::ANY_DEPTH),
            Self::Json => parts::in_json(body),
        })?;
        let spans = match self {
            Self::Protobuf => ExportRequest::decode(body)
                .map(ExportRequest::into_spans)
                .map_err(|error| error.to_string()),
            Self::Json => spans::json::parse_otlp(&String::from_utf8_lossy(body))
                .map_err(|error| error.to_string()),
        };
        spans.map_err(|cause| Refusal::invalid(admit::note(format!("this is not OTLP: {cause}"))))
    }

    fn reply(self, status: StatusCode, body: &(impl Message + Serialize)) -> Response {
        match self {
            Self::Protobuf => {
                (status, [(header::CONTENT_TYPE, PROTOBUF)], body.encode_to_vec()).into_response()
            }
            Self::Json => (status, Json(body)).into_response(),
        }
    }

    fn failure(self, failure: Failure) -> Response {
        let status = failure.http_status();
        let mut response = self.reply(status, &RpcStatus { message: failure.0.reason });
        if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}

/// A header's value in lower case, without its parameters.
fn token(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn gunzip(packed: &[u8]) -> Result<Bytes, Refusal> {
    let mut body = Vec::new();
    match MultiGzDecoder::new(packed).take(MAX_BULK_BYTES as u64 + 1).read_to_end(&mut body) {
        Ok(..=MAX_BULK_BYTES) => Ok(body.into()),
        Ok(_) => Err(Refusal::too_large(format!("unpacked, it is over {MAX_BULK_BYTES} bytes"))),
        Err(error) => Err(Refusal::invalid(format!("the body is not gzip: {error}"))),
    }
}
