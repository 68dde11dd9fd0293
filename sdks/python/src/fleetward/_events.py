"""What events and calls may say, and their messages."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._content import to_json, without_surrogates
from ._proto import event_pb2

Kind = Literal[
    "run_started",
    "run_ended",
    "tool_call",
    "tool_result",
    "model_call",
    "model_response",
    "message",
    "error",
    "state_change",
    "custom",
]


class Usage(TypedDict, total=False):
    """Token counts. The two totals include the other buckets."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int


class Contract(TypedDict, total=False):
    """How consequential a call is. It can only tighten the tool's configured contract."""

    trust_level: int
    reversibility: Literal["reversible", "compensable", "irreversible"]
    blast_radius: Literal["call", "run", "project", "external"]
    sensitivity: Literal["public", "internal", "confidential", "secret"]


class Outcome(TypedDict, total=False):
    """How a call went. `None` is unknown."""

    ok: bool | None
    usage: Usage | None
    cost_micros: int | None
    quality: float | None
    logprobs: Sequence[float] | None
    duration_ms: int


class EventFields(Outcome, total=False):
    tool: str
    args: object
    call_id: str
    turn: str
    model: str
    provider: str
    state: str
    goal: str
    traceparent: str


class CallFields(TypedDict, total=False):
    """On a call, `usage` and `cost_micros` are the most that it is expected to take."""

    call_id: str
    turn: str
    read_only: bool
    provider: str
    usage: Usage | None
    cost_micros: int | None
    state: str
    working_folder: str
    contract: Contract | None
    hold: str
    traceparent: str


_KINDS = {name.removeprefix("EVENT_KIND_").lower(): it for name, it in event_pb2.EventKind.items()}
_CONTENT = ("args", "result", "preconditions")


def build(kind: Kind, fields: dict[str, Any]) -> event_pb2.Event:
    """Takes over `fields`. Raises if one is unknown or of the wrong type."""
    for name in _CONTENT:
        if (content := fields.get(name)) is not None:
            fields[name] = {"text": to_json(content)}
    if contract := fields.get("contract"):
        fields["contract"] = _enums_in_full(contract)
    number: Any = _KINDS[kind]
    try:
        return event_pb2.Event(kind=number, **fields)
    except ValueError:
        cleaned: dict[str, Any] = {
            name: without_surrogates(it) if isinstance(it, str) else it
            for name, it in fields.items()
        }
        return event_pb2.Event(kind=number, **cleaned)


def build_anyway(kind: Kind, fields: dict[str, Any]) -> event_pb2.Event:
    """As `build`, but content that cannot be written is named, so that the event is not lost."""
    try:
        return build(kind, dict(fields))
    except Exception:
        return build(kind, fields | {name: _writable(fields.get(name)) for name in _CONTENT})


def _writable(content: object) -> object:
    try:
        to_json(content)
    except Exception:
        return f"[a {type(content).__name__} that cannot be written as JSON]"
    return content


def _enums_in_full(contract: Mapping[str, object]) -> dict[str, object]:
    return {
        name: f"{name}_{value}".upper() if isinstance(value, str) else value
        for name, value in contract.items()
    }
