"""Ending work in flight when its run is killed."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from ._errors import Killed
from ._link.standing import Standing


@asynccontextmanager
async def cancel_on_kill(standing: Standing) -> AsyncIterator[None]:
    """As `asyncio.timeout`, with a kill for the clock and `Killed` for `TimeoutError`."""
    task = asyncio.current_task()
    if task is None:
        raise RuntimeError("this must be used within a task")
    earlier_cancellations = task.cancelling()
    killed: Killed | None = None
    inside = True

    def cancel() -> None:
        nonlocal killed
        if inside and not killed and (killed := standing.kill()):
            task.cancel()

    with standing.changed.calling_on_loop(cancel):
        try:
            if already := standing.kill():
                raise already
            yield
        except asyncio.CancelledError:
            # If anyone else has cancelled the task too, the cancellation is theirs to see.
            if killed and task.cancelling() == earlier_cancellations + 1:
                raise killed from None
            raise
        finally:
            inside = False
            if killed:
                task.uncancel()


@contextmanager
def on_kill(standing: Standing, callback: Callable[[], object]) -> Iterator[None]:
    """The callback gets a thread of its own, so a slow one cannot delay another run's kill."""
    first = threading.Lock()

    def call_if_killed() -> None:
        if standing.kill() and first.acquire(blocking=False):
            threading.Thread(target=callback, name="fleetward-on-kill", daemon=True).start()

    with standing.changed.calling(call_if_killed):
        call_if_killed()
        yield
