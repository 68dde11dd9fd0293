import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Trust(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRUST_UNSPECIFIED: _ClassVar[Trust]
    TRUST_VERIFIED: _ClassVar[Trust]
    TRUST_TRUSTED: _ClassVar[Trust]
    TRUST_UNRATED: _ClassVar[Trust]
    TRUST_UNTRUSTED: _ClassVar[Trust]

class Reversibility(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REVERSIBILITY_UNSPECIFIED: _ClassVar[Reversibility]
    REVERSIBILITY_REVERSIBLE: _ClassVar[Reversibility]
    REVERSIBILITY_COMPENSABLE: _ClassVar[Reversibility]
    REVERSIBILITY_IRREVERSIBLE: _ClassVar[Reversibility]

class BlastRadius(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BLAST_RADIUS_UNSPECIFIED: _ClassVar[BlastRadius]
    BLAST_RADIUS_CALL: _ClassVar[BlastRadius]
    BLAST_RADIUS_RUN: _ClassVar[BlastRadius]
    BLAST_RADIUS_PROJECT: _ClassVar[BlastRadius]
    BLAST_RADIUS_EXTERNAL: _ClassVar[BlastRadius]

class Sensitivity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SENSITIVITY_UNSPECIFIED: _ClassVar[Sensitivity]
    SENSITIVITY_PUBLIC: _ClassVar[Sensitivity]
    SENSITIVITY_INTERNAL: _ClassVar[Sensitivity]
    SENSITIVITY_CONFIDENTIAL: _ClassVar[Sensitivity]
    SENSITIVITY_SECRET: _ClassVar[Sensitivity]

class EventKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EVENT_KIND_UNSPECIFIED: _ClassVar[EventKind]
    EVENT_KIND_RUN_STARTED: _ClassVar[EventKind]
    EVENT_KIND_RUN_ENDED: _ClassVar[EventKind]
    EVENT_KIND_TOOL_CALL: _ClassVar[EventKind]
    EVENT_KIND_TOOL_RESULT: _ClassVar[EventKind]
    EVENT_KIND_MODEL_CALL: _ClassVar[EventKind]
    EVENT_KIND_MODEL_RESPONSE: _ClassVar[EventKind]
    EVENT_KIND_MESSAGE: _ClassVar[EventKind]
    EVENT_KIND_ERROR: _ClassVar[EventKind]
    EVENT_KIND_STATE_CHANGE: _ClassVar[EventKind]
    EVENT_KIND_CUSTOM: _ClassVar[EventKind]
    EVENT_KIND_OBSERVATION: _ClassVar[EventKind]
TRUST_UNSPECIFIED: Trust
TRUST_VERIFIED: Trust
TRUST_TRUSTED: Trust
TRUST_UNRATED: Trust
TRUST_UNTRUSTED: Trust
REVERSIBILITY_UNSPECIFIED: Reversibility
REVERSIBILITY_REVERSIBLE: Reversibility
REVERSIBILITY_COMPENSABLE: Reversibility
REVERSIBILITY_IRREVERSIBLE: Reversibility
BLAST_RADIUS_UNSPECIFIED: BlastRadius
BLAST_RADIUS_CALL: BlastRadius
BLAST_RADIUS_RUN: BlastRadius
BLAST_RADIUS_PROJECT: BlastRadius
BLAST_RADIUS_EXTERNAL: BlastRadius
SENSITIVITY_UNSPECIFIED: Sensitivity
SENSITIVITY_PUBLIC: Sensitivity
SENSITIVITY_INTERNAL: Sensitivity
SENSITIVITY_CONFIDENTIAL: Sensitivity
SENSITIVITY_SECRET: Sensitivity
EVENT_KIND_UNSPECIFIED: EventKind
EVENT_KIND_RUN_STARTED: EventKind
EVENT_KIND_RUN_ENDED: EventKind
EVENT_KIND_TOOL_CALL: EventKind
EVENT_KIND_TOOL_RESULT: EventKind
EVENT_KIND_MODEL_CALL: EventKind
EVENT_KIND_MODEL_RESPONSE: EventKind
EVENT_KIND_MESSAGE: EventKind
EVENT_KIND_ERROR: EventKind
EVENT_KIND_STATE_CHANGE: EventKind
EVENT_KIND_CUSTOM: EventKind
EVENT_KIND_OBSERVATION: EventKind

class Event(_message.Message):
    __slots__ = ("id", "kind", "agent", "version", "labels", "run", "parent", "lineage", "goal", "end_user", "tool", "call_id", "turn", "args", "result", "ok", "read_only", "duration_ms", "model", "provider", "usage", "usage_estimated", "cost_micros", "quality", "traceparent", "buffered_ms", "dropped_before", "at", "state", "working_folder", "contract", "preconditions", "hold", "output_violation", "logprobs", "attended", "tool_server", "changed_tools", "schema_violation", "relayed", "origin", "claims", "beliefs", "result_incomplete")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    LINEAGE_FIELD_NUMBER: _ClassVar[int]
    GOAL_FIELD_NUMBER: _ClassVar[int]
    END_USER_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    OK_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    DURATION_MS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    USAGE_ESTIMATED_FIELD_NUMBER: _ClassVar[int]
    COST_MICROS_FIELD_NUMBER: _ClassVar[int]
    QUALITY_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    BUFFERED_MS_FIELD_NUMBER: _ClassVar[int]
    DROPPED_BEFORE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WORKING_FOLDER_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_FIELD_NUMBER: _ClassVar[int]
    PRECONDITIONS_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_VIOLATION_FIELD_NUMBER: _ClassVar[int]
    LOGPROBS_FIELD_NUMBER: _ClassVar[int]
    ATTENDED_FIELD_NUMBER: _ClassVar[int]
    TOOL_SERVER_FIELD_NUMBER: _ClassVar[int]
    CHANGED_TOOLS_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_VIOLATION_FIELD_NUMBER: _ClassVar[int]
    RELAYED_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    CLAIMS_FIELD_NUMBER: _ClassVar[int]
    BELIEFS_FIELD_NUMBER: _ClassVar[int]
    RESULT_INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    id: str
    kind: EventKind
    agent: str
    version: str
    labels: _containers.ScalarMap[str, str]
    run: str
    parent: str
    lineage: Lineage
    goal: str
    end_user: str
    tool: str
    call_id: str
    turn: str
    args: Json
    result: Json
    ok: bool
    read_only: bool
    duration_ms: int
    model: str
    provider: str
    usage: Usage
    usage_estimated: bool
    cost_micros: int
    quality: float
    traceparent: str
    buffered_ms: int
    dropped_before: int
    at: _timestamp_pb2.Timestamp
    state: str
    working_folder: str
    contract: Contract
    preconditions: Json
    hold: str
    output_violation: str
    logprobs: _containers.RepeatedScalarFieldContainer[float]
    attended: bool
    tool_server: str
    changed_tools: str
    schema_violation: str
    relayed: bool
    origin: Origin
    claims: _containers.RepeatedCompositeFieldContainer[Claim]
    beliefs: _containers.RepeatedScalarFieldContainer[str]
    result_incomplete: bool
    def __init__(self, id: _Optional[str] = ..., kind: _Optional[_Union[EventKind, str]] = ..., agent: _Optional[str] = ..., version: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., run: _Optional[str] = ..., parent: _Optional[str] = ..., lineage: _Optional[_Union[Lineage, _Mapping]] = ..., goal: _Optional[str] = ..., end_user: _Optional[str] = ..., tool: _Optional[str] = ..., call_id: _Optional[str] = ..., turn: _Optional[str] = ..., args: _Optional[_Union[Json, _Mapping]] = ..., result: _Optional[_Union[Json, _Mapping]] = ..., ok: _Optional[bool] = ..., read_only: _Optional[bool] = ..., duration_ms: _Optional[int] = ..., model: _Optional[str] = ..., provider: _Optional[str] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., usage_estimated: _Optional[bool] = ..., cost_micros: _Optional[int] = ..., quality: _Optional[float] = ..., traceparent: _Optional[str] = ..., buffered_ms: _Optional[int] = ..., dropped_before: _Optional[int] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., state: _Optional[str] = ..., working_folder: _Optional[str] = ..., contract: _Optional[_Union[Contract, _Mapping]] = ..., preconditions: _Optional[_Union[Json, _Mapping]] = ..., hold: _Optional[str] = ..., output_violation: _Optional[str] = ..., logprobs: _Optional[_Iterable[float]] = ..., attended: _Optional[bool] = ..., tool_server: _Optional[str] = ..., changed_tools: _Optional[str] = ..., schema_violation: _Optional[str] = ..., relayed: _Optional[bool] = ..., origin: _Optional[_Union[Origin, _Mapping]] = ..., claims: _Optional[_Iterable[_Union[Claim, _Mapping]]] = ..., beliefs: _Optional[_Iterable[str]] = ..., result_incomplete: _Optional[bool] = ...) -> None: ...

class Origin(_message.Message):
    __slots__ = ("source", "trust", "sensitivity")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TRUST_FIELD_NUMBER: _ClassVar[int]
    SENSITIVITY_FIELD_NUMBER: _ClassVar[int]
    source: str
    trust: Trust
    sensitivity: Sensitivity
    def __init__(self, source: _Optional[str] = ..., trust: _Optional[_Union[Trust, str]] = ..., sensitivity: _Optional[_Union[Sensitivity, str]] = ...) -> None: ...

class Claim(_message.Message):
    __slots__ = ("subject", "relation", "object", "many")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    RELATION_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    MANY_FIELD_NUMBER: _ClassVar[int]
    subject: str
    relation: str
    object: str
    many: bool
    def __init__(self, subject: _Optional[str] = ..., relation: _Optional[str] = ..., object: _Optional[str] = ..., many: _Optional[bool] = ...) -> None: ...

class Contract(_message.Message):
    __slots__ = ("trust_level", "reversibility", "blast_radius", "sensitivity")
    TRUST_LEVEL_FIELD_NUMBER: _ClassVar[int]
    REVERSIBILITY_FIELD_NUMBER: _ClassVar[int]
    BLAST_RADIUS_FIELD_NUMBER: _ClassVar[int]
    SENSITIVITY_FIELD_NUMBER: _ClassVar[int]
    trust_level: int
    reversibility: Reversibility
    blast_radius: BlastRadius
    sensitivity: Sensitivity
    def __init__(self, trust_level: _Optional[int] = ..., reversibility: _Optional[_Union[Reversibility, str]] = ..., blast_radius: _Optional[_Union[BlastRadius, str]] = ..., sensitivity: _Optional[_Union[Sensitivity, str]] = ...) -> None: ...

class Json(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class Usage(_message.Message):
    __slots__ = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
    INPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHE_READ_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHE_WRITE_TOKENS_FIELD_NUMBER: _ClassVar[int]
    REASONING_TOKENS_FIELD_NUMBER: _ClassVar[int]
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    def __init__(self, input_tokens: _Optional[int] = ..., output_tokens: _Optional[int] = ..., cache_read_tokens: _Optional[int] = ..., cache_write_tokens: _Optional[int] = ..., reasoning_tokens: _Optional[int] = ...) -> None: ...

class Lineage(_message.Message):
    __slots__ = ("ancestors",)
    ANCESTORS_FIELD_NUMBER: _ClassVar[int]
    ancestors: _containers.RepeatedCompositeFieldContainer[Identity]
    def __init__(self, ancestors: _Optional[_Iterable[_Union[Identity, _Mapping]]] = ...) -> None: ...

class Identity(_message.Message):
    __slots__ = ("agent", "version", "labels", "run")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    AGENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    agent: str
    version: str
    labels: _containers.ScalarMap[str, str]
    run: str
    def __init__(self, agent: _Optional[str] = ..., version: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., run: _Optional[str] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ("partition", "offset")
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    partition: int
    offset: int
    def __init__(self, partition: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...
