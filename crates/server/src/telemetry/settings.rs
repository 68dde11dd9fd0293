//! The standard `OTEL_*` variables. The libraries read those that are not named here.
//!
//! Platforms set them for every process alike, so a bad one is logged and never stops the plane.

use std::num::{NonZeroU32, ParseIntError};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_otlp::{
    ExporterBuildError, Protocol, SpanExporter, WithExportConfig, WithTonicConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanExporter as _;
use tonic::transport::ClientTlsConfig;

pub(super) struct Batching {
    /// How many sampled spans may wait.
    pub(super) queue: usize,
    pub(super) batch: usize,
    /// How long a span waits for its batch to fill.
    pub(super) delay: Duration,
}

impl Batching {
    pub(super) fn from_env() -> Self {
        Self {
            queue: number("OTEL_BSP_MAX_QUEUE_SIZE", 8192) as usize,
            batch: number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512) as usize,
            delay: Duration::from_millis(number("OTEL_BSP_SCHEDULE_DELAY", 1000).into()),
        }
    }
}

/// `None` unless traces are asked for.
pub(super) fn exporter() -> Option<SpanExporter> {
    let is_wanted = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|name| name.trim() == "otlp"),
        None => otlp("ENDPOINT").is_some(),
    };
    if !is_wanted || variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return None;
    }
    let mut exporter = connect()
        .map_err(|error| fleetward_core::admit::note(error.to_string()))
        .inspect_err(|error| tracing::error!(%error, "no traces will be exported"))
        .ok()?;
    exporter.set_resource(&resource());
    Some(exporter)
}

fn connect() -> Result<SpanExporter, ExporterBuildError> {
    let http = || SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary).build();
    match otlp("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => http(),
        Some("grpc") => {
            let grpc = SpanExporter::builder().with_tonic();
            if otlp("ENDPOINT").is_none_or(|endpoint| endpoint.starts_with("http://")) {
                return grpc.build();
            }
            // Left to itself, the exporter trusts no authority at all.
            grpc.with_tls_config(ClientTlsConfig::new().with_enabled_roots()).build()
        }
        Some(other) => {
            tracing::warn!("OTEL_EXPORTER_OTLP_PROTOCOL is `{other}`; http/protobuf is sent");
            http()
        }
    }
}

fn resource() -> Resource {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let ours = [
        KeyValue::new("service.name", "fleetward"),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", format!("{host}:{}", std::process::id())),
    ];
    let detected = Resource::builder().build();
    let given = detected
        .iter()
        .filter(|(_, value)| !value.as_str().starts_with("unknown_service"))
        .map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    Resource::builder_empty().with_attributes(ours).with_attributes(given).build()
}

/// A setting for traces wins over the one for all signals.
fn otlp(setting: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

fn number(name: &str, default: u32) -> u32 {
    let parsed = variable(name).and_then(|written| {
        let unusable =
            |error: &ParseIntError| tracing::warn!(%error, "{name} is ignored; {default} is used");
        written.parse::<NonZeroU32>().inspect_err(unusable).ok()
    });
    parsed.map_or(default, NonZeroU32::get)
}

/// In lower case. An empty one is not set.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_lowercase()).filter(|value| !value.is_empty())
}
