"""Wraps a function so that it runs only with the plane's leave."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypedDict, TypeVar, cast

from ._content import describe
from ._errors import Invalid, Refusal
from ._events import Cited, Contract
from ._receivers import name_of
from ._run import Run

P = ParamSpec("P")
R = TypeVar("R")


class ToolOptions(TypedDict, total=False):
    #: The function's own by default.
    name: str
    #: Takes the tool's arguments, and reads what the call relies on.
    preconditions: Callable[..., object]
    #: Takes the tool's arguments, and gives the beliefs on which the call relies.
    beliefs: Callable[..., Cited | Awaitable[Cited]]
    #: How many seconds a held call waits before it raises `Held`.
    wait: float | None
    read_only: bool
    contract: Contract
    cost_micros: int
    state: str
    working_folder: str


#: The options that are functions of the tool's arguments.
_READERS = ("preconditions", "beliefs")


def guard(
    function: Callable[P, R], find_run: Callable[[], Run], options: ToolOptions
) -> Callable[P, R]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a generator acts long after its check; use `check_tool` inside it")
    call: dict[str, Any] = dict(options)
    name = call.pop("name", None) or function.__name__
    readers = {option: read for option in _READERS if (read := call.pop(option, None))}
    signature = inspect.signature(function)

    def question(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = {it: functools.partial(read, *args, **kwargs) for it, read in readers.items()}
        return {"tool": name, "args": _by_name(signature, args, kwargs), **bound, **call}

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        run = find_run()
        with run.check_tool(**question(args, kwargs)) as permit, run.activate():
            result = function(*args, **kwargs)
            permit.succeeded(result)
            return result

    @functools.wraps(function)
    async def guarded_async(*args: P.args, **kwargs: P.kwargs) -> Any:
        run = find_run()
        permit = await run.acheck_tool(**question(args, kwargs))
        async with run.cancel_on_kill():
            with permit, run.activate():
                result = await cast(Any, function)(*args, **kwargs)
                permit.succeeded(result)
                return result

    is_async = inspect.iscoroutinefunction(function)
    return cast(Callable[P, R], guarded_async) if is_async else guarded


def for_models_call(options: ToolOptions, args: object) -> dict[str, Any]:
    """A tool's options, as those of one call that a model has written."""
    call: dict[str, Any] = dict(options)
    return call | {it: _on_models_args(it, call[it], args) for it in _READERS if call.get(it)}


def _on_models_args(
    option: str, reader: Callable[..., object], args: object
) -> Callable[[], object]:
    """A model may send any arguments, so a failure to read is a refusal that it can be told of."""

    async def finish(reading: Awaitable[object]) -> object:
        with _refusing_on_failure(option):
            return await reading

    def read() -> object:
        with _refusing_on_failure(option):
            seen = reader(**args) if isinstance(args, dict) else reader()
        return finish(seen) if inspect.isawaitable(seen) else seen

    return read


@contextmanager
def _refusing_on_failure(option: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise Invalid(f"its {option} cannot be read: {describe(error)}") from error


def _by_name(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, object]:
    """The arguments as a policy sees them, defaults included."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named: dict[str, object] = {}
    for position, (name, value) in enumerate(bound.arguments.items()):
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            # A keyword may share its name with a positional argument, and must not hide it.
            named.update({name: value} if named.keys() & value.keys() else value)
        elif position == 0 and name in ("self", "cls"):
            named[name] = name_of(value)
        else:
            named[name] = value
    return named
