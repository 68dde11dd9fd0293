"""The one gRPC connection that a client's calls share."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar, cast

import grpc
from google.protobuf.message import Message

from .._connection import Connection
from .._errors import Invalid, Refusal, Unauthorized, Unavailable, from_code
from .._proto import gateway_pb2, hold_pb2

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
_WATCH = Method("Watch", gateway_pb2.WatchResponse)


class Wire:
    """Connects on its first call, and again on the first one after a failure.

    Left to itself gRPC would fail calls until its own backoff was over, though the plane is back.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._metadata = (("authorization", f"Bearer {connection.token}"),)
        self._stubs: dict[Method[Any], Any] | None = None
        #: Why the plane refused the token, the last time that it was shown.
        self.bad_token: str | None = None

    def call(self, method: Method[Answer], request: Message, timeout: float = PATIENCE) -> Answer:
        stub = self._stub(method)
        try:
            answer: Answer = stub(request.SerializeToString(), timeout, self._metadata)
        except grpc.RpcError as error:
            raise self.refusal(error) from None
        self.bad_token = None
        return answer

    def start(
        self, method: Method[Answer], request: Message, timeout: float
    ) -> "grpc.Future[Answer]":
        future = self._stub(method).future(request.SerializeToString(), timeout, self._metadata)
        return cast("grpc.Future[Answer]", future)

    def watch(self, requests: Iterator[bytes]) -> Any:
        """An iterator of `WatchResponse` that can be cancelled."""
        return self._stub(_WATCH)(requests, metadata=self._metadata)

    def hang_up(self) -> None:
        """The channel closes once the calls that are using it are over."""
        self._stubs = None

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

    def _stub(self, method: Method[Any]) -> Any:
        stubs = self._stubs
        if stubs is None:
            channel = self._open()
            unary: list[Method[Any]] = [EMIT, OBSERVE, CHECK, AWAIT_HOLD, ACKNOWLEDGE]
            stubs = {it: channel.unary_unary(it.path, None, it.parse) for it in unary}
            stubs[_WATCH] = channel.stream_stream(_WATCH.path, None, _WATCH.parse)
            self._stubs = stubs
        return stubs[method]

    def _open(self) -> grpc.Channel:
        connection = self._connection
        options = [
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", int(not connection.loopback)),
            ("grpc.service_config_disable_resolution", 1),
        ]
        if connection.tls:
            return grpc.secure_channel(connection.target, grpc.ssl_channel_credentials(), options)
        return grpc.insecure_channel(connection.target, options)


def no_answer() -> Unavailable:
    return Unavailable("Fleetward did not answer in time")
