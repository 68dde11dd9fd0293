"""Listens to the kill switch, and tells the operator who has stopped."""

import functools
import logging
import os
import socket
import threading
from collections.abc import Callable
from typing import Any

import grpc

from .._errors import TRANSIENT, Refusal
from .._proto.gateway_pb2 import AcknowledgeRequest
from .._settings import Settings
from .standings import Standings
from .waiting import Backoff, Bell
from .wire import ACKNOWLEDGE, Wire

log = logging.getLogger("fleetward")

_TICK = 0.25


class Watcher:
    """`listen`, `keep_time` and `acknowledge` each take a thread until `stop`."""

    def __init__(
        self, standings: Standings, wire: Wire, settings: Settings, on_tick: Callable[[], None]
    ) -> None:
        self._standings, self._wire, self._settings = standings, wire, settings
        self._on_tick = on_tick
        self._stopped = threading.Event()
        self._stream: Any = None
        self._was_open = False
        self._since_answer = self._since_heartbeat = 0.0
        #: A call that got through shows that the plane is back.
        self.reachable = Bell()

    def stop(self) -> None:
        self._stopped.set()
        self.reachable.ring()
        self._standings.owed_changed.fire()
        self._end_stream()

    def listen(self) -> None:
        backoff = Backoff()
        while not self._stopped.is_set():
            reason: object = "it closed the stream"
            forks = self._wire.forks
            try:
                self._follow_stream(backoff)
            except grpc.RpcError as error:
                reason = (self._wire.end_of_stream if self._was_open else self._wire.refusal)(error)
            except ValueError as closed:  # A fork has closed the channel.
                reason = closed
            self._end_stream()
            self._standings.disconnect()
            if self._wire.forks != forks:
                continue
            if backoff.has_failed_once and not self._stopped.is_set():
                log.warning("cannot hear Fleetward's kill switch; trying again: %s", reason)
            self.reachable.wait(backoff.next_wait())
        # Only here can it be said for good: no late heartbeat follows.
        self._standings.fall_silent()

    def _follow_stream(self, backoff: Backoff) -> None:
        standings = self._standings
        requests = iter(functools.partial(standings.next_request, standings.stream), None)
        self._since_answer, self._was_open = 0, False
        stream = self._stream = self._wire.watch(requests)
        while not self._stopped.is_set() and (answer := next(stream, None)) is not None:
            self._since_answer, self._was_open, self._wire.bad_token = 0, True, None
            if answer.standings:
                standings.hear(answer.standings)
            else:
                self._since_heartbeat = 0
                standings.hear_heartbeat()
                backoff.reset()

    def _end_stream(self) -> None:
        if (stream := self._stream) is not None:
            stream.cancel()

    def keep_time(self) -> None:
        """Counts ticks and not the clock, so a process that was frozen is not taken for cut off."""
        limit = self._settings.silence_limit
        while not self._stopped.wait(_TICK):
            self._since_answer += _TICK
            self._since_heartbeat += _TICK
            if self._since_answer > self._settings.heartbeat_timeout:
                self._since_answer = 0
                self._wire.hang_up()
                self._end_stream()
            if limit < self._since_heartbeat <= limit + _TICK:
                log.error("Fleetward's kill switch has been silent too long; stopping all runs")
                self._standings.fall_silent()
            self._on_tick()

    def acknowledge(self) -> None:
        standings, backoff = self._standings, Backoff()
        instance = f"{socket.gethostname()}:{os.getpid()}"
        while True:
            standings.owed_changed.wait(lambda: standings.owed or self._stopped.is_set())
            if self._stopped.is_set():
                return
            request = AcknowledgeRequest(acknowledgements=standings.next_acknowledgements())
            for acknowledgement in request.acknowledgements:
                acknowledgement.instance = instance
            try:
                self._wire.call(ACKNOWLEDGE, request)
            except TRANSIENT:
                self._stopped.wait(backoff.next_wait())
                continue
            except Refusal as refusal:
                log.warning("Fleetward refused to hear that runs have stopped: %s", refusal)
            standings.acknowledged(len(request.acknowledgements))
            backoff.reset()
