"""What is known to be in force on each run, and what the plane has yet to be told about it."""

import itertools
import threading
from collections import deque
from collections.abc import Iterable, Sequence

from .._errors import TRANSIENT, from_code
from .._proto import gateway_pb2
from .._proto.decision_pb2 import Restriction
from .entry import Source
from .standing import Standing, ids, stops
from .waiting import Signal

#: No valid identity is this large, and a larger one could break the stream that all runs share.
_REQUEST_BYTES = 1 << 20
_REQUEST_ITEMS = 1000
#: Beyond this, runs still stop but do not say so.
_MAX_OWED = 100_000


class Standings:
    """Anything may stop a run, but only the plane's answer on the watch stream lets it go again."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._followed: set[Standing] = set()
        self._by_handle: dict[int, Standing] = {}
        self._handles = itertools.count(1)
        self._to_add: set[Standing] = set()
        self._to_remove: list[int] = []
        #: The plane could not say for sure. It is asked again on the next heartbeat.
        self._to_retry: set[Standing] = set()
        self._silent = False
        #: A heartbeat has come on this stream. A gateway that is cut off from the kill switch
        #: sends none, but still answers with what it last knew.
        self._vouched = False
        #: Names the current stream, so that one that has ended takes no more requests.
        self.stream = 0
        self.requests_changed = Signal()
        self.owed: deque[gateway_pb2.Acknowledgement] = deque()
        self.owed_changed = Signal()

    def follow(
        self, source: Source, agent: Standing | None = None, parent: Standing | None = None
    ) -> Standing:
        """Until the plane says otherwise, what stops its agent or its parent stops the newcomer."""
        with self._lock:
            standing = Standing(source, parent)
            standing.out_of_touch = self._silent
            if agent:
                standing.outage, standing.rejection = agent.outage, agent.rejection
            if parent:
                parent.children.add(standing)
            self._followed.add(standing)
            self._resubscribe(standing)
            for elder in filter(None, (agent, parent)):
                self.learn(standing, stops(elder.restrictions))
            return standing

    def unfollow(self, standing: Standing) -> None:
        with self._lock:
            self._followed.discard(standing)
            self._unsubscribe(standing)
            if standing.parent:
                standing.parent.children.discard(standing)
        self.requests_changed.fire()

    def learn(self, standing: Standing, restrictions: Sequence[Restriction]) -> None:
        """Adds restrictions that were heard of in another way, such as in the answer to a check.

        They may have been lifted since, so the plane is asked again.
        """
        with self._lock:
            if not ids(restrictions) <= ids(standing.restrictions):
                self.doubt(standing)
                self._restrict(standing, standing.joined_with(restrictions))
                self._pass_down(standing)

    def doubt(self, standing: Standing) -> None:
        """Asks the plane again, and passes over any answer that is already on its way."""
        with self._lock:
            standing.confirmed = False
            self._resubscribe(standing)

    def hear_heartbeat(self) -> None:
        with self._lock:
            self._silent, self._vouched = False, True
            for standing in list(self._to_retry):
                self._resubscribe(standing)

    def hear(self, answers: Iterable[gateway_pb2.Standing]) -> None:
        with self._lock:
            heard = [
                (self._by_handle[it.handle], it) for it in answers if it.handle in self._by_handle
            ]
            for standing, answer in heard:
                self._adopt(standing, answer)
            for standing, _ in heard:
                self._pass_down(standing)

    def _adopt(self, standing: Standing, answer: gateway_pb2.Standing) -> None:
        if answer.HasField("rejected"):
            if isinstance(from_code(answer.rejected.code, ""), TRANSIENT):
                self._to_retry.add(standing)
            else:
                standing.rejection, standing.confirmed = answer.rejected, True
        elif standing.is_eased_by(answer.restrictions) and not self._vouched:
            self._to_retry.add(standing)
            self._restrict(standing, standing.joined_with(answer.restrictions))
        else:
            standing.outage, standing.rejection = answer.outage, None
            self._restrict(standing, tuple(answer.restrictions))
            standing.out_of_touch, standing.confirmed = False, True
        standing.changed.fire()

    def fall_silent(self) -> None:
        """Stops every run, until the plane has answered for it again."""
        with self._lock:
            self._silent, self._vouched = True, False
            for standing in self._followed:
                self.doubt(standing)
                standing.out_of_touch = True
                standing.changed.fire()

    def disconnect(self) -> None:
        """The stream is gone, and its subscriptions with it. What is known stays in force."""
        with self._lock:
            self.stream += 1
            self._vouched = False
            for standing in self._followed:
                self._resubscribe(standing)
            self._to_remove.clear()
        self.requests_changed.fire()

    def after_fork(self) -> None:
        """The parent process keeps its waiters, its gaps and its debts."""
        self._lock = threading.RLock()
        self.requests_changed, self.owed_changed = Signal(), Signal()
        self.owed.clear()
        for standing in self._followed:
            standing.changed.forget_listeners()
            standing.source.gap = 0
        self.disconnect()

    def _pass_down(self, parent: Standing) -> None:
        """A child must not outlive its parent's kill just because the stream broke in between."""
        if inherited := stops(parent.restrictions):
            for child in parent.children:
                self.learn(child, inherited)

    def _restrict(self, standing: Standing, restrictions: tuple[Restriction, ...]) -> None:
        """The one place where restrictions change, so that acknowledgements always follow."""
        fresh = ids(stops(restrictions)) - ids(standing.restrictions)
        agent, run = standing.source.identity.agent, standing.source.identity.run
        is_live = run and not standing.ended and not standing.rejection
        if fresh and is_live and len(self.owed) < _MAX_OWED:
            self.owed.extend(
                gateway_pb2.Acknowledgement(restriction=it, agent=agent, run=run) for it in fresh
            )
            self.owed_changed.fire()
        standing.restrictions = restrictions
        standing.changed.fire()

    def _resubscribe(self, standing: Standing) -> None:
        self._unsubscribe(standing)
        if standing in self._followed and len(standing.source.header) <= _REQUEST_BYTES:
            self._to_add.add(standing)
            self.requests_changed.fire()

    def _unsubscribe(self, standing: Standing) -> None:
        self._to_add.discard(standing)
        self._to_retry.discard(standing)
        if self._by_handle.pop(standing.handle, None):
            self._to_remove.append(standing.handle)

    def next_request(self, stream: int) -> bytes | None:
        """Waits for the next message for that stream. `None` once it has ended."""
        self.requests_changed.wait(lambda: self._to_add or self._to_remove or self.stream != stream)
        with self._lock:
            if self.stream != stream:
                return None
            request = gateway_pb2.WatchRequest(remove=self._to_remove)
            self._to_remove.clear()
            size = 0
            while self._to_add and size < _REQUEST_BYTES and len(request.add) < _REQUEST_ITEMS:
                standing = self._to_add.pop()
                standing.handle, source = next(self._handles), standing.source
                self._by_handle[standing.handle] = standing
                size += len(source.header)
                request.add.add(
                    handle=standing.handle, identity=source.identity, lineage=source.lineage
                )
            return request.SerializeToString()

    def next_acknowledgements(self) -> list[gateway_pb2.Acknowledgement]:
        """They stay owed until `acknowledged`."""
        with self._lock:
            return list(itertools.islice(self.owed, _REQUEST_ITEMS))

    def acknowledged(self, count: int) -> None:
        with self._lock:
            for _ in range(count):
                self.owed.popleft()
        self.owed_changed.fire()
