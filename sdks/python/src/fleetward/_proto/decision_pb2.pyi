import datetime

from fleetward._proto import event_pb2 as _event_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FindingStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FINDING_STATUS_UNSPECIFIED: _ClassVar[FindingStatus]
    FINDING_STATUS_DEGRADED: _ClassVar[FindingStatus]
    FINDING_STATUS_FAILING: _ClassVar[FindingStatus]
    FINDING_STATUS_HEALTHY: _ClassVar[FindingStatus]
    FINDING_STATUS_UNKNOWN: _ClassVar[FindingStatus]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_ALLOW: _ClassVar[Verdict]
    VERDICT_HOLD: _ClassVar[Verdict]
    VERDICT_DENY: _ClassVar[Verdict]
    VERDICT_WARN: _ClassVar[Verdict]
    VERDICT_REMEDIATE: _ClassVar[Verdict]
    VERDICT_ESCALATE: _ClassVar[Verdict]
    VERDICT_RESTRICT: _ClassVar[Verdict]
    VERDICT_LIFT: _ClassVar[Verdict]
    VERDICT_RESOLVE: _ClassVar[Verdict]
    VERDICT_ADMINISTER: _ClassVar[Verdict]
    VERDICT_APPROVE: _ClassVar[Verdict]
    VERDICT_REJECT: _ClassVar[Verdict]
    VERDICT_EXPIRE: _ClassVar[Verdict]

class Measure(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MEASURE_UNSPECIFIED: _ClassVar[Measure]
    MEASURE_STEER: _ClassVar[Measure]
    MEASURE_REROUTE: _ClassVar[Measure]
    MEASURE_ROLLBACK: _ClassVar[Measure]
    MEASURE_PAUSE: _ClassVar[Measure]
    MEASURE_KILL: _ClassVar[Measure]
    MEASURE_SUSPEND: _ClassVar[Measure]
    MEASURE_TIGHTEN: _ClassVar[Measure]

class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SEVERITY_UNSPECIFIED: _ClassVar[Severity]
    SEVERITY_ACTIVE: _ClassVar[Severity]
    SEVERITY_OBSERVE: _ClassVar[Severity]
    SEVERITY_COOLDOWN: _ClassVar[Severity]

class Resolution(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RESOLUTION_UNSPECIFIED: _ClassVar[Resolution]
    RESOLUTION_REAL: _ClassVar[Resolution]
    RESOLUTION_FALSE_ALARM: _ClassVar[Resolution]
    RESOLUTION_RESUMED: _ClassVar[Resolution]
FINDING_STATUS_UNSPECIFIED: FindingStatus
FINDING_STATUS_DEGRADED: FindingStatus
FINDING_STATUS_FAILING: FindingStatus
FINDING_STATUS_HEALTHY: FindingStatus
FINDING_STATUS_UNKNOWN: FindingStatus
VERDICT_UNSPECIFIED: Verdict
VERDICT_ALLOW: Verdict
VERDICT_HOLD: Verdict
VERDICT_DENY: Verdict
VERDICT_WARN: Verdict
VERDICT_REMEDIATE: Verdict
VERDICT_ESCALATE: Verdict
VERDICT_RESTRICT: Verdict
VERDICT_LIFT: Verdict
VERDICT_RESOLVE: Verdict
VERDICT_ADMINISTER: Verdict
VERDICT_APPROVE: Verdict
VERDICT_REJECT: Verdict
VERDICT_EXPIRE: Verdict
MEASURE_UNSPECIFIED: Measure
MEASURE_STEER: Measure
MEASURE_REROUTE: Measure
MEASURE_ROLLBACK: Measure
MEASURE_PAUSE: Measure
MEASURE_KILL: Measure
MEASURE_SUSPEND: Measure
MEASURE_TIGHTEN: Measure
SEVERITY_UNSPECIFIED: Severity
SEVERITY_ACTIVE: Severity
SEVERITY_OBSERVE: Severity
SEVERITY_COOLDOWN: Severity
RESOLUTION_UNSPECIFIED: Resolution
RESOLUTION_REAL: Resolution
RESOLUTION_FALSE_ALARM: Resolution
RESOLUTION_RESUMED: Resolution

class Finding(_message.Message):
    __slots__ = ("id", "source", "dimension", "status", "confidence", "reason", "subject", "root", "event", "step", "evidence", "dependency", "at", "judge", "choice", "probabilities", "rationale", "score", "traceparent")
    class ProbabilitiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCY_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    JUDGE_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    RATIONALE_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    id: str
    source: str
    dimension: str
    status: FindingStatus
    confidence: float
    reason: str
    subject: _event_pb2.Identity
    root: str
    event: str
    step: int
    evidence: _containers.RepeatedScalarFieldContainer[int]
    dependency: str
    at: _timestamp_pb2.Timestamp
    judge: str
    choice: str
    probabilities: _containers.ScalarMap[str, float]
    rationale: str
    score: float
    traceparent: str
    def __init__(self, id: _Optional[str] = ..., source: _Optional[str] = ..., dimension: _Optional[str] = ..., status: _Optional[_Union[FindingStatus, str]] = ..., confidence: _Optional[float] = ..., reason: _Optional[str] = ..., subject: _Optional[_Union[_event_pb2.Identity, _Mapping]] = ..., root: _Optional[str] = ..., event: _Optional[str] = ..., step: _Optional[int] = ..., evidence: _Optional[_Iterable[int]] = ..., dependency: _Optional[str] = ..., at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., judge: _Optional[str] = ..., choice: _Optional[str] = ..., probabilities: _Optional[_Mapping[str, float]] = ..., rationale: _Optional[str] = ..., score: _Optional[float] = ..., traceparent: _Optional[str] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("id", "verdict", "reason", "rule", "decided_by", "decided_at", "agent", "run", "event", "tool", "step", "measure", "restriction", "findings", "dimension", "policy_version", "observed", "detectors_behind", "supersedes", "code", "risk", "args_digest", "asked_by", "hold", "ledger_edit", "traceparent")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    DECIDED_BY_FIELD_NUMBER: _ClassVar[int]
    DECIDED_AT_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    RESTRICTION_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    DETECTORS_BEHIND_FIELD_NUMBER: _ClassVar[int]
    SUPERSEDES_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    ARGS_DIGEST_FIELD_NUMBER: _ClassVar[int]
    ASKED_BY_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    LEDGER_EDIT_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    id: str
    verdict: Verdict
    reason: str
    rule: str
    decided_by: str
    decided_at: _timestamp_pb2.Timestamp
    agent: str
    run: str
    event: str
    tool: str
    step: int
    measure: Measure
    restriction: str
    findings: _containers.RepeatedScalarFieldContainer[str]
    dimension: str
    policy_version: str
    observed: bool
    detectors_behind: bool
    supersedes: str
    code: str
    risk: int
    args_digest: str
    asked_by: str
    hold: str
    ledger_edit: LedgerEdit
    traceparent: str
    def __init__(self, id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., reason: _Optional[str] = ..., rule: _Optional[str] = ..., decided_by: _Optional[str] = ..., decided_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., agent: _Optional[str] = ..., run: _Optional[str] = ..., event: _Optional[str] = ..., tool: _Optional[str] = ..., step: _Optional[int] = ..., measure: _Optional[_Union[Measure, str]] = ..., restriction: _Optional[str] = ..., findings: _Optional[_Iterable[str]] = ..., dimension: _Optional[str] = ..., policy_version: _Optional[str] = ..., observed: _Optional[bool] = ..., detectors_behind: _Optional[bool] = ..., supersedes: _Optional[str] = ..., code: _Optional[str] = ..., risk: _Optional[int] = ..., args_digest: _Optional[str] = ..., asked_by: _Optional[str] = ..., hold: _Optional[str] = ..., ledger_edit: _Optional[_Union[LedgerEdit, _Mapping]] = ..., traceparent: _Optional[str] = ...) -> None: ...

class LedgerEdit(_message.Message):
    __slots__ = ("expired", "erased")
    EXPIRED_FIELD_NUMBER: _ClassVar[int]
    ERASED_FIELD_NUMBER: _ClassVar[int]
    expired: _containers.RepeatedCompositeFieldContainer[LedgerMark]
    erased: _containers.RepeatedCompositeFieldContainer[LedgerMark]
    def __init__(self, expired: _Optional[_Iterable[_Union[LedgerMark, _Mapping]]] = ..., erased: _Optional[_Iterable[_Union[LedgerMark, _Mapping]]] = ...) -> None: ...

class LedgerMark(_message.Message):
    __slots__ = ("chain", "entry", "hash")
    CHAIN_FIELD_NUMBER: _ClassVar[int]
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    chain: str
    entry: int
    hash: str
    def __init__(self, chain: _Optional[str] = ..., entry: _Optional[int] = ..., hash: _Optional[str] = ...) -> None: ...

class Scope(_message.Message):
    __slots__ = ("fleet", "agent", "run", "labels")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    FLEET_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    fleet: bool
    agent: str
    run: str
    labels: _containers.ScalarMap[str, str]
    def __init__(self, fleet: _Optional[bool] = ..., agent: _Optional[str] = ..., run: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Restriction(_message.Message):
    __slots__ = ("id", "measure", "scope", "reason", "ordered_by", "ordered_at", "automatic", "dimension", "message", "model", "expires_at", "provisional", "lifted_by", "lifted_at", "dependency", "root", "subject", "severity", "score")
    ID_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    ORDERED_BY_FIELD_NUMBER: _ClassVar[int]
    ORDERED_AT_FIELD_NUMBER: _ClassVar[int]
    AUTOMATIC_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    PROVISIONAL_FIELD_NUMBER: _ClassVar[int]
    LIFTED_BY_FIELD_NUMBER: _ClassVar[int]
    LIFTED_AT_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCY_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    id: str
    measure: Measure
    scope: Scope
    reason: str
    ordered_by: str
    ordered_at: _timestamp_pb2.Timestamp
    automatic: bool
    dimension: str
    message: str
    model: str
    expires_at: _timestamp_pb2.Timestamp
    provisional: bool
    lifted_by: str
    lifted_at: _timestamp_pb2.Timestamp
    dependency: str
    root: str
    subject: _event_pb2.Identity
    severity: Severity
    score: float
    def __init__(self, id: _Optional[str] = ..., measure: _Optional[_Union[Measure, str]] = ..., scope: _Optional[_Union[Scope, _Mapping]] = ..., reason: _Optional[str] = ..., ordered_by: _Optional[str] = ..., ordered_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., automatic: _Optional[bool] = ..., dimension: _Optional[str] = ..., message: _Optional[str] = ..., model: _Optional[str] = ..., expires_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., provisional: _Optional[bool] = ..., lifted_by: _Optional[str] = ..., lifted_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., dependency: _Optional[str] = ..., root: _Optional[str] = ..., subject: _Optional[_Union[_event_pb2.Identity, _Mapping]] = ..., severity: _Optional[_Union[Severity, str]] = ..., score: _Optional[float] = ...) -> None: ...

class Escalation(_message.Message):
    __slots__ = ("id", "agent", "run", "reason", "findings", "restriction", "opened_at", "resolution", "resolved_by", "resolved_at", "note", "dimension")
    ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    RESTRICTION_FIELD_NUMBER: _ClassVar[int]
    OPENED_AT_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_BY_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_AT_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    DIMENSION_FIELD_NUMBER: _ClassVar[int]
    id: str
    agent: str
    run: str
    reason: str
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    restriction: str
    opened_at: _timestamp_pb2.Timestamp
    resolution: Resolution
    resolved_by: str
    resolved_at: _timestamp_pb2.Timestamp
    note: str
    dimension: str
    def __init__(self, id: _Optional[str] = ..., agent: _Optional[str] = ..., run: _Optional[str] = ..., reason: _Optional[str] = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., restriction: _Optional[str] = ..., opened_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., resolution: _Optional[_Union[Resolution, str]] = ..., resolved_by: _Optional[str] = ..., resolved_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., note: _Optional[str] = ..., dimension: _Optional[str] = ...) -> None: ...

class Incident(_message.Message):
    __slots__ = ("id", "cause", "reason", "proposal", "runs", "opened_at", "closed_at", "dependencies", "scope")
    ID_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PROPOSAL_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    OPENED_AT_FIELD_NUMBER: _ClassVar[int]
    CLOSED_AT_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCIES_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    id: str
    cause: str
    reason: str
    proposal: Measure
    runs: int
    opened_at: _timestamp_pb2.Timestamp
    closed_at: _timestamp_pb2.Timestamp
    dependencies: _containers.RepeatedScalarFieldContainer[str]
    scope: Scope
    def __init__(self, id: _Optional[str] = ..., cause: _Optional[str] = ..., reason: _Optional[str] = ..., proposal: _Optional[_Union[Measure, str]] = ..., runs: _Optional[int] = ..., opened_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., closed_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., dependencies: _Optional[_Iterable[str]] = ..., scope: _Optional[_Union[Scope, _Mapping]] = ...) -> None: ...
