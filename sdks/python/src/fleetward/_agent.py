"""A named kind of worker: it starts runs and guards tools."""

import base64
import os
import threading
import uuid
import weakref
from collections.abc import Callable, Mapping
from typing import ParamSpec, TypeVar, Unpack, overload

from google.protobuf.message import DecodeError

from ._errors import Invalid
from ._link.entry import Source
from ._link.link import Link
from ._proto.event_pb2 import Identity, Lineage
from ._run import Run, current_run
from ._tools import ToolOptions, guard

P = ParamSpec("P")
R = TypeVar("R")


class Agent:
    """Made by `Client.agent`."""

    def __init__(self, link: Link, name: str, version: str, labels: Mapping[str, str]) -> None:
        self.name, self.version, self.labels = name, version, _as_text(labels)
        #: Agents that agree in this are bound by the same kills.
        self._kind = (name, version, frozenset(self.labels.items()))
        self._link = link
        identity = Identity(agent=name, version=version, labels=self.labels)
        self._standing = link.standings.follow(Source(identity, Lineage()))
        self._process_runs: dict[int, Run] = {}
        #: The process of each block in which one of its runs is current.
        self._blocks: dict[object, int] = {}
        #: The last run whose block was left under a kill. Its work may still be queued in a pool.
        self._killed: Run | None = None
        weakref.finalize(self, link.departed.append, self._standing).atexit = False

    def __repr__(self) -> str:
        return f"<Agent {self.name}>"

    def run(
        self,
        goal: str = "",
        *,
        id: str | None = None,
        end_user: str | int | None = None,
        labels: Mapping[str, str] | None = None,
        parent: Run | str | None = None,
        root: bool = False,
        flush: bool = False,
    ) -> Run:
        """Starts a run: a child of the current one, unless `root` is set or a `parent` is given.

        `parent` is a run, or the `lineage` of one in another process. With `flush`, the end of the
        run's `with` block waits for its events to be sent, as a serverless function must.
        """
        parent = parent or (None if root else current_run())
        user = "" if end_user is None else str(end_user)
        run = self._open(str(id or uuid.uuid4()), parent, user, _as_text(labels or {}), flush)
        self._link.own(run._standing)
        run._begin(goal)
        return run

    def join(self, lineage: str) -> Run:
        """Takes part in the run that has this `lineage`, and records neither a start nor an end."""
        *ancestors, identity = _parse(lineage).ancestors
        if identity.agent != self.name:
            raise Invalid(f"run {identity.run} belongs to {identity.agent}, not to {self.name}")
        identity.version = self.version
        return self._follow(Source(identity, Lineage(ancestors=ancestors)), None, flush=False)

    def current_run(self) -> Run:
        """The current run, a child of it if it is another agent's, or else the `process_run`.

        Raises `Invalid` if the caller may be working for a run that it was not handed.
        """
        if run := current_run():
            return run._run_of(self)
        if os.getpid() in self._blocks.copy().values() or self._may_outlive_a_kill():
            raise Invalid(
                f"{self.name} has runs under way and this call is in none, so it could escape a "
                "kill. Hand a thread its run with `run.carry(function)`, or use "
                "`agent.process_run().carry(function)` for work that belongs to no run"
            )
        return self.process_run()

    def _may_outlive_a_kill(self) -> bool:
        on_main_thread = threading.current_thread() is threading.main_thread()
        return not on_main_thread and bool(self._killed and self._killed._standing.kill())

    def process_run(self) -> Run:
        """The run that this agent keeps for the process, for work that belongs to no other."""
        if run := self._process_runs.get(os.getpid()):
            return run
        fresh = self._open(str(uuid.uuid4()))
        fresh._is_for_process = True
        run = self._process_runs.setdefault(os.getpid(), fresh)
        if run is fresh:
            self._link.own(run._standing)
            run._begin("")
        return run

    @overload
    def tool(self, function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> Callable[P, R]:
        pass

    @overload
    def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], Callable[P, R]]:
        pass

    def tool(
        self, function: Callable[P, R] | None = None, /, **options: Unpack[ToolOptions]
    ) -> Callable[P, R] | Callable[[Callable[P, R]], Callable[P, R]]:
        """Decorates a function, sync or async, so that each call is checked, run and reported."""

        def decorate(function: Callable[P, R]) -> Callable[P, R]:
            return guard(function, self.current_run, options)

        return decorate(function) if function else decorate

    def _open(
        self,
        id: str,
        parent: Run | str | None = None,
        end_user: str = "",
        labels: Mapping[str, str] | None = None,
        flush: bool = False,
    ) -> Run:
        labels = {**self.labels, **(labels or {})}
        identity = Identity(agent=self.name, version=self.version, labels=labels, run=id)
        if isinstance(parent, Run):
            end_user = end_user or parent._standing.source.end_user
            return self._follow(Source(identity, parent._path(), end_user), parent, flush)
        lineage = _parse(parent) if parent else Lineage()
        return self._follow(Source(identity, lineage, end_user), None, flush)

    def _follow(self, source: Source, parent: Run | None, flush: bool) -> Run:
        link = self._link
        # A parent with another client is followed there, and by the plane through the lineage.
        elder = parent._standing if parent and parent._link is link else None
        run = Run(self, link, link.standings.follow(source, self._standing, elder), flush)
        link.wake()
        return run


def _as_text(labels: Mapping[str, object]) -> dict[str, str]:
    return {str(name): str(value) for name, value in labels.items()}


def _parse(lineage: str) -> Lineage:
    try:
        path = Lineage.FromString(base64.urlsafe_b64decode(lineage))
    except (ValueError, DecodeError):
        path = Lineage()
    if not path.ancestors:
        raise Invalid("this is not the `lineage` of a run")
    return path
