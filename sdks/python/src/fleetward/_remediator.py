"""Serves `Remediator`, so that the plane can carry out remedies in your own systems."""

import functools
import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Self

import grpc

from ._content import describe
from ._proto.decision_pb2 import Measure
from ._proto.remediator_pb2 import RemediateRequest, RemediateResponse
from ._tls import Tls, for_server

log = logging.getLogger("fleetward")

_REMEMBERED_REMEDIES = 10_000
#: Calls beyond those that wait for a thread are refused, and the plane tries them again.
_THREADS, _MOST_CALLS = 16, 256


@dataclass(frozen=True)
class Remedy:
    #: The same on every delivery of one remedy.
    idempotency_key: str
    #: `steer`, `reroute`, `rollback` or `pause`.
    measure: str
    agent: str
    version: str
    run: str
    labels: Mapping[str, str]
    dimension: str
    reason: str
    #: For a steer.
    message: str
    #: For a reroute.
    model: str
    #: The whole protobuf message, findings included.
    request: RemediateRequest = field(repr=False)


#: Returns a note of what it did, for the record. If it raises, the plane tries again.
Handler = Callable[[Remedy], str | None]


@dataclass
class _Delivery:
    lock: threading.Lock = field(default_factory=threading.Lock)
    note: str | None = None


class Remediator:
    """Serves on its own threads until `stop`, or the end of its `with` block."""

    def __init__(
        self, address: str, remediate: Handler, undo: Handler | None, tls: Tls | None
    ) -> None:
        self._deliveries: OrderedDict[tuple[str, str], _Delivery] = OrderedDict()
        self._lock = threading.Lock()
        methods = {
            name: grpc.unary_unary_rpc_method_handler(
                functools.partial(self._once, name, handler),
                RemediateRequest.FromString,
                RemediateResponse.SerializeToString,
            )
            for name, handler in (("Remediate", remediate), ("Undo", undo))
            if handler
        }
        self._server = grpc.server(
            ThreadPoolExecutor(_THREADS, "fleetward-remediator"),
            [grpc.method_handlers_generic_handler("fleetward.v1.Remediator", methods)],
            options=[("grpc.so_reuseport", 0)],
            maximum_concurrent_rpcs=_MOST_CALLS,
        )
        if tls:
            self.port = self._server.add_secure_port(address, for_server(tls))
        else:
            self.port = self._server.add_insecure_port(address)
        self._server.start()

    def wait(self) -> None:
        self._server.wait_for_termination()

    def stop(self, grace: float = 5.0) -> None:
        self._server.stop(grace).wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _once(
        self, name: str, handler: Handler, request: RemediateRequest, context: grpc.ServicerContext
    ) -> RemediateResponse:
        if not request.idempotency_key:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "`idempotency_key` must not be empty")
        with self._lock:
            delivery = self._deliveries.setdefault((name, request.idempotency_key), _Delivery())
            if len(self._deliveries) > _REMEMBERED_REMEDIES:
                self._deliveries.popitem(last=False)
        with delivery.lock:
            if delivery.note is None:
                try:
                    delivery.note = handler(_remedy(request)) or ""
                except Exception as error:
                    log.exception("a remedy was not carried out")
                    context.abort(grpc.StatusCode.INTERNAL, str(describe(error)))
            return RemediateResponse(note=delivery.note)


def serve_remediator(
    address: str, remediate: Handler, undo: Handler | None = None, *, tls: Tls | None = None
) -> Remediator:
    """Calls `remediate` for each remedy that the plane delivers, and `undo` when one is lifted.

    A recent remedy that is delivered again gets its first answer. With a `ca` in `tls`, only a
    plane with a certificate from it can call.
    """
    return Remediator(address, remediate, undo, tls)


def _remedy(request: RemediateRequest) -> Remedy:
    order, subject = request.remedy, request.subject
    return Remedy(
        idempotency_key=request.idempotency_key,
        measure=Measure.Name(order.measure).removeprefix("MEASURE_").lower(),
        agent=subject.agent,
        version=subject.version,
        run=subject.run,
        labels=dict(subject.labels),
        dimension=order.dimension,
        reason=order.reason,
        message=order.message,
        model=order.model,
        request=request,
    )
