from fleetward._proto import decision_pb2 as _decision_pb2
from fleetward._proto import event_pb2 as _event_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RemediateRequest(_message.Message):
    __slots__ = ("idempotency_key", "remedy", "subject", "findings", "escalation", "traceparent")
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    REMEDY_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    ESCALATION_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    idempotency_key: str
    remedy: _decision_pb2.Restriction
    subject: _event_pb2.Identity
    findings: _containers.RepeatedCompositeFieldContainer[_decision_pb2.Finding]
    escalation: str
    traceparent: str
    def __init__(self, idempotency_key: _Optional[str] = ..., remedy: _Optional[_Union[_decision_pb2.Restriction, _Mapping]] = ..., subject: _Optional[_Union[_event_pb2.Identity, _Mapping]] = ..., findings: _Optional[_Iterable[_Union[_decision_pb2.Finding, _Mapping]]] = ..., escalation: _Optional[str] = ..., traceparent: _Optional[str] = ...) -> None: ...

class RemediateResponse(_message.Message):
    __slots__ = ("note",)
    NOTE_FIELD_NUMBER: _ClassVar[int]
    note: str
    def __init__(self, note: _Optional[str] = ...) -> None: ...
