"""The one gRPC connection that a client's calls share."""

import contextlib
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar, cast

import grpc
from google.protobuf.message import Message

from .._connection import Connection
from .._errors import Invalid, Refusal, SetupError, Unauthorized, Unavailable, from_code
from .._proto import gateway_pb2, hold_pb2, memory_pb2
from .._tls import for_client
from .fork_gate import ForkGate

#: The longest wait, in seconds, for the answer to a call made in the background.
PATIENCE = 15.0

Answer = TypeVar("Answer", bound=Message)


class Method(Generic[Answer]):
    def __init__(self, name: str, answer: type[Answer]) -> None:
        self.path = f"/fleetward.v1.Gateway/{name}"
        self.parse = answer.FromString


EMIT = Method("Emit", gateway_pb2.EmitResponse)
OBSERVE = Method("Observe", gateway_pb2.ObserveResponse)
CHECK = Method("Check", gateway_pb2.CheckResponse)
AWAIT_HOLD = Method("AwaitHold", hold_pb2.Hold)
ACKNOWLEDGE = Method("Acknowledge", gateway_pb2.AcknowledgeResponse)
LEARN = Method("Learn", memory_pb2.LearnResponse)
RECALL = Method("Recall", memory_pb2.RecallResponse)
_WATCH = Method("Watch", gateway_pb2.WatchResponse)


class _Line(NamedTuple):
    channel: grpc.Channel
    stubs: dict[Method[Any], Any]


class Wire:
    """Connects on its first call, and again on the first one after a failure.

    Left to itself gRPC would fail calls until its own backoff was over, though the plane is back.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._metadata = connection.token.metadata
        self._credentials = for_client(connection.tls) if connection.tls else None
        self._line: _Line | None = None
        #: Calls that go on in gRPC's own threads, which may outlast the line that they began on.
        self._lasting: dict[object, grpc.Channel] = {}
        self._gate = ForkGate()
        self.forks = 0
        #: Why the plane refused the token, the last time that it was shown.
        self.bad_token: str | None = None

    def call(self, method: Method[Answer], request: Message, timeout: float = PATIENCE) -> Answer:
        with self._gate:
            stub = self._connected().stubs[method]
            try:
                answer: Answer = stub(request.SerializeToString(), timeout, self._metadata())
            except grpc.RpcError as error:
                raise self.refusal(error) from None
            except ValueError as closed:  # A fork did not wait for this call.
                raise Unavailable(f"cannot reach Fleetward: {closed}") from None
        self.bad_token = None
        return answer

    def start(
        self, method: Method[Answer], request: Message, timeout: float
    ) -> "grpc.Future[Answer]":
        with self._gate:
            line = self._connected()
            call = line.stubs[method].future(request.SerializeToString(), timeout, self._metadata())
            self._keep_track(call, line)
            return cast("grpc.Future[Answer]", call)

    def watch(self, requests: Iterator[bytes]) -> Any:
        """An iterator of `WatchResponse` that can be cancelled."""
        with self._gate:
            line = self._connected()
            stream = line.stubs[_WATCH](requests, metadata=self._metadata())
            self._keep_track(stream, line)
            return stream

    def _keep_track(self, call: Any, line: _Line) -> None:
        self._lasting[call] = line.channel
        call.add_done_callback(lambda _: self._lasting.pop(call, None))

    def hang_up(self) -> None:
        """The channel closes once the calls that are using it are over."""
        self._line = None

    def suspend(self) -> None:
        """Leaves gRPC idle until `resume`. Lasting calls fail, and are started again."""
        self._gate.shut()
        self.forks += 1
        line, self._line = self._line, None
        for channel in {*self._lasting.copy().values(), *([line.channel] if line else [])}:
            channel.close()

    def resume(self) -> None:
        self._gate.open()

    def refusal(self, error: grpc.RpcError) -> Refusal:
        status, details = error.code(), error.details() or ""
        trailers: Any = error.trailing_metadata() or ()
        if code := dict(trailers).get("fleetward-code"):
            refusal = from_code(code, details)
        elif status in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
            refusal = Unauthorized(details)
        elif status in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.OUT_OF_RANGE):
            refusal = Invalid(details)
        elif status is grpc.StatusCode.DEADLINE_EXCEEDED:
            refusal = no_answer()
        else:
            self.hang_up()
            refusal = Unavailable(f"cannot reach Fleetward: {details}")
        # `forbidden` is about one agent, and the client may speak for others.
        if refusal.code == Unauthorized.code:
            self.bad_token = refusal.reason
        return refusal

    def end_of_stream(self, error: grpc.RpcError) -> Refusal:
        """A stream ends when the token that opened it lapses. The file may well have a newer one,
        and opening the next stream shows whether it has."""
        if error.code() is grpc.StatusCode.UNAUTHENTICATED and self._connection.token.file:
            return Unavailable(error.details() or "")
        return self.refusal(error)

    def _connected(self) -> _Line:
        line = self._line
        if line is None:
            channel = self._open()
            unary: list[Method[Any]] = [
                EMIT,
                OBSERVE,
                CHECK,
                AWAIT_HOLD,
                ACKNOWLEDGE,
                LEARN,
                RECALL,
            ]
            line = _Line(
                channel, {it: channel.unary_unary(it.path, None, it.parse) for it in unary}
            )
            line.stubs[_WATCH] = channel.stream_stream(_WATCH.path, None, _WATCH.parse)
            self._line = line
        return line

    def _open(self) -> grpc.Channel:
        connection = self._connection
        options = [
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", int(not connection.loopback)),
            ("grpc.service_config_disable_resolution", 1),
        ]
        if connection.tls:
            # Certificates are renewed. While they are being replaced, the last ones serve.
            with contextlib.suppress(SetupError):
                self._credentials = for_client(connection.tls)
        if self._credentials:
            return grpc.secure_channel(connection.target, self._credentials, options)
        return grpc.insecure_channel(connection.target, options)


def no_answer() -> Unavailable:
    return Unavailable("Fleetward did not answer in time")
