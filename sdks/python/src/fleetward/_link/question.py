"""The life of one call that waits its turn, whether the plane answers or not."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from .._content import to_json
from .._errors import (
    TRANSIENT,
    Invalid,
    OutOfTouch,
    RateLimited,
    Refusal,
    Unauthorized,
    Unavailable,
    from_code,
    from_verdict,
)
from .._proto.decision_pb2 import Restriction
from .._proto.event_pb2 import EVENT_KIND_CUSTOM, EVENT_KIND_TOOL_CALL, Event
from .._proto.gateway_pb2 import (
    CheckRequest,
    CheckResponse,
    EmitRequest,
    ObserveResponse,
    Rejection,
)
from .._proto.memory_pb2 import LearnResponse, RecallRequest, RecallResponse
from .entry import MAX_EVENT_BYTES, Entry
from .link import Link
from .outbox import Batch
from .standing import Standing, stops
from .waiting import Deadline
from .wire import CHECK, LEARN, OBSERVE, RECALL, no_answer


class Clearance(NamedTuple):
    """The run may go ahead."""

    restrictions: Sequence[Restriction]
    unrecorded: bool
    detectors_behind: bool


class Question:
    """Made on the caller's thread, which fixes its place among the run's events."""

    def __init__(self, link: Link, standing: Standing, event: Event) -> None:
        link.wake()
        if link.outbox.closed:
            raise OutOfTouch("stopped, because the Fleetward client is closed")
        self._link, self._standing, self.event = link, standing, event
        # A tool call cannot be judged in part.
        whole = event.kind == EVENT_KIND_TOOL_CALL
        self._entry = (Entry if whole else Entry.shrunk_to_fit)(standing.source, event)
        if self._entry.size > MAX_EVENT_BYTES:
            raise Invalid(f"a call can be checked only up to {MAX_EVENT_BYTES} bytes")
        #: The run's events before this place came first, and must not be overtaken.
        self._after = link.outbox.end
        self._deadline = Deadline(link.settings.check_timeout)

    def check(self) -> Clearance:
        try:
            answer = self._send_check()
        except Unavailable as failure:
            return self._by_outage_rule(failure)
        except Refusal as refusal:
            self._note(refusal)
            raise
        recorded = _is_recorded(answer)
        if recorded:
            self._entry.dropped_before = 0
        if refused := from_verdict(answer):
            self._learn(answer.restrictions)
            if not recorded:
                self._note(refused)
            raise refused
        if stop := self._reconcile(answer.restrictions):
            self._note(stop)
            raise stop
        if not recorded:
            self._link.buffer(self._entry)
        return Clearance(answer.restrictions, not recorded, answer.detectors_behind)

    def observe(self) -> Clearance:
        self._link.outbox.claim_gap(self._entry)
        try:
            answer = self._send_observation()
        except Invalid:
            self._link.outbox.lose(self._entry.source, self._entry.dropped_before)
            raise
        except Refusal as failure:
            self._link.buffer(self._entry)
            if known := self._known_refusal() if isinstance(failure, TRANSIENT) else failure:
                raise known from None
            return self._on_what_is_known()
        if stop := self._reconcile(answer.restrictions):
            raise stop
        return Clearance(answer.restrictions, False, answer.detectors_behind)

    def learn(self) -> LearnResponse:
        try:
            self._send_earlier()
            self._link.outbox.claim_gap(self._entry)
            self._entry.write_to(request := Event())
            return self._link.wire.call(LEARN, request, self._time_left())
        except Invalid:
            # The run has read the evidence, whatever is wrong with the claims.
            self._link.outbox.return_gap(self._entry)
            self.event.ClearField("claims")
            self._link.emit(self._entry.source, self.event)
            raise
        except Refusal:
            self._link.buffer(self._entry)
            raise

    def recall(self, request: RecallRequest) -> RecallResponse:
        self._send_earlier()
        return self._link.wire.call(RECALL, request, self._time_left())

    def _send_check(self) -> CheckResponse:
        try:
            return self._try_check()
        except Unavailable:
            # Connections end whenever a gateway is replaced. That alone is no outage.
            return self._try_check()

    def _try_check(self) -> CheckResponse:
        carried, request = self._carried(), CheckRequest()
        # Only now, since the plane may have rejected an event that went first.
        self._link.outbox.claim_gap(self._entry)
        for _, entry in carried:
            entry.write_to(request.pending.add())
        self._entry.write_to(request.event)
        answer = self._link.wire.call(CHECK, request, self._time_left())
        if _is_recorded(answer):
            self._delivered(carried, answer.rejected)
        return answer

    def _send_observation(self) -> ObserveResponse:
        carried, request = self._carried(), EmitRequest()
        for entry in (*(entry for _, entry in carried), self._entry):
            entry.write_to(request.events.add())
        answer = self._link.wire.call(OBSERVE, request, self._time_left())
        self._delivered(carried, answer.emitted.rejected)
        for rejection in answer.emitted.rejected:
            if rejection.index == len(carried):
                raise from_code(rejection.code, rejection.reason)
        return answer

    def _time_left(self) -> float:
        if left := self._deadline.left():
            return left
        raise no_answer()

    def _carried(self) -> Batch:
        """The run's earlier events. If they are too many to carry, the emitter goes first."""
        carried = self._link.outbox.carried_by(self._entry.source, self._after)
        if carried is None:
            self._send_earlier()
        return carried or []

    def _send_earlier(self) -> None:
        outbox, emitter = self._link.outbox, self._link.emitter
        stale = emitter.failure

        def failed() -> bool:
            return emitter.failure not in (None, stale) and type(emitter.failure) is not RateLimited

        emitter.hurry()
        emitter.progress.wait(
            lambda: outbox.is_sent_before(self._after) or failed(), self._time_left()
        )
        if not outbox.is_sent_before(self._after):
            failure = emitter.failure
            raise from_code(failure.code, failure.reason) if failure else no_answer()

    def _delivered(self, carried: Batch, rejected: Sequence[Rejection]) -> None:
        if carried:
            self._link.outbox.settle_carried(carried, rejected)
            self._link.emitter.progress.fire()
        self._link.watcher.reachable.ring()

    def _learn(self, restrictions: Sequence[Restriction]) -> None:
        if restrictions:
            self._link.standings.learn(self._standing, restrictions)

    def _reconcile(self, restrictions: Sequence[Restriction]) -> Refusal | None:
        """The plane's answer and the watch stream can disagree, when one has overtaken the other.

        A stop from either holds until a fresh word on the watch stream ends it.
        """
        self._learn(restrictions)
        standing = self._standing
        if standing.stop() and not stops(restrictions):
            self._link.standings.doubt(standing)
            standing.changed.wait(lambda: standing.confirmed, self._deadline.left())
        return standing.stop()

    def _by_outage_rule(self, failure: Unavailable) -> Clearance:
        permitted = self._standing.permits_in_outage(self.event)
        if refusal := self._known_refusal() or (None if permitted else failure):
            self._note(refusal)
            raise refusal from None
        self._link.buffer(self._entry)
        return self._on_what_is_known()

    def _known_refusal(self) -> Refusal | None:
        if stop := self._standing.stop():
            return stop
        if rejection := self._standing.rejection:
            return from_code(rejection.code, rejection.reason)
        bad_token = self._link.wire.bad_token
        return None if bad_token is None else Unauthorized(bad_token)

    def _on_what_is_known(self) -> Clearance:
        now = time.time()
        in_force = [
            order
            for order in self._standing.restrictions
            if not order.HasField("expires_at") or order.expires_at.seconds > now
        ]
        return Clearance(in_force, unrecorded=True, detectors_behind=True)

    def _note(self, refusal: Refusal) -> None:
        """Records a refusal that the plane has no record of.

        The call was never made, so it must not count as a step or a failure. The note has an id of
        its own, since the plane may hold the call with another answer.
        """
        self._link.outbox.return_gap(self._entry)
        # The plane would reject the note as it rejected the call.
        if not isinstance(refusal, Invalid | Unauthorized | RateLimited):
            note = Event()
            note.CopyFrom(self.event)
            note.kind = EVENT_KIND_CUSTOM
            note.result.text = to_json({"refused_by_sdk": refusal.reason})
            self._link.emit(self._entry.source, note)


def _is_recorded(answer: CheckResponse) -> bool:
    """A check that is turned away at the door gets no decision, and takes no pending events."""
    return not answer.unrecorded and bool(answer.decision)
