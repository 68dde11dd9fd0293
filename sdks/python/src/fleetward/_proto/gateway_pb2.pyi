import datetime

from fleetward._proto import decision_pb2 as _decision_pb2
from fleetward._proto import event_pb2 as _event_pb2
from fleetward._proto import hold_pb2 as _hold_pb2
from fleetward._proto import memory_pb2 as _memory_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class OutageRule(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTAGE_RULE_UNSPECIFIED: _ClassVar[OutageRule]
    OUTAGE_RULE_READS: _ClassVar[OutageRule]
    OUTAGE_RULE_ALLOW: _ClassVar[OutageRule]
    OUTAGE_RULE_DENY: _ClassVar[OutageRule]
OUTAGE_RULE_UNSPECIFIED: OutageRule
OUTAGE_RULE_READS: OutageRule
OUTAGE_RULE_ALLOW: OutageRule
OUTAGE_RULE_DENY: OutageRule

class EmitRequest(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    def __init__(self, events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ...) -> None: ...

class EmitResponse(_message.Message):
    __slots__ = ("accepted", "rejected", "position")
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    accepted: int
    rejected: _containers.RepeatedCompositeFieldContainer[Rejection]
    position: _event_pb2.Position
    def __init__(self, accepted: _Optional[int] = ..., rejected: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ..., position: _Optional[_Union[_event_pb2.Position, _Mapping]] = ...) -> None: ...

class Rejection(_message.Message):
    __slots__ = ("index", "code", "reason")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    index: int
    code: str
    reason: str
    def __init__(self, index: _Optional[int] = ..., code: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class ObserveResponse(_message.Message):
    __slots__ = ("emitted", "restrictions", "detectors_behind")
    EMITTED_FIELD_NUMBER: _ClassVar[int]
    RESTRICTIONS_FIELD_NUMBER: _ClassVar[int]
    DETECTORS_BEHIND_FIELD_NUMBER: _ClassVar[int]
    emitted: EmitResponse
    restrictions: _containers.RepeatedCompositeFieldContainer[_decision_pb2.Restriction]
    detectors_behind: bool
    def __init__(self, emitted: _Optional[_Union[EmitResponse, _Mapping]] = ..., restrictions: _Optional[_Iterable[_Union[_decision_pb2.Restriction, _Mapping]]] = ..., detectors_behind: _Optional[bool] = ...) -> None: ...

class CheckRequest(_message.Message):
    __slots__ = ("event", "pending")
    EVENT_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    event: _event_pb2.Event
    pending: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    def __init__(self, event: _Optional[_Union[_event_pb2.Event, _Mapping]] = ..., pending: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ...) -> None: ...

class CheckResponse(_message.Message):
    __slots__ = ("verdict", "reason", "code", "rule", "check", "decision", "restrictions", "unrecorded", "detectors_behind", "rejected", "risk", "hold", "deadline", "policy_version", "observed", "outage")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    RESTRICTIONS_FIELD_NUMBER: _ClassVar[int]
    UNRECORDED_FIELD_NUMBER: _ClassVar[int]
    DETECTORS_BEHIND_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    OUTAGE_FIELD_NUMBER: _ClassVar[int]
    verdict: _decision_pb2.Verdict
    reason: str
    code: str
    rule: str
    check: str
    decision: str
    restrictions: _containers.RepeatedCompositeFieldContainer[_decision_pb2.Restriction]
    unrecorded: bool
    detectors_behind: bool
    rejected: _containers.RepeatedCompositeFieldContainer[Rejection]
    risk: int
    hold: str
    deadline: _timestamp_pb2.Timestamp
    policy_version: str
    observed: _decision_pb2.Verdict
    outage: OutageRule
    def __init__(self, verdict: _Optional[_Union[_decision_pb2.Verdict, str]] = ..., reason: _Optional[str] = ..., code: _Optional[str] = ..., rule: _Optional[str] = ..., check: _Optional[str] = ..., decision: _Optional[str] = ..., restrictions: _Optional[_Iterable[_Union[_decision_pb2.Restriction, _Mapping]]] = ..., unrecorded: _Optional[bool] = ..., detectors_behind: _Optional[bool] = ..., rejected: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ..., risk: _Optional[int] = ..., hold: _Optional[str] = ..., deadline: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., policy_version: _Optional[str] = ..., observed: _Optional[_Union[_decision_pb2.Verdict, str]] = ..., outage: _Optional[_Union[OutageRule, str]] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("add", "remove")
    ADD_FIELD_NUMBER: _ClassVar[int]
    REMOVE_FIELD_NUMBER: _ClassVar[int]
    add: _containers.RepeatedCompositeFieldContainer[Watched]
    remove: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, add: _Optional[_Iterable[_Union[Watched, _Mapping]]] = ..., remove: _Optional[_Iterable[int]] = ...) -> None: ...

class Watched(_message.Message):
    __slots__ = ("handle", "identity", "lineage")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    LINEAGE_FIELD_NUMBER: _ClassVar[int]
    handle: int
    identity: _event_pb2.Identity
    lineage: _event_pb2.Lineage
    def __init__(self, handle: _Optional[int] = ..., identity: _Optional[_Union[_event_pb2.Identity, _Mapping]] = ..., lineage: _Optional[_Union[_event_pb2.Lineage, _Mapping]] = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ("standings",)
    STANDINGS_FIELD_NUMBER: _ClassVar[int]
    standings: _containers.RepeatedCompositeFieldContainer[Standing]
    def __init__(self, standings: _Optional[_Iterable[_Union[Standing, _Mapping]]] = ...) -> None: ...

class Standing(_message.Message):
    __slots__ = ("handle", "restrictions", "outage", "rejected")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    RESTRICTIONS_FIELD_NUMBER: _ClassVar[int]
    OUTAGE_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    handle: int
    restrictions: _containers.RepeatedCompositeFieldContainer[_decision_pb2.Restriction]
    outage: OutageRule
    rejected: Rejection
    def __init__(self, handle: _Optional[int] = ..., restrictions: _Optional[_Iterable[_Union[_decision_pb2.Restriction, _Mapping]]] = ..., outage: _Optional[_Union[OutageRule, str]] = ..., rejected: _Optional[_Union[Rejection, _Mapping]] = ...) -> None: ...

class AcknowledgeRequest(_message.Message):
    __slots__ = ("acknowledgements",)
    ACKNOWLEDGEMENTS_FIELD_NUMBER: _ClassVar[int]
    acknowledgements: _containers.RepeatedCompositeFieldContainer[Acknowledgement]
    def __init__(self, acknowledgements: _Optional[_Iterable[_Union[Acknowledgement, _Mapping]]] = ...) -> None: ...

class AcknowledgeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Acknowledgement(_message.Message):
    __slots__ = ("restriction", "agent", "run", "instance")
    RESTRICTION_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    restriction: str
    agent: str
    run: str
    instance: str
    def __init__(self, restriction: _Optional[str] = ..., agent: _Optional[str] = ..., run: _Optional[str] = ..., instance: _Optional[str] = ...) -> None: ...

class SetSeverityRequest(_message.Message):
    __slots__ = ("scope", "score", "reason")
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    scope: _decision_pb2.Scope
    score: float
    reason: str
    def __init__(self, scope: _Optional[_Union[_decision_pb2.Scope, _Mapping]] = ..., score: _Optional[float] = ..., reason: _Optional[str] = ...) -> None: ...
