//! The two ways that spans are written as JSON: OTLP's, and that of the SDKs' own exporters.

use std::collections::BTreeMap;

use fleetward_proto::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Span;

const SERVICE: &str = "service.name";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OtlpRequest {
    resource_spans: Vec<OtlpResourceSpans>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OtlpResourceSpans {
    resource: OtlpResource,
    scope_spans: Vec<OtlpScopeSpans>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OtlpResource {
    attributes: Vec<KeyValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OtlpScopeSpans {
    spans: Vec<OtlpSpan>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OtlpSpan {
    trace_id: String,
    start_time_unix_nano: Value,
    end_time_unix_nano: Value,
    attributes: Vec<KeyValue>,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KeyValue {
    key: String,
    value: Value,
}

#[derive(Deserialize)]
struct SdkList {
    spans: Vec<SdkSpan>,
}

#[derive(Deserialize)]
struct SdkSpan {
    context: SdkContext,
    #[serde(default)]
    start_time: Value,
    #[serde(default)]
    end_time: Value,
    attributes: Option<BTreeMap<String, Value>>,
    #[serde(default)]
    status: Status,
    #[serde(default)]
    resource: Value,
}

#[derive(Deserialize)]
struct SdkContext {
    /// Hexadecimal, or a number too large for `Value` to keep exactly.
    trace_id: Box<RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    #[serde(alias = "status_code")]
    code: Value,
    #[serde(alias = "description")]
    message: Option<String>,
}

pub(in crate::replay) fn parse_otlp(text: &str) -> serde_json::Result<Vec<Span>> {
    let mut spans = Vec::new();
    for group in serde_json::from_str::<OtlpRequest>(text)?.resource_spans {
        let service = attributes(group.resource.attributes).remove(SERVICE);
        let written = group.scope_spans.into_iter().flat_map(|scope| scope.spans);
        spans.extend(written.map(|span| Span {
            trace: span.trace_id,
            service: service.clone(),
            start: time(&span.start_time_unix_nano),
            end: time(&span.end_time_unix_nano),
            attributes: attributes(span.attributes),
            error: span.status.error(),
        }));
    }
    Ok(spans)
}

pub(in crate::replay) fn parse_sdk_list(text: &str) -> serde_json::Result<Vec<Span>> {
    Ok(serde_json::from_str::<SdkList>(text)?.spans.into_iter().map(Span::from).collect())
}

pub(in crate::replay) fn parse_sdk(text: &str) -> serde_json::Result<Vec<Span>> {
    Ok(vec![serde_json::from_str::<SdkSpan>(text)?.into()])
}

impl From<SdkSpan> for Span {
    fn from(span: SdkSpan) -> Self {
        let written = span.context.trace_id.get();
        let trace = match written.parse::<u128>() {
            Ok(number) => format!("{number:032x}"),
            Err(_) => written.trim_matches('"').trim_start_matches("0x").to_owned(),
        };
        Self {
            trace,
            service: span.resource["attributes"].get(SERVICE).cloned(),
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
    nanos.map(|nanos| Timestamp::from_micros(nanos / 1000)).or_else(stated)
}

fn attributes(pairs: Vec<KeyValue>) -> BTreeMap<String, Value> {
    pairs.into_iter().map(|pair| (pair.key, plain(&pair.value))).collect()
}

/// An `AnyValue` without its tags.
fn plain(tagged: &Value) -> Value {
    let Some((tag, value)) = tagged.as_object().and_then(|fields| fields.iter().next()) else {
        return Value::Null;
    };
    let items = || value["values"].as_array().into_iter().flatten();
    let entry = |pair: &Value| Some((pair["key"].as_str()?.to_owned(), plain(&pair["value"])));
    match (tag.as_str(), value.as_str()) {
        ("intValue", Some(digits)) => digits.parse::<i64>().map_or(Value::Null, Value::from),
        ("arrayValue", _) => items().map(plain).collect(),
        ("kvlistValue", _) => items().filter_map(entry).collect(),
        _ => value.clone(),
    }
}
