//! Why an exchange ends early, and how each provider would say so.

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use fleetward_core::{Refusal, check};
use fleetward_proto::{CheckResponse, Code};
use fleetward_server::Failure;
use http::StatusCode;
use serde_json::{Value, json};

use super::envelope::set;

#[derive(Debug)]
pub struct Halt {
    status: StatusCode,
    code: String,
    pub reason: String,
    hold: String,
}

/// Whose errors a client expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    OpenAi,
    /// OpenAI's, but for the events of a stream.
    Responses,
    Anthropic,
    Google,
}

impl Halt {
    fn new(status: StatusCode, code: &str, reason: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), reason: reason.into(), hold: String::new() }
    }

    pub fn upstream(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "upstream", reason)
    }

    pub fn is_upstream(&self) -> bool {
        self.status == StatusCode::BAD_GATEWAY
    }

    pub fn stopping() -> Self {
        Refusal::new(Code::Unavailable, "this proxy is stopping; try again").into()
    }

    /// A verdict is final, and so a 403, unless it says to try again.
    pub fn verdict(callee: &str, verdict: CheckResponse) -> Self {
        let reason = check::explain(callee, &verdict);
        let CheckResponse { code, hold, .. } = verdict;
        let status = match code == Code::Unavailable {
            true => StatusCode::SERVICE_UNAVAILABLE,
            false => StatusCode::FORBIDDEN,
        };
        Self { status, code, reason, hold }
    }

    /// A call that the model wrote badly is no fault of the client's request.
    pub fn about_an_answer(self) -> Self {
        if self.code == Code::Invalid || self.code == Code::TooLarge {
            let reason = format!("a tool call of the answer cannot be checked: {}", self.reason);
            return Refusal::new(Code::Denied, reason).into();
        }
        self
    }

    pub fn response(&self, style: Style) -> Response {
        let mut response = Response::new(Body::from(self.body(style).to_string()));
        *response.status_mut() = self.status;
        let may_pass = self.status.is_server_error() || self.code == Code::RateLimited;
        let headers = response.headers_mut();
        set(headers, "content-type", "application/json");
        set(headers, "x-should-retry", if may_pass { "true" } else { "false" });
        set(headers, "x-fleetward-code", &self.code);
        set(headers, "x-fleetward-hold", &self.hold);
        if self.code == Code::Unavailable {
            // So that the next try may reach another replica.
            set(headers, "connection", "close");
        }
        response
    }

    /// The last event of a stream. Clients raise on it, and would take a mere end for success.
    pub fn event(&self, style: Style) -> Bytes {
        let mut body = self.body(style);
        if style == Style::Responses {
            // Some clients look for `error`, and others for these.
            body["type"] = "error".into();
            body["code"] = body["error"]["code"].clone();
            body["message"] = body["error"]["message"].clone();
            body["param"] = Value::Null;
            body["sequence_number"] = u32::MAX.into();
        }
        match style {
            Style::OpenAi | Style::Google => format!("data: {body}\n\n").into(),
            Style::Responses | Style::Anthropic => format!("event: error\ndata: {body}\n\n").into(),
        }
    }

    fn body(&self, style: Style) -> Value {
        let (code, message) = (&self.code, format!("Fleetward: {}", self.reason));
        let (kind, google_status) = match self.status.as_u16() {
            401 => ("authentication_error", "UNAUTHENTICATED"),
            403 => ("permission_error", "PERMISSION_DENIED"),
            413 => ("request_too_large", "INVALID_ARGUMENT"),
            429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
            500.. => ("api_error", "UNAVAILABLE"),
            _ => ("invalid_request_error", "INVALID_ARGUMENT"),
        };
        match style {
            Style::OpenAi | Style::Responses => {
                json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
            }
            Style::Anthropic => {
                json!({ "type": "error", "error": { "type": kind, "message": message, "code": code } })
            }
            Style::Google => json!({ "error": {
                "code": self.status.as_u16(),
                "message": message,
                "status": google_status,
                "details": [{
                    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                    "domain": "fleetward",
                    "reason": code,
                }],
            } }),
        }
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::new(failure.http_status(), failure.0.code.as_str(), failure.0.reason)
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Failure::from(refusal).into()
    }
}
