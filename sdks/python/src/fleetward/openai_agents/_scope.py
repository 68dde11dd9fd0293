"""Finds the run, and gets its stops past the runner."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

from agents import AgentsException, UserError

from .._errors import Refusal
from .._run import Run, current_run


def required_run() -> Run:
    """One run for the process would mix conversations, and their repeats would look like loops."""
    if run := current_run():
        return run
    raise UserError("a guarded agent must be run within `async with fleetward_agent.run():`")


@contextmanager
def raising_through_runner() -> Iterator[None]:
    """The runner turns whatever a tool raises into a `UserError`, unless it is one of its own."""
    try:
        yield
    except Refusal as refusal:
        kind: type = type(refusal)
        stop = _as_runners_own(kind)(refusal.reason)
        vars(stop).update(vars(refusal), run_data=None)
        raise stop from None


@functools.cache
def _as_runners_own(kind: type[Refusal]) -> type[Refusal]:
    if issubclass(kind, AgentsException):
        return kind
    return type(kind.__name__, (kind, AgentsException), {})
