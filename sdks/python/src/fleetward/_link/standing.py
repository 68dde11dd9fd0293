"""What is known about one run."""

from collections.abc import Iterable

from .._errors import Killed, OutOfTouch, Paused, Refusal
from .._proto import gateway_pb2
from .._proto.decision_pb2 import MEASURE_KILL, MEASURE_PAUSE, Restriction
from .._proto.event_pb2 import EVENT_KIND_MODEL_CALL, Event
from .entry import Source
from .waiting import Signal


class Standing:
    """Anyone may read it, with no lock. Only `Standings` changes it."""

    def __init__(self, source: Source, parent: "Standing | None") -> None:
        self.source = source
        self.parent = parent
        self.children: set[Standing] = set()
        #: Strictest first.
        self.restrictions: tuple[Restriction, ...] = ()
        self.outage: int = gateway_pb2.OUTAGE_RULE_READS
        #: Why the plane will not let this run be watched.
        self.rejection: gateway_pb2.Rejection | None = None
        #: The plane has answered since this was last in doubt.
        self.confirmed = False
        self.out_of_touch = False
        self.ended = False
        #: Names its subscription. Each has a new one, so that stale answers can be told apart.
        self.handle = 0
        self.changed = Signal()

    def kill(self) -> Killed | None:
        """What ends the run, and cancels its work."""
        for order in self.restrictions:
            if order.measure == MEASURE_KILL:
                return Killed(f"killed by {order.ordered_by}: {order.reason}")
        if self.out_of_touch:
            return OutOfTouch("stopped, because Fleetward's kill switch cannot be heard")
        return None

    def stop(self) -> Refusal | None:
        """What keeps the run from acting."""
        if kill := self.kill():
            return kill
        for order in self.restrictions:
            if order.measure == MEASURE_PAUSE:
                return Paused(f"paused by {order.ordered_by}: {order.reason}")
        return None

    def permits_in_outage(self, call: Event) -> bool:
        # Only the plane can spend an approval.
        if call.hold or self.outage == gateway_pb2.OUTAGE_RULE_DENY:
            return False
        is_read = call.read_only or call.kind == EVENT_KIND_MODEL_CALL
        return is_read or self.outage == gateway_pb2.OUTAGE_RULE_ALLOW

    def joined_with(self, restrictions: Iterable[Restriction]) -> tuple[Restriction, ...]:
        by_id = {order.id: order for order in (*restrictions, *self.restrictions)}
        return tuple(sorted(by_id.values(), key=_strictness, reverse=True))

    def is_eased_by(self, restrictions: Iterable[Restriction]) -> bool:
        """Whether the run would be less stopped under these restrictions alone."""
        return self.out_of_touch or not ids(stops(self.restrictions)) <= ids(restrictions)


def stops(restrictions: Iterable[Restriction]) -> list[Restriction]:
    return [order for order in restrictions if order.measure in (MEASURE_KILL, MEASURE_PAUSE)]


def ids(restrictions: Iterable[Restriction]) -> set[str]:
    return {order.id for order in restrictions}


def _strictness(order: Restriction) -> tuple[int, int]:
    return order.measure, order.ordered_at.ToNanoseconds()
