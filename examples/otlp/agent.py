"""An agent that knows nothing of Fleetward: it only exports OpenInference spans.

Its one tool always fails, so a model that keeps calling it is found to be in a loop. See
docs/otlp.md for the variables to set.

    python agent.py 'Refund order 7.'
"""

import os
import sys

from openai import OpenAI
from openinference.instrumentation import OITracer, TraceConfig
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

if os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc":
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
else:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

MOST_TURNS = 10
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "refund",
            "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}},
        },
    }
]

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
OpenAIInstrumentor().instrument(tracer_provider=provider)
tracer = OITracer(provider.get_tracer(__name__), TraceConfig())


@tracer.tool
def refund(arguments: str) -> str:
    return "Error: the order is locked"


@tracer.agent
def work(goal: str) -> str:
    client, messages = OpenAI(), [{"role": "user", "content": goal}]
    for _ in range(MOST_TURNS):
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = refund(call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "I give up."


print(work(sys.argv[1]))
