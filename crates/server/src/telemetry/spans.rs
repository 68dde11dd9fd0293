//! What each span says.
//!
//! Only names, ids and numbers go out. A `reason` may quote the agent, so none is ever copied here.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use fleetward_backends::sql::Call;
use fleetward_core::admit::heard;
use fleetward_core::spans::OUR_ROLE;
use fleetward_proto::{Decision, Event, EventKind, Finding, Named, Position, Timestamp};
use opentelemetry::trace::{self, SpanId, SpanKind, Status};
use opentelemetry::{InstrumentationScope, KeyValue, Value};
use opentelemetry_sdk::trace::SpanData;

use super::context::Context;
use crate::Role;

static SCOPE: LazyLock<InstrumentationScope> = LazyLock::new(|| {
    InstrumentationScope::builder("fleetward").with_version(env!("CARGO_PKG_VERSION")).build()
});

/// The `events` topic, as the messaging conventions name it.
pub(super) struct Topic {
    pub(super) system: &'static str,
    pub(super) name: String,
}

/// Where and when a detector read a record.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) position: Position,
    pub(crate) at: Timestamp,
}

/// A span's place in its trace.
#[derive(Clone, Copy)]
pub(super) struct Hop {
    pub(super) parent: Context,
    pub(super) own: Context,
}

impl Hop {
    pub(super) fn below(parent: Context, cause: &[&str]) -> Self {
        Self { parent, own: parent.child(cause).kept() }
    }

    /// It ends where the record is handed to the log, since the record can carry no later time.
    pub(super) fn admission(self, event: &Event, check: Option<&Decision>) -> SpanData {
        let mut about = Attributes::of(Role::Gateway).event(event);
        let mut name = format!("emit {}", event.kind());
        if let Some(check) = check {
            let called = if event.tool.is_empty() { &event.model } else { &event.tool };
            (name, about) = (format!("check {called}").trim_end().into(), about.decision(check));
        }
        let start = heard(event);
        let end = check.and_then(|check| check.decided_at).unwrap_or(start);
        self.span(name, SpanKind::Server, (start, end), about)
    }

    pub(super) fn report(self, finding: &Finding) -> SpanData {
        let (subject, at) = (finding.subject.clone().unwrap_or_default(), finding.at);
        let about = Attributes::of(Role::Gateway).run(&subject.agent, &subject.run);
        let at = at.unwrap_or_default();
        self.span("report finding", SpanKind::Server, (at, at), about)
    }

    /// A record's time in the log: from its hand-over until a detector reads it.
    pub(super) fn transit(self, topic: &Topic, after: &SpanData, reading: Reading) -> SpanData {
        let about = Attributes::of(Role::Gateway).message(topic, "send", reading.position);
        let span = self.span(
            format!("send {}", topic.name),
            SpanKind::Producer,
            (reading.at, reading.at),
            about,
        );
        SpanData { start_time: after.end_time.min(span.end_time), ..span }
    }

    pub(super) fn detection(
        self,
        topic: &Topic,
        reading: Reading,
        findings: &[Finding],
    ) -> SpanData {
        let about = Attributes::of(Role::Detector).message(topic, "process", reading.position);
        let mut span =
            self.span("detect", SpanKind::Consumer, (reading.at, Timestamp::now()), about);
        let raised = |finding| {
            let about = Attributes::default().finding(finding);
            trace::Event::new("fleetward.finding", span.end_time, about.0, 0)
        };
        span.events.events = findings.iter().map(raised).collect();
        span
    }

    pub(super) fn ruling(self, decision: &Decision, stored: Timestamp) -> SpanData {
        let about =
            Attributes::of(Role::Gate).run(&decision.agent, &decision.run).decision(decision);
        let times = (decision.decided_at.unwrap_or(stored), stored);
        self.span(format!("rule {}", decision.verdict()), SpanKind::Consumer, times, about)
    }

    pub(super) fn remediation(self, call: &Call, start: Timestamp, code: tonic::Code) -> SpanData {
        let service = fleetward_proto::remediator_server::SERVICE_NAME;
        let method = if call.undo { "Undo" } else { "Remediate" };
        let subject = call.request.subject.clone().unwrap_or_default();
        let remedy = call.request.remedy.clone().unwrap_or_default();
        let about = Attributes::of(Role::Gate)
            .run(&subject.agent, &subject.run)
            .with("rpc.system", "grpc")
            .with("rpc.service", service)
            .with("rpc.method", method)
            .with("rpc.grpc.status_code", code as i64)
            .text("fleetward.remediator", &call.remediator)
            .with("fleetward.attempt", i64::from(call.attempts))
            .text("fleetward.measure", remedy.measure().name())
            .text("fleetward.restriction.id", &remedy.id)
            .text("fleetward.escalation.id", &call.request.escalation);
        let times = (start, Timestamp::now());
        let span = self.span(format!("{service}/{method}"), SpanKind::Client, times, about);
        match code {
            tonic::Code::Ok => span,
            failure => SpanData { status: Status::error(format!("{failure:?}")), ..span },
        }
    }

    fn span(
        self,
        name: impl Into<Cow<'static, str>>,
        span_kind: SpanKind,
        (start, end): (Timestamp, Timestamp),
        about: Attributes,
    ) -> SpanData {
        let is_entered = matches!(span_kind, SpanKind::Server | SpanKind::Consumer);
        SpanData {
            span_context: self.own.kept().to_otel(false),
            parent_span_id: self.parent.span,
            parent_span_is_remote: is_entered && self.parent.span != SpanId::INVALID,
            span_kind,
            name: name.into(),
            start_time: time(start),
            end_time: time(end.max(start)),
            attributes: about.0,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: SCOPE.clone(),
        }
    }
}

fn time(at: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(at.micros().max(0).unsigned_abs())
}

#[derive(Default)]
struct Attributes(Vec<KeyValue>);

impl Attributes {
    fn of(role: Role) -> Self {
        Self::default().with(OUR_ROLE, role.name())
    }

    fn with(self, key: &'static str, value: impl Into<Value>) -> Self {
        self.maybe(key, Some(value))
    }

    fn maybe(mut self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.0.extend(value.map(|value| KeyValue::new(key, value)));
        self
    }

    fn text(self, key: &'static str, value: &str) -> Self {
        self.maybe(key, (!value.is_empty()).then(|| value.to_owned()))
    }

    fn flag(self, key: &'static str, is_set: bool) -> Self {
        self.maybe(key, is_set.then_some(true))
    }

    fn run(self, agent: &str, run: &str) -> Self {
        self.text("gen_ai.agent.name", agent).text("gen_ai.conversation.id", run)
    }

    /// Usage is not under `gen_ai`, where tools would add it to that of the agent's own span.
    fn event(self, event: &Event) -> Self {
        let operation = match event.kind() {
            EventKind::ToolCall | EventKind::ToolResult => "execute_tool",
            EventKind::ModelCall | EventKind::ModelResponse => "chat",
            _ => "",
        };
        let usage = event.usage;
        self.run(&event.agent, &event.run)
            .text("gen_ai.agent.version", &event.version)
            .text("gen_ai.operation.name", operation)
            .text("gen_ai.tool.name", &event.tool)
            .text("gen_ai.tool.call.id", &event.call_id)
            .text("gen_ai.request.model", &event.model)
            .text("gen_ai.provider.name", &event.provider)
            .text("fleetward.event.id", &event.id)
            .maybe("fleetward.event.ok", event.ok)
            .maybe("fleetward.input_tokens", usage.map(|it| it.input_tokens.cast_signed()))
            .maybe("fleetward.output_tokens", usage.map(|it| it.output_tokens.cast_signed()))
            .maybe("fleetward.cost_micros", event.cost_micros.map(u64::cast_signed))
    }

    fn decision(self, decision: &Decision) -> Self {
        self.text("fleetward.decision.id", &decision.id)
            .text("fleetward.verdict", decision.verdict().name())
            .text("fleetward.rule", &decision.rule)
            .text("fleetward.code", &decision.code)
            .maybe("fleetward.risk", (decision.risk > 0).then_some(i64::from(decision.risk)))
            .text("fleetward.measure", decision.measure().name())
            .text("fleetward.dimension", &decision.dimension)
            .text("fleetward.restriction.id", &decision.restriction)
            .text("fleetward.hold.id", &decision.hold)
            .text("fleetward.policy_version", &decision.policy_version)
            .flag("fleetward.observed", decision.observed)
            .flag("fleetward.detectors_behind", decision.detectors_behind)
            .flag("fleetward.unrecorded", decision.id.is_empty())
    }

    fn finding(self, finding: &Finding) -> Self {
        self.text("fleetward.finding.id", &finding.id)
            .text("fleetward.source", &finding.source)
            .text("fleetward.dimension", &finding.dimension)
            .text("fleetward.status", finding.status().name())
            .with("fleetward.confidence", finding.confidence)
            .with("fleetward.step", i64::from(finding.step))
    }

    fn message(self, topic: &Topic, operation: &'static str, position: Position) -> Self {
        self.with("messaging.system", topic.system)
            .with("messaging.operation.name", operation)
            .with("messaging.operation.type", operation)
            .text("messaging.destination.name", &topic.name)
            .with("messaging.destination.partition.id", position.partition.to_string())
            .with("messaging.kafka.offset", position.offset)
    }
}
