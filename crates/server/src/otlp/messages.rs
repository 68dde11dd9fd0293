//! The fields that we read of `opentelemetry/proto/collector/trace/v1`, which is stable.
//!
//! Strings are read as bytes here, where the generated messages would refuse a whole batch for one
//! that is not UTF-8.

use std::sync::Arc;

use fleetward_core::spans::{self, Attributes};
use fleetward_proto::Timestamp;
use prost::{Message, Oneof};
use serde::Serialize;
use serde_json::Value;

const STATUS_ERROR: i32 = 2;

#[derive(Message)]
pub(super) struct ExportRequest {
    #[prost(message, repeated, tag = "1")]
    resource_spans: Vec<ResourceSpans>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) partial_success: Option<PartialSuccess>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PartialSuccess {
    #[prost(int64, tag = "1")]
    pub(super) rejected_spans: i64,
    #[prost(string, tag = "2")]
    pub(super) error_message: String,
}

/// `google.rpc.Status`, the body of a failure over HTTP.
#[derive(Message, Serialize)]
pub(super) struct RpcStatus {
    #[prost(string, tag = "2")]
    pub(super) message: String,
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, optional, tag = "1")]
    resource: Option<Pairs>,
    #[prost(message, repeated, tag = "2")]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Message)]
struct Span {
    #[prost(bytes, tag = "1")]
    trace_id: Vec<u8>,
    #[prost(bytes, tag = "2")]
    span_id: Vec<u8>,
    #[prost(bytes, tag = "4")]
    parent_span_id: Vec<u8>,
    #[prost(bytes, tag = "5")]
    name: Vec<u8>,
    #[prost(fixed64, tag = "7")]
    start_time_unix_nano: u64,
    #[prost(fixed64, tag = "8")]
    end_time_unix_nano: u64,
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<KeyValue>,
    #[prost(message, optional, tag = "15")]
    status: Option<Status>,
}

#[derive(Message)]
struct Status {
    #[prost(bytes, tag = "2")]
    message: Vec<u8>,
    #[prost(int32, tag = "3")]
    code: i32,
}

/// A `Resource` or a `KeyValueList`.
#[derive(Message)]
struct Pairs {
    #[prost(message, repeated, tag = "1")]
    pairs: Vec<KeyValue>,
}

#[derive(Message)]
struct KeyValue {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Message)]
struct AnyValue {
    #[prost(oneof = "Tagged", tags = "1, 2, 3, 4, 5, 6")]
    value: Option<Tagged>,
}

#[derive(Oneof)]
enum Tagged {
    #[prost(bytes, tag = "1")]
    Text(Vec<u8>),
    #[prost(bool, tag = "2")]
    Bool(bool),
    #[prost(int64, tag = "3")]
    Int(i64),
    #[prost(double, tag = "4")]
    Double(f64),
    #[prost(message, tag = "5")]
    Array(Items),
    #[prost(message, tag = "6")]
    Pairs(Pairs),
}

#[derive(Message)]
struct Items {
    #[prost(message, repeated, tag = "1")]
    items: Vec<AnyValue>,
}

impl ExportRequest {
    pub(super) fn into_spans(self) -> Vec<spans::Span> {
        let time = |nanos: u64| (nanos > 0).then(|| Timestamp::from_micros((nanos / 1000) as i64));
        let groups = self.resource_spans.into_iter().flat_map(|group| {
            let resource = Arc::new(attributes(group.resource.unwrap_or_default().pairs));
            let written = group.scope_spans.into_iter().flat_map(|scope| scope.spans);
            written.map(move |span| spans::Span {
                trace: hex::encode(span.trace_id),
                id: hex::encode(span.span_id),
                parent: hex::encode(span.parent_span_id),
                name: text(span.name),
                resource: Arc::clone(&resource),
                start: time(span.start_time_unix_nano),
                end: time(span.end_time_unix_nano),
                attributes: attributes(span.attributes),
                error: span.status.filter(|it| it.code == STATUS_ERROR).map(|it| text(it.message)),
            })
        });
        groups.collect()
    }
}

/// Strings are read as bytes, so that one which was cut inside a character spoils no batch.
fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into())
}

fn attributes(pairs: Vec<KeyValue>) -> Attributes {
    pairs.into_iter().map(|it| (text(it.key), it.value.map(plain).unwrap_or_default())).collect()
}

fn plain(tagged: AnyValue) -> Value {
    match tagged.value {
        None => Value::Null,
        Some(Tagged::Text(bytes)) => text(bytes).into(),
        Some(Tagged::Bool(value)) => value.into(),
        Some(Tagged::Int(value)) => value.into(),
        Some(Tagged::Double(value)) => value.into(),
        Some(Tagged::Array(Items { items })) => items.into_iter().map(plain).collect(),
        Some(Tagged::Pairs(Pairs { pairs })) => attributes(pairs).into_iter().collect(),
    }
}
