//! OpenTelemetry out: one trace from the agent's span to the call of a remediator.
//!
//! Whether an event matters is known only once the detectors have read it. So the gateway exports
//! nothing: a record carries its times, span ids derive from its ids, and the detector that reads it
//! writes the whole chain so far. That keeps every intervention with all its parents, whatever was
//! sampled, and keeps the work off the paths of `emit` and `check`.

mod context;
mod export;
mod settings;
mod spans;

use fleetward_backends::sql::Call;
use fleetward_backends::{Location, log};
use fleetward_proto::{Admitted, Decision, Event, Finding, RemediateRequest, Timestamp, Verdict};
use opentelemetry::trace::{SpanKind, TraceContextExt};
use opentelemetry_sdk::trace::{self, SamplingDecision, ShouldSample, SpanData};
use tonic::Request;

pub(crate) use self::context::CallerSpan;
use self::context::{Context, TRACEPARENT, normalised};
use self::export::{Export, Queue, Worth};
use self::settings::Batching;
pub(crate) use self::spans::Reading;
use self::spans::{Hop, Topic};
use crate::metrics::Metrics;

/// While nothing is exported, records and calls just pass the agent's own context on.
pub(crate) struct Traces(Option<Tracer>);

struct Tracer {
    queue: Queue,
    sampler: Box<dyn ShouldSample>,
    topic: Topic,
}

/// A ruling whose span waits for its transaction to commit.
pub(crate) struct Ruled(Hop, Decision);

impl Traces {
    /// With the task that must run for spans to leave, if any are to.
    pub(crate) fn from_env(location: &Location, metrics: &Metrics) -> (Self, Option<Export>) {
        let Some(exporter) = settings::exporter() else { return (Self(None), None) };
        let (queue, export) = Export::new(exporter, Batching::from_env(), &metrics.spans);
        let (sampler, events) = (trace::Config::default().sampler, log::Topic::Events.name());
        let topic = match location {
            Location::Cluster(it) => {
                Topic { system: "kafka", name: format!("{}.{events}", it.prefix) }
            }
            Location::Embedded(_) => Topic { system: "sqlite", name: events.into() },
        };
        tracing::info!(?sampler, "traces are exported");
        (Self(Some(Tracer { queue, sampler, topic })), Some(export))
    }

    /// A verdict with its place in the trace.
    pub(crate) fn checked(&self, call: &Event, check: Decision) -> Decision {
        let traceparent = match &self.0 {
            Some(tracer) => tracer.admission(call, Some(&check)).own.to_string(),
            None => normalised(&call.traceparent),
        };
        Decision { traceparent, ..check }
    }

    /// No detector will read an answer that is not in the log, so its span goes from here.
    pub(crate) fn unrecorded(&self, call: &Event, check: &Decision) {
        let Some(tracer) = &self.0 else { return };
        let parent = tracer.admission(call, Some(check)).parent;
        let hop =
            Hop::below(parent, &[&call.id, &check.decided_at.unwrap_or_default().to_string()]);
        tracer.queue.offer(Worth::Refusal, || [hop.admission(call, Some(check))]);
    }

    /// A detector has read an event, and has raised these findings, if any.
    pub(crate) fn detected(&self, admitted: &Admitted, reading: Reading, findings: &mut [Finding]) {
        let (Some(tracer), Some(event)) = (&self.0, &admitted.event) else {
            return pass_on(findings);
        };
        let check = admitted.decision.as_ref();
        let hop = tracer.admission(event, check);
        let worth = if !findings.is_empty() {
            Worth::Finding
        } else if check.is_some_and(is_refusal) {
            Worth::Refusal
        } else if hop.own.sampled {
            Worth::Sampled
        } else {
            return;
        };
        tracer.up_to_detection(worth, hop, || hop.admission(event, check), reading, findings);
    }

    /// A detector has read a finding that was made elsewhere.
    pub(crate) fn relayed(&self, finding: &mut Finding, reading: Reading) {
        let Some(tracer) = &self.0 else { return pass_on(std::slice::from_mut(finding)) };
        let hop = Hop::below(Context::above(&finding.traceparent, &[&finding.id]), &[&finding.id]);
        let (report, findings) = (hop.report(finding), std::slice::from_mut(finding));
        tracer.up_to_detection(Worth::Finding, hop, || report, reading, findings);
    }

    /// Gives a ruling its place in the trace. The findings of one event share a span.
    pub(crate) fn ruling(&self, decision: &mut Decision, findings: &[Finding]) -> Option<Ruled> {
        let above = findings.first().map_or("", |finding| &finding.traceparent);
        if self.0.is_none() {
            decision.traceparent = normalised(above);
            return None;
        }
        let hop = Hop::below(Context::above(above, &[&decision.id]), &[&decision.id]);
        decision.traceparent = hop.own.to_string();
        Some(Ruled(hop, decision.clone()))
    }

    pub(crate) fn committed(&self, rulings: impl IntoIterator<Item = Ruled>) {
        let Some(tracer) = &self.0 else { return };
        let now = Timestamp::now();
        for Ruled(hop, decision) in rulings {
            tracer.queue.offer(Worth::Finding, || [hop.ruling(&decision, now)]);
        }
    }

    /// This attempt at a call, with its `traceparent` in the message and in the metadata.
    pub(crate) fn request(&self, call: &Call) -> Request<RemediateRequest> {
        let mut request = Request::new(call.request.clone());
        if self.0.is_some() {
            request.get_mut().traceparent = attempt(call).own.to_string();
        }
        let traceparent = Some(&request.get_ref().traceparent).filter(|it| !it.is_empty());
        if let Some(value) = traceparent.and_then(|it| it.parse().ok()) {
            request.metadata_mut().insert(TRACEPARENT, value);
        }
        request
    }

    pub(crate) fn called(&self, call: &Call, started: Timestamp, code: tonic::Code) {
        let Some(tracer) = &self.0 else { return };
        tracer.queue.offer(Worth::Finding, || [attempt(call).remediation(call, started, code)]);
    }
}

impl Tracer {
    /// The gateway's span. Each answer to a check that is asked again has its own.
    fn admission(&self, event: &Event, check: Option<&Decision>) -> Hop {
        let Event { agent, run, id, traceparent, .. } = event;
        let parent = Context::above(traceparent, &[agent, run, id]);
        let own = match check {
            Some(check) => parent.child(&[&check.id]),
            None => parent.child(&[agent, run, id]),
        };
        let sampled = check.is_some_and(is_refusal) || self.samples(parent);
        Hop { parent, own: Context { sampled, ..own } }
    }

    fn samples(&self, parent: Context) -> bool {
        let span = Some(parent.to_otel(true)).filter(|span| span.is_valid());
        let cx = span.map(|span| opentelemetry::Context::new().with_remote_span_context(span));
        let result =
            self.sampler.should_sample(cx.as_ref(), parent.trace, "", &SpanKind::Server, &[], &[]);
        result.decision == SamplingDecision::RecordAndSample
    }

    fn up_to_detection(
        &self,
        worth: Worth,
        gateway: Hop,
        first: impl FnOnce() -> SpanData,
        reading: Reading,
        findings: &mut [Finding],
    ) {
        let log = Hop::below(gateway.own, &["send"]);
        let detector = Hop::below(log.own, &["detect"]);
        findings.iter_mut().for_each(|finding| finding.traceparent = detector.own.to_string());
        self.queue.offer(worth, || {
            let first = first();
            let transit = log.transit(&self.topic, &first, reading);
            [first, transit, detector.detection(&self.topic, reading, findings)]
        });
    }
}

/// In observe mode, also what would have been one.
fn is_refusal(check: &Decision) -> bool {
    check.verdict() != Verdict::Allow
}

fn attempt(call: &Call) -> Hop {
    let key = &call.request.idempotency_key;
    Hop::below(
        Context::above(&call.request.traceparent, &[key]),
        &[key, &call.attempts.to_string()],
    )
}

fn pass_on(findings: &mut [Finding]) {
    findings.iter_mut().for_each(|finding| finding.traceparent = normalised(&finding.traceparent));
}
