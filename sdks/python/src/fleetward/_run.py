"""One task or conversation of an agent."""

import base64
import functools
import inspect
import logging
import os
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from types import TracebackType
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, Unpack

from . import _cancellation, _events
from ._beliefs import Belief, Claim, Recalled
from ._content import describe, to_json
from ._errors import Held, Invalid, Refusal, Unavailable
from ._events import CallFields, EventFields, Kind, Origin
from ._link.holds import until_answered
from ._link.link import Link
from ._link.question import Clearance, Question
from ._link.standing import Standing
from ._link.waiting import Deadline
from ._permit import Guidance, Permit
from ._proto.event_pb2 import EVENT_KIND_TOOL_CALL, Lineage
from ._proto.memory_pb2 import RecallRequest

if TYPE_CHECKING:
    from ._agent import Agent

log = logging.getLogger("fleetward")

P = ParamSpec("P")
R = TypeVar("R")

#: Far more than are ever in force on one run.
_REMEMBERED_STEERS = 64

_current: ContextVar["Run | None"] = ContextVar("fleetward_run", default=None)


def current_run() -> "Run | None":
    """The run whose `with` block this code is in. Tasks inherit it, and new threads do not."""
    return _current.get()


class Run:
    """Made by `Agent.run`. Any thread or task may use it.

    Within `with`, it is the current run, and it ends with the block. `async with` also cancels
    the block on a kill, and raises `Killed`.
    """

    def __init__(self, agent: "Agent", link: Link, standing: Standing, flush: bool) -> None:
        self.agent = agent
        self.id = standing.source.identity.run
        self._link, self._standing, self._flush = link, standing, flush
        self._taken_steers: dict[str, object] = {}
        #: The children made for other agents that act within this run. They end with it.
        self._guests: dict[object, Run] = {}
        self._is_for_process = False
        weakref.finalize(self, link.departed.append, standing).atexit = False

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.agent.name}>"

    @property
    def lineage(self) -> str:
        """The path from the root down to this run, as text to send to another process."""
        return base64.urlsafe_b64encode(self._path().SerializeToString()).decode()

    def _path(self) -> Lineage:
        source = self._standing.source
        return Lineage(ancestors=[*source.lineage.ancestors, source.identity])

    def _run_of(self, agent: "Agent") -> "Run":
        """The run that `agent` acts in from here. In another's, a kill of `agent` would miss."""
        if agent._kind == self.agent._kind:
            return self
        if guest := self._guests.get(agent._kind):
            return guest
        fresh = agent._open(str(uuid.uuid4()), self)
        fresh._is_for_process = self._is_for_process
        guest = self._guests.setdefault(agent._kind, fresh)
        if guest is fresh:
            guest._link.own(guest._standing)
            guest._begin("")
        return guest

    # Reporting

    def emit(self, kind: Kind, result: object = None, **fields: Unpack[EventFields]) -> None:
        """Queues an event. This never waits or raises: what is lost shows as a gap in the run."""
        try:
            event = _events.build_anyway(kind, {"result": result, **fields})
            self._link.emit(self._standing.source, event)
        except Exception:
            log.warning("cannot report a %s event to Fleetward", kind, exc_info=True)
            self._link.outbox.lose(self._standing.source)

    def observe(self, kind: Kind, result: object = None, **fields: Unpack[EventFields]) -> Guidance:
        """Records an event, and waits until the detectors and the gate have acted on it."""
        return Guidance(self, self._ask(kind, {"result": result, **fields}).observe())

    async def aobserve(
        self, kind: Kind, result: object = None, **fields: Unpack[EventFields]
    ) -> Guidance:
        question = self._ask(kind, {"result": result, **fields})
        return Guidance(self, await self._link.in_background(question.observe))

    def end(self, error: object = None) -> None:
        """Records that the run has ended: badly, if there is an `error`."""
        if self._link.disown(self._standing):
            self._finish(error)

    def _begin(self, goal: str) -> None:
        self._standing.ended = False
        self.emit("run_started", goal=goal)

    def _finish(self, error: object) -> None:
        self._record_end(describe(error), ok=error is None)

    def _record_end(self, result: object = None, ok: bool | None = None) -> None:
        guests, self._guests = self._guests, {}
        for guest in list(guests.values()):
            if guest._link.disown(guest._standing):
                guest._record_end()
        self._standing.ended = True
        self.emit("run_ended", result, ok=ok)

    # Beliefs

    def learn(
        self, claims: Sequence[Claim], evidence: object = None, *, origin: Origin | None = None
    ) -> list[Belief]:
        """Records input from `origin`, and gives the belief that each claim is evidence for.

        With no `origin`, the claims are the model's own. During an outage this raises
        `Unavailable`, and the input is buffered.
        """
        return self._learning(claims, evidence, origin)()

    async def alearn(
        self, claims: Sequence[Claim], evidence: object = None, *, origin: Origin | None = None
    ) -> list[Belief]:
        return await self._link.in_background(self._learning(claims, evidence, origin))

    def recall(self, subject: str = "", relation: str = "", *, limit: int = 100) -> list[Recalled]:
        """The beliefs that this run may see, each with the claims that contradict it."""
        return self._recalling(subject, relation, limit)()

    async def arecall(
        self, subject: str = "", relation: str = "", *, limit: int = 100
    ) -> list[Recalled]:
        return await self._link.in_background(self._recalling(subject, relation, limit))

    def _learning(
        self, claims: Sequence[Claim], evidence: object, origin: Origin | None
    ) -> Callable[[], list[Belief]]:
        fields = {"claims": claims, "result": evidence, "origin": origin}
        question = self._ask("observation" if origin else "custom", fields)
        return lambda: [Belief._of(it) for it in question.learn().beliefs]

    def _recalling(self, subject: str, relation: str, limit: int) -> Callable[[], list[Recalled]]:
        source, question = self._standing.source, self._ask("custom", {})
        request = RecallRequest(
            agent=source.identity.agent,
            run=self.id,
            end_user=source.end_user,
            subject=subject,
            relation=relation,
            limit=limit,
        )
        return lambda: [Recalled._of(it) for it in question.recall(request).recalled]

    # Asking

    def check_model(self, model: str, prompt: object = None, **call: Unpack[CallFields]) -> Permit:
        """Asks before calling a model. Of the prompt, the last message is enough."""
        return self._check("model_call", {"model": model, "args": prompt, **call})

    async def acheck_model(
        self, model: str, prompt: object = None, **call: Unpack[CallFields]
    ) -> Permit:
        return await self._acheck("model_call", {"model": model, "args": prompt, **call})

    def check_tool(
        self,
        tool: str,
        args: object = None,
        *,
        preconditions: Callable[[], object] | None = None,
        wait: float | None = None,
        **call: Unpack[CallFields],
    ) -> Permit:
        """Asks before calling a tool. Make the call only if this returns.

        A held call waits for its answer, or for `wait` seconds and then raises `Held`.
        `preconditions` reads what the call relies on: an approval lapses if that has changed.
        """
        return self._check("tool_call", {"tool": tool, "args": args, **call}, preconditions, wait)

    async def acheck_tool(
        self,
        tool: str,
        args: object = None,
        *,
        preconditions: Callable[[], object] | None = None,
        wait: float | None = None,
        **call: Unpack[CallFields],
    ) -> Permit:
        """As `check_tool`. `preconditions` may be a coroutine function."""
        fields = {"tool": tool, "args": args, **call}
        return await self._acheck("tool_call", fields, preconditions, wait)

    def _check(
        self,
        kind: Kind,
        call: dict[str, Any],
        preconditions: Callable[[], object] | None = None,
        wait: float | None = None,
    ) -> Permit:
        deadline = Deadline(wait)
        if cited := call.get("beliefs"):
            call["beliefs"] = _events.ids_of(_read(cited, "beliefs"))
        while True:
            seen = _read(preconditions, "preconditions")
            question = self._ask(kind, {**call, "preconditions": seen})
            try:
                return self._permit(question.check(), question, call)
            except Held as held:
                call.update(hold=held.hold, call_id=question.event.call_id)
                waits = until_answered(self._link, self._standing, held, deadline)
            with closing(waits):
                for condition, timeout in waits:
                    self._standing.changed.wait(condition, timeout)

    async def _acheck(
        self,
        kind: Kind,
        call: dict[str, Any],
        preconditions: Callable[[], object] | None = None,
        wait: float | None = None,
    ) -> Permit:
        deadline = Deadline(wait)
        if cited := call.get("beliefs"):
            call["beliefs"] = _events.ids_of(await _aread(cited))
        while True:
            question = self._ask(kind, {**call, "preconditions": await _aread(preconditions)})
            try:
                return self._permit(await self._link.in_background(question.check), question, call)
            except Held as held:
                call.update(hold=held.hold, call_id=question.event.call_id)
                waits = until_answered(self._link, self._standing, held, deadline)
            with closing(waits):
                for condition, timeout in waits:
                    await self._standing.changed.wait_async(condition, timeout)

    def _permit(self, clearance: Clearance, question: Question, call: dict[str, Any]) -> Permit:
        """Another thread or task may have changed the arguments while the plane judged them."""
        event, args = question.event, call["args"]
        permit = Permit(self, clearance, event)
        if event.kind == EVENT_KIND_TOOL_CALL and not _is_written_as(args, event.args.text):
            changed = Invalid("the arguments changed while the call was being checked")
            permit.failed(changed)
            raise changed
        return permit

    def _ask(self, kind: Kind, fields: dict[str, Any]) -> Question:
        fields["id"] = self._link.new_id()
        if kind in ("tool_call", "model_call"):
            fields["call_id"] = fields.get("call_id") or fields["id"]
        build = _events.build if kind == "tool_call" else _events.build_anyway
        try:
            event = build(kind, fields)
        except Exception as error:
            raise Invalid(f"the {kind} cannot be sent: {describe(error)}") from error
        return Question(self._link, self._standing, event)

    def _take_steer(self, steer: str) -> bool:
        taken, claim = self._taken_steers, object()
        is_first = taken.setdefault(steer, claim) is claim
        for forgotten in list(taken)[:-_REMEMBERED_STEERS]:
            taken.pop(forgotten, None)
        return is_first

    # Stopping

    @property
    def stopped(self) -> Refusal | None:
        """The kill or pause that is known to bind this run. It costs no call."""
        return self._watched().stop()

    def raise_if_killed(self) -> None:
        if killed := self._watched().kill():
            raise killed

    def cancel_on_kill(self) -> AbstractAsyncContextManager[None]:
        """A kill cancels the `async with` block, which then raises `Killed`."""
        return _cancellation.cancel_on_kill(self._watched())

    def on_kill(self, callback: Callable[[], object]) -> AbstractContextManager[None]:
        """A kill during the `with` block calls `callback` once, on another thread."""
        return _cancellation.on_kill(self._watched(), callback)

    def wait_resumed(self, timeout: float | None = None) -> None:
        """Waits until the run is not paused. Raises `Killed`, or `Paused` if the time runs out."""
        self._watched().changed.wait(self._is_not_paused, timeout)
        if stop := self.stopped:
            raise stop

    async def await_resumed(self, timeout: float | None = None) -> None:
        await self._watched().changed.wait_async(self._is_not_paused, timeout)
        if stop := self.stopped:
            raise stop

    def _is_not_paused(self) -> bool:
        return bool(self._standing.kill()) or not self._standing.stop()

    def _watched(self) -> Standing:
        self._link.wake()  # This may be the first use since a fork.
        return self._standing

    # Scopes

    @contextmanager
    def activate(self) -> Iterator[Self]:
        """Makes this the current run without ending it afterwards, as in another thread."""
        token, block = _current.set(self), object()
        self._open_block(block)
        try:
            yield self
        finally:
            self._close_block(block)
            _current.reset(token)

    def carry(self, function: Callable[P, R]) -> Callable[P, R]:
        """Wraps a blocking function, so that this is its current run on any thread."""

        @functools.wraps(function)
        def carried(*args: P.args, **kwargs: P.kwargs) -> R:
            with self.activate():
                return function(*args, **kwargs)

        return carried

    def _open_block(self, block: object) -> None:
        if not self._is_for_process:
            self.agent._blocks[block] = os.getpid()

    def _close_block(self, block: object) -> None:
        if not self._is_for_process and self._standing.kill():
            self.agent._killed = self
        self.agent._blocks.pop(block, None)

    def __enter__(self) -> Self:
        self._outer = _current.get()
        _current.set(self)
        self._open_block(self._standing)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._leave(error)
        if self._flush:
            with _logging_unflushed():
                self._link.flush(self._link.settings.exit_timeout)

    async def __aenter__(self) -> Self:
        self._cancelling = self.cancel_on_kill()
        try:
            await self._cancelling.__aenter__()
        except Refusal as killed:
            self.end(killed)
            await self._flush_if_asked()
            raise
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        try:
            await self._cancelling.__aexit__(kind, error, _)
        except Refusal as killed:
            error = killed
            raise
        finally:
            self._leave(error)
            await self._flush_if_asked()

    def _leave(self, error: BaseException | None) -> None:
        # Not `reset`: a generator's block may be left in another context than it was entered in.
        if _current.get() is self:
            _current.set(self._outer)
        self._close_block(self._standing)
        self.end(None if isinstance(error, SystemExit) and not error.code else error)

    async def _flush_if_asked(self) -> None:
        if self._flush:
            with _logging_unflushed():
                await self._link.flush_async(self._link.settings.exit_timeout)


def _read(given: object, option: str) -> Any:
    value = given() if callable(given) else given
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError(f"only an async tool can have async {option}")
    return value


async def _aread(given: object) -> Any:
    value = given() if callable(given) else given
    return await value if inspect.isawaitable(value) else value


def _is_written_as(args: object, text: str) -> bool:
    try:
        return args is None or to_json(args) == text
    except Exception:
        return False


@contextmanager
def _logging_unflushed() -> Iterator[None]:
    try:
        yield
    except Unavailable as unflushed:
        log.warning("a run has ended, but %s", unflushed)
