"""Keeps a client's threads out of gRPC while the process forks."""

import threading

#: A call that takes longer is cut off, and its caller tries again.
_DRAIN_SECONDS = 1.0


class ForkGate:
    """Every use of gRPC passes through it, as a context manager.

    gRPC skips its fork handlers while any thread is inside it, and the child may then crash.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = self._forks = 0

    def __enter__(self) -> None:
        with self._changed:
            while self._forks:
                self._changed.wait()
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._inside -= 1
            if self._forks:
                self._changed.notify_all()

    def shut(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._inside, _DRAIN_SECONDS)

    def open(self) -> None:
        with self._changed:
            self._forks = max(self._forks - 1, 0)
            self._changed.notify_all()
