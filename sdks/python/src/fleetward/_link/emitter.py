"""Empties the outbox into the plane, one batch at a time."""

import logging

from .._errors import Invalid, Refusal
from .._proto.gateway_pb2 import EmitRequest, Rejection
from .outbox import Batch, Outbox
from .waiting import Backoff, Bell, Signal
from .wire import EMIT, Wire

log = logging.getLogger("fleetward")

#: A check often follows an event at once and carries it, which saves sending it twice.
_LINGER = 0.01


class Emitter:
    def __init__(self, outbox: Outbox, wire: Wire) -> None:
        self._outbox, self._wire = outbox, wire
        self.queued, self._hurried = Bell(), Bell()
        #: Fires after each attempt. `failure` says why the last one failed, if it did.
        self.progress = Signal()
        self.failure: Refusal | None = None

    def hurry(self) -> None:
        self.queued.ring()
        self._hurried.ring()

    def run(self) -> None:
        backoff = Backoff()
        while not self._outbox.closed:
            batch = self._outbox.next_batch()
            if not batch:
                self.queued.wait()
                self._hurried.wait(_LINGER)
                continue
            self.failure = self._send(batch)
            self.progress.fire()
            if self.failure is None:
                backoff.reset()
                continue
            if backoff.is_fresh:
                log.warning("cannot send events to Fleetward; keeping them: %s", self.failure)
            self._hurried.wait(backoff.next_wait())

    def _send(self, batch: Batch) -> Refusal | None:
        request = EmitRequest()
        for _, entry in batch:
            entry.write_to(request.events.add())
        try:
            return self._outbox.settle(batch, self._wire.call(EMIT, request).rejected)
        except Invalid as invalid:
            # Sending it again would fail again, and hold up everything behind it.
            code, reason = invalid.code, invalid.reason
            rejected = [Rejection(index=it, code=code, reason=reason) for it in range(len(batch))]
            return self._outbox.settle(batch, rejected)
        except Refusal as failure:
            self._outbox.recall()
            return failure
