"""What events and calls may say, and their messages."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._beliefs import Belief, Claim, Recalled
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
    "observation",
]
Sensitivity = Literal["public", "internal", "confidential", "secret"]
#: Beliefs, or their ids.
Cited = Iterable[Belief | Recalled | str]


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
    sensitivity: Sensitivity


class Origin(TypedDict, total=False):
    """Where input comes from. It can only tighten what the policy says of the source."""

    #: The name of an outside input, such as `billing-webhook`. A result's source is its tool.
    source: str
    trust: Literal["trusted", "unrated", "untrusted"]
    sensitivity: Sensitivity


class Outcome(TypedDict, total=False):
    """How a call went. `None` is unknown."""

    ok: bool | None
    usage: Usage | None
    cost_micros: int | None
    quality: float | None
    logprobs: Sequence[float] | None
    duration_ms: int
    origin: Origin | None
    #: Statements for which the result is the evidence.
    claims: Sequence[Claim]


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
    #: The call is held if one of them is in doubt.
    beliefs: Cited | Callable[[], Cited | Awaitable[Cited]]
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
    if origin := fields.get("origin"):
        named = {name: it for name, it in origin.items() if name != "source"}
        fields["origin"] = {**origin, **_enums_in_full(named)}
    if claims := fields.get("claims"):
        fields["claims"] = [_claim(Claim(*claim)) for claim in claims]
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
        writable = {name: _writable(fields.get(name)) for name in _CONTENT}
        is_incomplete = writable["result"] is not fields.get("result")
        return build(kind, fields | writable | {"result_incomplete": is_incomplete})


def ids_of(cited: Cited) -> list[str]:
    # A lone id would otherwise be taken for its letters.
    all = [cited] if isinstance(cited, str | Belief | Recalled) else cited
    beliefs = (it.belief if isinstance(it, Recalled) else it for it in all)
    return [it.id if isinstance(it, Belief) else it for it in beliefs]


def _claim(claim: Claim) -> event_pb2.Claim:
    subject, relation, object = (without_surrogates(str(part)) for part in claim[:3])
    return event_pb2.Claim(subject=subject, relation=relation, object=object, many=claim.many)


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
