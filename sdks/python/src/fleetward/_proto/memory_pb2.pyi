import datetime

from fleetward._proto import decision_pb2 as _decision_pb2
from fleetward._proto import event_pb2 as _event_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BeliefState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BELIEF_STATE_UNSPECIFIED: _ClassVar[BeliefState]
    BELIEF_STATE_UNVERIFIED: _ClassVar[BeliefState]
    BELIEF_STATE_SUPPORTED: _ClassVar[BeliefState]
    BELIEF_STATE_CONTRADICTED: _ClassVar[BeliefState]
    BELIEF_STATE_SUPERSEDED: _ClassVar[BeliefState]
    BELIEF_STATE_HIDDEN: _ClassVar[BeliefState]
    BELIEF_STATE_RESTRICTED: _ClassVar[BeliefState]
    BELIEF_STATE_NORMAL: _ClassVar[BeliefState]
    BELIEF_STATE_PRIVILEGED_ONLY: _ClassVar[BeliefState]
    BELIEF_STATE_BLOCKED: _ClassVar[BeliefState]
    BELIEF_STATE_CLEAN: _ClassVar[BeliefState]
    BELIEF_STATE_SUSPICIOUS: _ClassVar[BeliefState]
    BELIEF_STATE_QUARANTINED: _ClassVar[BeliefState]
    BELIEF_STATE_MALICIOUS: _ClassVar[BeliefState]
    BELIEF_STATE_FRESH: _ClassVar[BeliefState]
    BELIEF_STATE_STALE: _ClassVar[BeliefState]
    BELIEF_STATE_EXPIRED: _ClassVar[BeliefState]

class Authority(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    AUTHORITY_UNSPECIFIED: _ClassVar[Authority]
    AUTHORITY_OPERATOR: _ClassVar[Authority]
    AUTHORITY_OBSERVATION: _ClassVar[Authority]
    AUTHORITY_PROBE: _ClassVar[Authority]
    AUTHORITY_SENTINEL: _ClassVar[Authority]
    AUTHORITY_REFLECTION: _ClassVar[Authority]
    AUTHORITY_CLOCK: _ClassVar[Authority]

class Use(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    USE_UNSPECIFIED: _ClassVar[Use]
    USE_LEARNED: _ClassVar[Use]
    USE_RECALLED: _ClassVar[Use]
    USE_CITED: _ClassVar[Use]
BELIEF_STATE_UNSPECIFIED: BeliefState
BELIEF_STATE_UNVERIFIED: BeliefState
BELIEF_STATE_SUPPORTED: BeliefState
BELIEF_STATE_CONTRADICTED: BeliefState
BELIEF_STATE_SUPERSEDED: BeliefState
BELIEF_STATE_HIDDEN: BeliefState
BELIEF_STATE_RESTRICTED: BeliefState
BELIEF_STATE_NORMAL: BeliefState
BELIEF_STATE_PRIVILEGED_ONLY: BeliefState
BELIEF_STATE_BLOCKED: BeliefState
BELIEF_STATE_CLEAN: BeliefState
BELIEF_STATE_SUSPICIOUS: BeliefState
BELIEF_STATE_QUARANTINED: BeliefState
BELIEF_STATE_MALICIOUS: BeliefState
BELIEF_STATE_FRESH: BeliefState
BELIEF_STATE_STALE: BeliefState
BELIEF_STATE_EXPIRED: BeliefState
AUTHORITY_UNSPECIFIED: Authority
AUTHORITY_OPERATOR: Authority
AUTHORITY_OBSERVATION: Authority
AUTHORITY_PROBE: Authority
AUTHORITY_SENTINEL: Authority
AUTHORITY_REFLECTION: Authority
AUTHORITY_CLOCK: Authority
USE_UNSPECIFIED: Use
USE_LEARNED: Use
USE_RECALLED: Use
USE_CITED: Use

class Belief(_message.Message):
    __slots__ = ("id", "agent", "end_user", "claim", "truth", "retrieval", "security", "freshness", "confidence", "sensitivity", "evidence", "learned_at", "confirmed_at", "moves", "set_aside")
    ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    END_USER_FIELD_NUMBER: _ClassVar[int]
    CLAIM_FIELD_NUMBER: _ClassVar[int]
    TRUTH_FIELD_NUMBER: _ClassVar[int]
    RETRIEVAL_FIELD_NUMBER: _ClassVar[int]
    SECURITY_FIELD_NUMBER: _ClassVar[int]
    FRESHNESS_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    SENSITIVITY_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    LEARNED_AT_FIELD_NUMBER: _ClassVar[int]
    CONFIRMED_AT_FIELD_NUMBER: _ClassVar[int]
    MOVES_FIELD_NUMBER: _ClassVar[int]
    SET_ASIDE_FIELD_NUMBER: _ClassVar[int]
    id: str
    agent: str
    end_user: str
    claim: _event_pb2.Claim
    truth: BeliefState
    retrieval: BeliefState
    security: BeliefState
    freshness: BeliefState
    confidence: float
    sensitivity: _event_pb2.Sensitivity
    evidence: _containers.RepeatedCompositeFieldContainer[Evidence]
    learned_at: _timestamp_pb2.Timestamp
    confirmed_at: _timestamp_pb2.Timestamp
    moves: int
    set_aside: bool
    def __init__(self, id: _Optional[str] = ..., agent: _Optional[str] = ..., end_user: _Optional[str] = ..., claim: _Optional[_Union[_event_pb2.Claim, _Mapping]] = ..., truth: _Optional[_Union[BeliefState, str]] = ..., retrieval: _Optional[_Union[BeliefState, str]] = ..., security: _Optional[_Union[BeliefState, str]] = ..., freshness: _Optional[_Union[BeliefState, str]] = ..., confidence: _Optional[float] = ..., sensitivity: _Optional[_Union[_event_pb2.Sensitivity, str]] = ..., evidence: _Optional[_Iterable[_Union[Evidence, _Mapping]]] = ..., learned_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., confirmed_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., moves: _Optional[int] = ..., set_aside: _Optional[bool] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("source", "trust", "run", "event", "at", "times", "withdrawn")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TRUST_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWN_FIELD_NUMBER: _ClassVar[int]
    source: str
    trust: _event_pb2.Trust
    run: str
    event: str
    at: _timestamp_pb2.Timestamp
    times: int
    withdrawn: bool
    def __init__(self, source: _Optional[str] = ..., trust: _Optional[_Union[_event_pb2.Trust, str]] = ..., run: _Optional[str] = ..., event: _Optional[str] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., times: _Optional[int] = ..., withdrawn: _Optional[bool] = ...) -> None: ...

class BeliefMove(_message.Message):
    __slots__ = ("belief", "number", "to", "authority", "by", "reason", "at")
    BELIEF_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    FROM_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    AUTHORITY_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    belief: str
    number: int
    to: BeliefState
    authority: Authority
    by: str
    reason: str
    at: _timestamp_pb2.Timestamp
    def __init__(self, belief: _Optional[str] = ..., number: _Optional[int] = ..., to: _Optional[_Union[BeliefState, str]] = ..., authority: _Optional[_Union[Authority, str]] = ..., by: _Optional[str] = ..., reason: _Optional[str] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., **kwargs) -> None: ...

class Reliance(_message.Message):
    __slots__ = ("belief", "agent", "run", "how", "at", "event", "tool", "verdict")
    BELIEF_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    HOW_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    belief: str
    agent: str
    run: str
    how: Use
    at: _timestamp_pb2.Timestamp
    event: str
    tool: str
    verdict: _decision_pb2.Verdict
    def __init__(self, belief: _Optional[str] = ..., agent: _Optional[str] = ..., run: _Optional[str] = ..., how: _Optional[_Union[Use, str]] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., event: _Optional[str] = ..., tool: _Optional[str] = ..., verdict: _Optional[_Union[_decision_pb2.Verdict, str]] = ...) -> None: ...

class LearnResponse(_message.Message):
    __slots__ = ("beliefs",)
    BELIEFS_FIELD_NUMBER: _ClassVar[int]
    beliefs: _containers.RepeatedCompositeFieldContainer[Belief]
    def __init__(self, beliefs: _Optional[_Iterable[_Union[Belief, _Mapping]]] = ...) -> None: ...

class RecallRequest(_message.Message):
    __slots__ = ("agent", "run", "end_user", "subject", "relation", "limit")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    END_USER_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    RELATION_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run: str
    end_user: str
    subject: str
    relation: str
    limit: int
    def __init__(self, agent: _Optional[str] = ..., run: _Optional[str] = ..., end_user: _Optional[str] = ..., subject: _Optional[str] = ..., relation: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class RecallResponse(_message.Message):
    __slots__ = ("recalled",)
    RECALLED_FIELD_NUMBER: _ClassVar[int]
    recalled: _containers.RepeatedCompositeFieldContainer[Recalled]
    def __init__(self, recalled: _Optional[_Iterable[_Union[Recalled, _Mapping]]] = ...) -> None: ...

class Recalled(_message.Message):
    __slots__ = ("belief", "uncertain", "contradictions")
    BELIEF_FIELD_NUMBER: _ClassVar[int]
    UNCERTAIN_FIELD_NUMBER: _ClassVar[int]
    CONTRADICTIONS_FIELD_NUMBER: _ClassVar[int]
    belief: Belief
    uncertain: bool
    contradictions: _containers.RepeatedCompositeFieldContainer[Belief]
    def __init__(self, belief: _Optional[_Union[Belief, _Mapping]] = ..., uncertain: _Optional[bool] = ..., contradictions: _Optional[_Iterable[_Union[Belief, _Mapping]]] = ...) -> None: ...

class ListBeliefsRequest(_message.Message):
    __slots__ = ("agent", "run", "subject", "state", "limit")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    run: str
    subject: str
    state: BeliefState
    limit: int
    def __init__(self, agent: _Optional[str] = ..., run: _Optional[str] = ..., subject: _Optional[str] = ..., state: _Optional[_Union[BeliefState, str]] = ..., limit: _Optional[int] = ...) -> None: ...

class ListBeliefsResponse(_message.Message):
    __slots__ = ("beliefs",)
    BELIEFS_FIELD_NUMBER: _ClassVar[int]
    beliefs: _containers.RepeatedCompositeFieldContainer[Belief]
    def __init__(self, beliefs: _Optional[_Iterable[_Union[Belief, _Mapping]]] = ...) -> None: ...

class GetBeliefRequest(_message.Message):
    __slots__ = ("id", "limit")
    ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    id: str
    limit: int
    def __init__(self, id: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class MoveBeliefRequest(_message.Message):
    __slots__ = ("id", "to", "reason", "limit")
    ID_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    id: str
    to: _containers.RepeatedScalarFieldContainer[BeliefState]
    reason: str
    limit: int
    def __init__(self, id: _Optional[str] = ..., to: _Optional[_Iterable[_Union[BeliefState, str]]] = ..., reason: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class BeliefRecord(_message.Message):
    __slots__ = ("belief", "rivals", "moves", "reliance")
    BELIEF_FIELD_NUMBER: _ClassVar[int]
    RIVALS_FIELD_NUMBER: _ClassVar[int]
    MOVES_FIELD_NUMBER: _ClassVar[int]
    RELIANCE_FIELD_NUMBER: _ClassVar[int]
    belief: Belief
    rivals: _containers.RepeatedCompositeFieldContainer[Belief]
    moves: _containers.RepeatedCompositeFieldContainer[BeliefMove]
    reliance: _containers.RepeatedCompositeFieldContainer[Reliance]
    def __init__(self, belief: _Optional[_Union[Belief, _Mapping]] = ..., rivals: _Optional[_Iterable[_Union[Belief, _Mapping]]] = ..., moves: _Optional[_Iterable[_Union[BeliefMove, _Mapping]]] = ..., reliance: _Optional[_Iterable[_Union[Reliance, _Mapping]]] = ...) -> None: ...
