"""What a client's agents and runs share: one connection, one buffer and their threads."""

import asyncio
import atexit
import functools
import itertools
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import grpc

from .._connection import Connection
from .._errors import Unavailable
from .._proto.event_pb2 import EVENT_KIND_RUN_ENDED, Event
from .._settings import Settings
from .emitter import Emitter
from .entry import Entry, Source
from .outbox import Outbox
from .standing import Standing
from .standings import Standings
from .waiting import Deadline
from .watcher import Watcher
from .wire import Wire

log = logging.getLogger("fleetward")

T = TypeVar("T")

#: Further checks from asyncio wait their turn, until their own deadline.
_ASYNC_CALLS_IN_FLIGHT = 64

_open_links: set["Link"] = set()
#: What a forked child inherited of gRPC. Freeing it could wait on threads that are gone.
_inherited: list[object] = []


class Link:
    """Nothing connects or starts before its first use in a process."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection, self.settings = connection, settings
        self.standings = Standings()
        #: Runs that were garbage collected. That can happen under any lock, so a thread tidies up.
        self.departed: deque[Standing] = deque()
        self._equip()
        _open_links.add(self)

    def _equip(self) -> None:
        """Makes all that belongs to one process."""
        self.wire = Wire(self.connection)
        self.outbox = Outbox(self.settings.buffer_events, self.settings.buffer_bytes)
        self.emitter = Emitter(self.outbox, self.wire)
        self.watcher = Watcher(self.standings, self.wire, self.settings, self._tidy)
        self._pool = ThreadPoolExecutor(_ASYNC_CALLS_IN_FLIGHT, "fleetward-call")
        self._id_prefix, self._numbers = os.urandom(12).hex(), itertools.count()
        #: The runs that this process started and has not ended.
        self._own_runs: dict[Standing, None] = {}
        self._threads: list[threading.Thread] = []
        self._first_use = threading.Lock()

    def wake(self) -> None:
        if self._first_use.locked() or not self._first_use.acquire(blocking=False):
            return
        _prepare_for_forks()
        watcher = self.watcher
        for job in (self.emitter.run, watcher.listen, watcher.keep_time, watcher.acknowledge):
            thread = threading.Thread(target=job, name=f"fleetward-{job.__name__}", daemon=True)
            thread.start()
            self._threads.append(thread)
        # Its workers leave without running `atexit`.
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.parent_process():
            multiprocessing.util.Finalize(None, self.close_quietly, exitpriority=0)

    def new_id(self) -> str:
        return f"{self._id_prefix}-{next(self._numbers)}"

    def emit(self, source: Source, event: Event) -> None:
        event.id = self.new_id()
        self.buffer(Entry.shrunk_to_fit(source, event))

    def buffer(self, entry: Entry) -> None:
        self.outbox.push(entry)
        self.emitter.queued.ring()
        self.wake()

    def own(self, run: Standing) -> None:
        self._own_runs[run] = None

    def disown(self, run: Standing) -> bool:
        """True once, and only in the process that started the run."""
        return self._own_runs.pop(run, False) is None

    def _abandon(self, run: Standing) -> None:
        """Ends a run without saying how it went."""
        if self.disown(run):
            self.emit(run.source, Event(kind=EVENT_KIND_RUN_ENDED))

    def _tidy(self) -> None:
        while self.departed:
            standing = self.departed.popleft()
            self._abandon(standing)
            self.standings.unfollow(standing)

    async def in_background(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, work)

    def flush(self, timeout: float) -> None:
        deadline, end = Deadline(timeout), self.outbox.end
        self.emitter.hurry()
        if not self.emitter.progress.wait(lambda: self.outbox.is_sent_before(end), timeout):
            raise self._unflushed(end)
        self.standings.owed_changed.wait(lambda: not self.standings.owed, deadline.left())

    async def flush_async(self, timeout: float) -> None:
        deadline, end = Deadline(timeout), self.outbox.end
        self.emitter.hurry()
        progress, standings = self.emitter.progress, self.standings
        if not await progress.wait_async(lambda: self.outbox.is_sent_before(end), timeout):
            raise self._unflushed(end)
        await standings.owed_changed.wait_async(lambda: not standings.owed, deadline.left())

    def _unflushed(self, end: int) -> Unavailable:
        reason = self.emitter.failure or "Fleetward did not answer in time"
        return Unavailable(f"{self.outbox.count_before(end)} events are not sent: {reason}")

    def close(self, timeout: float) -> None:
        try:
            _open_links.remove(self)
        except KeyError:
            return
        for run in list(self._own_runs):
            self._abandon(run)
        try:
            self.flush(timeout)
        finally:
            self._stop()

    def close_quietly(self) -> None:
        try:
            self.close(self.settings.exit_timeout)
        except Unavailable as unflushed:
            log.warning("leaving Fleetward, but %s", unflushed)

    def _stop(self) -> None:
        self.outbox.closed = True
        self._first_use.acquire(blocking=False)
        self.emitter.hurry()
        self.watcher.stop()
        self.standings.fall_silent()
        deadline = Deadline(0.5)
        for thread in self._threads:
            with suppress(RuntimeError):  # It is this one.
                thread.join(deadline.left())
        self.wire.hang_up()

    def after_fork(self) -> None:
        """Buffered events are the parent's to send. Known kills and pauses stay in force."""
        _inherited.append((self.wire, self.watcher))
        self.standings.after_fork()
        self._equip()


@atexit.register
def _close_all() -> None:
    for link in list(_open_links):
        link.close_quietly()


def _before_fork() -> None:
    for link in _open_links.copy():
        link.wire.suspend()


def _after_fork_in_parent() -> None:
    for link in _open_links.copy():
        link.wire.resume()


def _after_fork_in_child() -> None:
    for link in _open_links:
        link.after_fork()


@functools.cache
def _prepare_for_forks() -> grpc.Channel:
    """Keeps a channel that is never used, and so never connects.

    gRPC shuts down in the background after its last channel, and a fork during that hangs. Its
    first channel may also add a fork hook that freezes its threads. Ours needs those threads, and
    so is added later, to run earlier.
    """
    channel = grpc.insecure_channel("localhost")
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent)
    return channel


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
