"""Ways for threads and tasks to wait. Waking takes no lock, so it is safe from anywhere."""

import asyncio
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

Condition = Callable[[], object]


class Bell:
    """Wakes one thread. A ring that nobody waits for is kept for the next wait."""

    def __init__(self) -> None:
        self._silence = threading.Lock()
        self._silence.acquire()

    def ring(self) -> None:
        if self._silence.locked():
            with suppress(RuntimeError):  # Another thread rang first.
                self._silence.release()

    def wait(self, timeout: float | None = None) -> bool:
        limit = -1 if timeout is None else min(max(timeout, 0), threading.TIMEOUT_MAX)
        return self._silence.acquire(timeout=limit)


class Signal:
    """Tells any number of threads and tasks that something has changed."""

    def __init__(self) -> None:
        self._listeners: set[Callable[[], object]] = set()

    def fire(self) -> None:
        for listener in self._listeners.copy():
            listener()

    def forget_listeners(self) -> None:
        self._listeners.clear()

    @contextmanager
    def calling(self, listener: Callable[[], object]) -> Iterator[None]:
        """`listener` runs on the thread that fires, and must neither block nor raise."""
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.discard(listener)

    @contextmanager
    def calling_on_loop(self, listener: Callable[[], object]) -> Iterator[None]:
        loop = asyncio.get_running_loop()

        def schedule() -> None:
            with suppress(RuntimeError):  # The loop is closed.
                loop.call_soon_threadsafe(listener)

        with self.calling(schedule):
            yield

    def wait(self, condition: Condition, timeout: float | None = None) -> bool:
        """False if the time ran out first."""
        deadline, bell = Deadline(timeout), Bell()
        with self.calling(bell.ring):
            while not condition():
                if not bell.wait(deadline.left()):
                    return bool(condition())
        return True

    async def wait_async(self, condition: Condition, timeout: float | None = None) -> bool:
        fired = asyncio.Event()
        with self.calling_on_loop(fired.set), suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not condition():
                    await fired.wait()
                    fired.clear()
                return True
        return bool(condition())


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        self._at = float("inf") if timeout is None else time.monotonic() + timeout

    def left(self) -> float:
        return max(self._at - time.monotonic(), 0.0)


class Backoff:
    """Doubling waits, jittered so that a fleet does not come back all at once."""

    FIRST, LONGEST = 0.05, 2.0
    # The global generator is the agent's, and may be seeded.
    _jitter = random.SystemRandom()

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._ceiling = self.FIRST

    @property
    def is_fresh(self) -> bool:
        """Only the first failure in a row is worth a log line."""
        return self._ceiling == self.FIRST

    @property
    def has_failed_once(self) -> bool:
        """One ended stream is routine, but a second in a row is news."""
        return self._ceiling == self.FIRST * 2

    def next_wait(self) -> float:
        ceiling, self._ceiling = self._ceiling, min(self._ceiling * 2, self.LONGEST)
        return ceiling * self._jitter.uniform(0.5, 1)
