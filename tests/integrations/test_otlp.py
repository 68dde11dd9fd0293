"""Real instrumentation libraries and exporters."""

import os

import grpc
import pytest
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as OverGrpc
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as OverHttp
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from harness import eventually, exported_by, python
from provider import TOKENS_PER_CALL

STUCK = 'call refund {"order": 7}'
TURNS = 10


@pytest.fixture(params=["grpc", "http"])
def exporter(request, plane):
    def connect(token):
        headers = {"authorization": f"Bearer {token}"}
        if request.param == "grpc":
            return OverGrpc(plane.url, headers=headers)
        return OverHttp(f"{plane.url}/v1/traces", headers=headers)

    return connect


def run_example(plane, provider, agent, **variables):
    env = exported_by("otlp.md", plane) | variables
    env |= {"OTEL_SERVICE_NAME": agent, "OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none"}
    python("examples/otlp/agent.py", STUCK, env=env)


def healthy_spans(provider, agent):
    """One trace from OpenTelemetry's own instrumentation, which by default captures no content."""
    tracing, spans = (
        TracerProvider(resource=Resource({"service.name": agent})),
        InMemorySpanExporter(),
    )
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    client = OpenAI(base_url=provider.url, api_key="none")
    OpenAIInstrumentor().instrument(tracer_provider=tracing)
    try:
        with tracing.get_tracer(__name__).start_as_current_span("task"):
            for page in range(TURNS):
                messages = [{"role": "user", "content": f"Sum up page {page}."}]
                client.chat.completions.create(model="gpt-4o-mini", messages=messages)
    finally:
        OpenAIInstrumentor().uninstrument()
    return spans.get_finished_spans()


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_the_example_is_found_to_loop(plane, provider, protocol):
    agent = f"looping-{protocol}"
    settings = {"OTEL_EXPORTER_OTLP_PROTOCOL": protocol, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    run_example(plane, provider, agent, **settings)
    plane.run_of(agent, tokens=TURNS * TOKENS_PER_CALL)

    def is_escalated():
        rulings = plane.cli("decisions", "--agent", agent, "--verdict", "escalate")["decisions"]
        assert [(it["dimension"], it["step"]) for it in rulings] == [("loop", 7)]

    eventually(is_escalated)


def test_hidden_content_is_no_loop(plane, provider):
    hidden = {"OPENINFERENCE_HIDE_INPUTS": "true", "OPENINFERENCE_HIDE_OUTPUTS": "true"}
    run_example(plane, provider, "discreet", **hidden)
    assert_left_alone(plane, "discreet")


@pytest.mark.parametrize("conventions", ["", "gen_ai_latest_experimental"])
def test_late_and_repeated_spans_count_once(plane, provider, exporter, conventions, monkeypatch):
    monkeypatch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", conventions)
    agent = f"reader-{os.urandom(4).hex()}"
    spans, sender = healthy_spans(provider, agent), exporter(plane.token)
    for batch in [spans[5:8], spans[:8][::-1], spans[5:]]:
        assert sender.export(batch) == SpanExportResult.SUCCESS
    assert_left_alone(plane, agent)


def test_a_wrong_token_is_refused(provider, exporter):
    spans = healthy_spans(provider, "stranger")
    assert exporter("wrong").export(spans) == SpanExportResult.FAILURE


def test_grpc_limits_a_batch_once_it_is_unpacked(plane):
    with grpc.insecure_channel(plane.url.removeprefix("http://")) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        metadata = [("authorization", f"Bearer {plane.token}")]
        with pytest.raises(grpc.RpcError) as refusal:
            export(bytes(33 << 20), metadata=metadata, compression=grpc.Compression.Gzip)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def assert_left_alone(plane, agent):
    run = plane.run_of(agent, state="ended", tokens=TURNS * TOKENS_PER_CALL)["identity"]["run"]
    # A check waits until the detectors have read all that came before it.
    answer = plane.check(agent=agent, run=run, tool="look")
    assert (answer["verdict"], answer["restrictions"]) == ("allow", [])
