"""Waiting for a person to answer a hold."""

from collections.abc import Generator

import grpc

from .._errors import TRANSIENT, Held
from .._proto.hold_pb2 import HOLD_STATE_PENDING, AwaitHoldRequest, Hold
from .link import Link
from .standing import Standing
from .waiting import Backoff, Condition, Deadline
from .wire import AWAIT_HOLD, PATIENCE

_POLL_SECONDS = 20


def until_answered(
    link: Link, standing: Standing, held: Held, deadline: Deadline
) -> Generator[tuple[Condition, float], None, None]:
    """Yields what to wait for on `standing.changed`, and how long, for a thread or a task to do.

    It ends once the hold is no longer pending, and outlasts an outage. It raises on a kill, and
    raises `held` at the deadline.
    """
    request, backoff = AwaitHoldRequest(id=held.hold, wait_ms=_POLL_SECONDS * 1000), Backoff()
    while deadline.left() and not standing.kill():
        poll = link.wire.start(AWAIT_HOLD, request, _POLL_SECONDS + PATIENCE)
        poll.add_done_callback(lambda _: standing.changed.fire())
        try:
            yield _done_or_killed(poll, standing), deadline.left()
        finally:
            abandoned = poll.cancel()
        if abandoned:
            continue
        try:
            if poll.result().state != HOLD_STATE_PENDING:
                return
        except grpc.RpcError as error:
            if not isinstance(refusal := link.wire.refusal(error), TRANSIENT):
                raise refusal from None
        yield standing.kill, min(backoff.next_wait(), deadline.left())
    raise standing.kill() or held


def _done_or_killed(poll: "grpc.Future[Hold]", standing: Standing) -> Condition:
    return lambda: poll.done() or standing.kill()
