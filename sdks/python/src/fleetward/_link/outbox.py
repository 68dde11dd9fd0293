"""The events that the plane has not acknowledged, oldest first."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice

from .._errors import TRANSIENT, Refusal, from_code
from .._proto.gateway_pb2 import Rejection
from .entry import MAX_EVENT_BYTES, Entry, Source

log = logging.getLogger("fleetward")

_BATCH_EVENTS, _BATCH_BYTES = 1000, 1 << 20
#: A check carries no more than this. Beyond it, the check waits for the emitter.
_CARRIED_EVENTS, _CARRIED_BYTES = 256, 512 << 10
#: The end of a run is its last chance to report a gap, so ends get this much extra room.
_SPARE_FOR_ENDS = 10_000

#: Events by their place in the outbox. They stay there until an answer settles them.
Batch = list[tuple[int, Entry]]


class Outbox:
    """When full it drops the newest events, and the next one of the same run says how many."""

    def __init__(self, max_events: int, max_bytes: int) -> None:
        # Reentrant, since a signal handler or a finalizer may emit in the middle of anything.
        self._lock = threading.RLock()
        self._entries: OrderedDict[int, Entry] = OrderedDict()
        self._by_run: dict[Source, dict[int, Entry]] = {}
        self._bytes = 0
        self._max_events, self._max_bytes = max_events, max_bytes
        #: The emitter is waiting for an answer about the events before this place.
        self._in_flight_before = 0
        self._overflowing = False
        #: The place that the next event gets.
        self.end = 0
        self.dropped = 0
        self.closed = False

    def push(self, entry: Entry) -> None:
        with self._lock:
            if entry.source.gap:
                self.claim_gap(entry)
            if self._has_room(entry):
                place, self.end = self.end, self.end + 1
                self._bytes += entry.size
                self._entries[place] = self._by_run.setdefault(entry.source, {})[place] = entry
                return
            self.lose(entry.source, entry.dropped_before)
            is_news, self._overflowing = not self._overflowing, True
        if is_news:
            log.warning("no room for events to Fleetward; dropping them")

    def _has_room(self, entry: Entry) -> bool:
        spare = _SPARE_FOR_ENDS if entry.ends_run else 0
        return (
            not self.closed
            and entry.size <= MAX_EVENT_BYTES
            and len(self._entries) < self._max_events + spare
            and self._bytes + entry.size <= self._max_bytes + (spare << 10)
        )

    def claim_gap(self, entry: Entry) -> None:
        """Makes this the event that reports what its run has lost so far."""
        with self._lock:
            entry.dropped_before += entry.source.gap
            entry.source.gap = 0

    def return_gap(self, entry: Entry) -> None:
        with self._lock:
            entry.source.gap += entry.dropped_before
            entry.dropped_before = 0

    def lose(self, source: Source, dropped_before: int = 0) -> None:
        """Counts an event that will never be recorded, and hands on the gap that it claimed."""
        with self._lock:
            self.dropped += 1
            source.gap += dropped_before + 1

    def next_batch(self) -> Batch:
        """The oldest events that fit in one request.

        One batch at a time keeps the order when events have to be sent again, and keeps them
        within the span in which detectors know a resend.
        """
        with self._lock:
            batch: Batch = []
            size = 0
            for place, entry in list(islice(self._entries.items(), _BATCH_EVENTS)):
                size += entry.size
                if size > _BATCH_BYTES and batch:
                    break
                batch.append((place, entry))
            self._in_flight_before = batch[-1][0] + 1 if batch else 0
            return batch

    def carried_by(self, run: Source, end: int) -> Batch | None:
        """A run's events before `end`, or `None` if they are too many for a check to carry."""
        with self._lock:
            oldest = list(islice(self._by_run.get(run, {}).items(), _CARRIED_EVENTS + 1))
        batch = [(place, entry) for place, entry in oldest if place < end]
        size = sum(entry.size for _, entry in batch)
        return batch if len(batch) <= _CARRIED_EVENTS and size <= _CARRIED_BYTES else None

    def settle(self, batch: Batch, rejected: Iterable[Rejection]) -> Refusal | None:
        """Takes in the answer about `next_batch`. Gives a reason if some must be sent again."""
        with self._lock:
            self._in_flight_before = 0
            return self._remove(batch, rejected)

    def recall(self) -> None:
        """`next_batch` got no answer."""
        self._in_flight_before = 0

    def settle_carried(self, batch: Batch, rejected: Iterable[Rejection]) -> None:
        """Leaves what the emitter is sending too, so the run cannot get far ahead of that copy."""
        with self._lock:
            if batch and batch[0][0] >= self._in_flight_before:
                self._remove(batch, rejected)

    def _remove(self, batch: Batch, rejected: Iterable[Rejection]) -> Refusal | None:
        refusals = {it.index: from_code(it.code, it.reason) for it in rejected}
        again = None
        for index, (place, entry) in enumerate(batch):
            refusal = refusals.get(index)
            if isinstance(refusal, TRANSIENT):
                again = refusal
            elif self._entries.pop(place, None):
                self._bytes -= entry.size
                of_run = self._by_run[entry.source]
                del of_run[place]
                if not of_run:
                    del self._by_run[entry.source]
                if refusal:
                    run = entry.source.identity.run
                    log.warning("Fleetward rejected an event of run %s: %s", run, refusal)
                    self.lose(entry.source, entry.dropped_before)
        self._overflowing &= bool(self._entries)
        return again

    def is_sent_before(self, end: int) -> bool:
        with self._lock:
            return next(iter(self._entries), end) >= end

    def count_before(self, end: int) -> int:
        with self._lock:
            return sum(place < end for place in list(self._entries))
