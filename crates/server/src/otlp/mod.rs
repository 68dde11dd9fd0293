//! OTLP in: traces over gRPC and HTTP, recorded as events.

mod grpc;
mod http;
mod messages;
mod runs;

use std::sync::Arc;

use axum::Router;
use axum::routing::post;
use fleetward_core::Refusal;
use fleetward_core::spans::Span;
use fleetward_proto::Code;

use self::messages::{ExportResponse, PartialSuccess};
use self::runs::Runs;
use crate::api::{Failure, Outcome};
use crate::auth::Caller;
use crate::gateway::{Gateway, limit_entries};

/// Each event gets its own copy of its resource's name and labels. This is the most in all.
const MAX_COPIED_BYTES: usize = 128 << 20;

pub(crate) fn routes(gateway: &Arc<Gateway>) -> Router {
    Router::new()
        .route("/v1/traces", post(http::export))
        .route("/opentelemetry.proto.collector.trace.v1.TraceService/Export", post(grpc::export))
        .with_state(Arc::new(Receiver { gateway: Arc::clone(gateway), runs: Runs::default() }))
}

struct Receiver {
    gateway: Arc<Gateway>,
    runs: Runs,
}

impl Receiver {
    /// A batch can be tens of megabytes, so `decode` runs off the threads that answer checks.
    async fn export(
        self: Arc<Self>,
        caller: Arc<Caller>,
        decode: impl FnOnce() -> Result<Vec<Span>, Refusal> + Send + 'static,
    ) -> Outcome<ExportResponse> {
        let (receiver, sender) = (Arc::clone(&self), caller.name().to_owned());
        let reading = tokio::task::spawn_blocking(move || {
            let theirs = within_limits(decode()?)?.into_iter().filter(|span| !span.is_ours());
            let (spans, nameless): (Vec<_>, Vec<_>) = theirs.partition(has_ids);
            Ok::<_, Refusal>((receiver.runs.events(&sender, spans), nameless.len()))
        });
        let stopping = |_| Failure::new(Code::Unavailable, "this gateway is stopping");
        let (events, nameless) = reading.await.map_err(stopping)??;

        let rejected = self.gateway.emit_bulk(&caller, events).await?;
        let rejected_spans = (rejected.len() + nameless) as i64;
        let error_message = rejected.into_iter().next().map_or_else(
            || "a span needs a trace id of 16 bytes and a span id of 8".to_owned(),
            |first| first.reason,
        );
        let partial_success = PartialSuccess { rejected_spans, error_message };
        Ok(ExportResponse { partial_success: (rejected_spans > 0).then_some(partial_success) })
    }
}

fn within_limits(spans: Vec<Span>) -> Result<Vec<Span>, Refusal> {
    limit_entries(spans.len(), "spans")?;
    let by_resource = spans.chunk_by(|one, next| Arc::ptr_eq(&one.resource, &next.resource));
    let copied: usize = by_resource.map(|alike| alike.len() * alike[0].service_bytes()).sum();
    if copied > MAX_COPIED_BYTES {
        return Err(Refusal::too_large(format!(
            "counted for each span, the resources' names and labels are over {MAX_COPIED_BYTES} bytes"
        )));
    }
    Ok(spans)
}

/// Without them, different spans would pass for copies of one.
fn has_ids(span: &Span) -> bool {
    [(&span.trace, 32), (&span.id, 16)].into_iter().all(|(id, digits)| {
        id.len() == digits
            && id.bytes().all(|digit| digit.is_ascii_hexdigit())
            && id.bytes().any(|digit| digit != b'0')
    })
}
