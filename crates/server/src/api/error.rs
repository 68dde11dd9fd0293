//! A failed call, and its form on each wire.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fleetward_core::Refusal;
use fleetward_proto::Code;
use tonic::metadata::MetadataValue;

pub type Outcome<T> = Result<T, Failure>;

#[derive(Debug)]
pub struct Failure(pub Refusal);

impl Failure {
    pub(crate) fn new(code: Code, reason: impl Into<String>) -> Self {
        Self(Refusal::new(code, reason))
    }

    pub fn http_status(&self) -> StatusCode {
        statuses(self.0.code).1
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        serde_json::json!({ "code": self.0.code.as_str(), "reason": self.0.reason })
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl From<fleetward_backends::Error> for Failure {
    fn from(error: fleetward_backends::Error) -> Self {
        tracing::warn!(%error, "a call failed");
        Self::new(Code::Unavailable, error.to_string())
    }
}

fn statuses(code: Code) -> (tonic::Code, StatusCode) {
    use tonic::Code as Grpc;
    match code {
        Code::Invalid => (Grpc::InvalidArgument, StatusCode::BAD_REQUEST),
        Code::TooLarge => (Grpc::OutOfRange, StatusCode::PAYLOAD_TOO_LARGE),
        Code::Unauthenticated => (Grpc::Unauthenticated, StatusCode::UNAUTHORIZED),
        Code::Forbidden
        | Code::Killed
        | Code::Paused
        | Code::Held
        | Code::Denied
        | Code::Rejected
        | Code::OverBudget => (Grpc::PermissionDenied, StatusCode::FORBIDDEN),
        Code::NotFound => (Grpc::NotFound, StatusCode::NOT_FOUND),
        Code::Conflict | Code::Expired | Code::ApprovalUsed | Code::PreconditionFailed => {
            (Grpc::FailedPrecondition, StatusCode::CONFLICT)
        }
        Code::RateLimited => (Grpc::ResourceExhausted, StatusCode::TOO_MANY_REQUESTS),
        Code::Unavailable => (Grpc::Unavailable, StatusCode::SERVICE_UNAVAILABLE),
    }
}

impl From<Failure> for tonic::Status {
    fn from(Failure(Refusal { code, reason }): Failure) -> Self {
        let mut status = Self::new(statuses(code).0, reason);
        status.metadata_mut().insert(Code::TRAILER, MetadataValue::from_static(code.as_str()));
        status
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.http_status(), axum::Json(self.to_json())).into_response()
    }
}
