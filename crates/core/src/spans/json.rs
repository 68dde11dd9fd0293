//! The two ways that spans are written as JSON: OTLP's, and that of the SDKs' own exporters.

use std::sync::Arc;

use fleetward_proto::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Attributes, Span};

/// In OTLP any field may be left out or be `null`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OtlpRequest {
    resource_spans: Option<Vec<OtlpResourceSpans>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OtlpResourceSpans {
    resource: Option<OtlpResource>,
    scope_spans: Option<Vec<OtlpScopeSpans>>,
}

#[derive(Deserialize)]
struct OtlpResource {
    attributes: Option<Vec<KeyValue>>,
}

#[derive(Deserialize)]
struct OtlpScopeSpans {
    spans: Option<Vec<OtlpSpan>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OtlpSpan {
    trace_id: Option<String>,
    span_id: Option<String>,
    parent_span_id: Option<String>,
    name: Option<String>,
    start_time_unix_nano: Value,
    end_time_unix_nano: Value,
    attributes: Option<Vec<KeyValue>>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KeyValue {
    key: Option<String>,
    value: Value,
}

#[derive(Deserialize)]
struct SdkList {
    spans: Vec<SdkSpan>,
}

#[derive(Deserialize)]
struct SdkSpan {
    name: Option<String>,
    context: SdkContext,
    parent_id: Option<Box<RawValue>>,
    #[serde(default)]
    start_time: Value,
    #[serde(default)]
    end_time: Value,
    attributes: Option<Attributes>,
    #[serde(default)]
    status: Status,
    #[serde(default)]
    resource: Value,
}

#[derive(Deserialize)]
struct SdkContext {
    /// Hexadecimal, or a number too large for `Value` to keep exactly.
    trace_id: Box<RawValue>,
    span_id: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(alias = "status_code")]
    code: Value,
    #[serde(alias = "description")]
    message: Option<String>,
}

pub fn parse_otlp(text: &str) -> serde_json::Result<Vec<Span>> {
    let request: OtlpRequest = crate::json::parse(text)?;
    let id = |written: Option<String>| written.unwrap_or_default().to_ascii_lowercase();
    let mut spans = Vec::new();
    for group in request.resource_spans.unwrap_or_default() {
        let resource = Arc::new(attributes(group.resource.and_then(|it| it.attributes)));
        let scopes = group.scope_spans.unwrap_or_default().into_iter();
        spans.extend(scopes.flat_map(|scope| scope.spans.unwrap_or_default()).map(|span| Span {
            trace: id(span.trace_id),
            id: id(span.span_id),
            parent: id(span.parent_span_id),
            name: span.name.unwrap_or_default(),
            resource: Arc::clone(&resource),
            start: time(&span.start_time_unix_nano),
            end: time(&span.end_time_unix_nano),
            attributes: attributes(span.attributes),
            error: span.status.and_then(Status::error),
        }));
    }
    Ok(spans)
}

pub(crate) fn parse_sdk_list(text: &str) -> serde_json::Result<Vec<Span>> {
    Ok(serde_json::from_str::<SdkList>(text)?.spans.into_iter().map(Span::from).collect())
}

pub(crate) fn parse_sdk(text: &str) -> serde_json::Result<Vec<Span>> {
    Ok(vec![serde_json::from_str::<SdkSpan>(text)?.into()])
}

impl From<SdkSpan> for Span {
    fn from(span: SdkSpan) -> Self {
        let id = |written: &RawValue, digits: usize| match written.get().parse::<u128>() {
            Ok(number) => format!("{number:0digits$x}"),
            Err(_) => written.get().trim_matches('"').trim_start_matches("0x").to_owned(),
        };
        let span_id = |written: Option<Box<RawValue>>| written.map(|it| id(&it, 16));
        let resource = Attributes::deserialize(&span.resource["attributes"]);
        Self {
            trace: id(&span.context.trace_id, 32),
            id: span_id(span.context.span_id).unwrap_or_default(),
            parent: span_id(span.parent_id).unwrap_or_default(),
            name: span.name.unwrap_or_default(),
            resource: Arc::new(resource.unwrap_or_default()),
            start: time(&span.start_time),
            end: time(&span.end_time),
            attributes: span.attributes.unwrap_or_default(),
            error: span.status.error(),
        }
    }
}

impl Status {
    fn error(self) -> Option<String> {
        let named = self.code.as_str().is_some_and(|code| code.to_lowercase().ends_with("error"));
        (named || self.code == 2).then(|| self.message.unwrap_or_default())
    }
}

/// From nanoseconds, as a number or a string, or from RFC 3339.
fn time(written: &Value) -> Option<Timestamp> {
    let nanos = written.as_i64().or_else(|| written.as_str()?.parse().ok());
    let stated = || written.as_str()?.parse::<jiff::Timestamp>().ok().map(Timestamp::from);
    let nanos = nanos.filter(|nanos| *nanos > 0);
    nanos.map(|nanos| Timestamp::from_micros(nanos / 1000)).or_else(stated)
}

fn attributes(pairs: Option<Vec<KeyValue>>) -> Attributes {
    pairs.into_iter().flatten().filter_map(|pair| Some((pair.key?, plain(&pair.value)))).collect()
}

/// An `AnyValue` without its tags. Fields that are not known are ignored.
fn plain(tagged: &Value) -> Value {
    let entry = |pair: &Value| Some((pair["key"].as_str()?.to_owned(), plain(&pair["value"])));
    let untag = |(tag, value): (&String, &Value)| {
        let items = || value["values"].as_array().into_iter().flatten();
        match (tag.as_str(), value) {
            (_, Value::Null) => None,
            ("intValue" | "doubleValue", Value::String(digits)) => {
                digits.parse().ok().map(Value::Number)
            }
            ("stringValue" | "boolValue" | "intValue" | "doubleValue", _) => Some(value.clone()),
            ("arrayValue", _) => Some(items().map(plain).collect()),
            ("kvlistValue", _) => Some(items().filter_map(entry).collect()),
            _ => None,
        }
    };
    tagged.as_object().into_iter().flatten().find_map(untag).unwrap_or_default()
}
