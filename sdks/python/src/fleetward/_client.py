"""The way in."""

from collections.abc import Mapping
from typing import Self

from . import _connection
from ._agent import Agent
from ._link.link import Link
from ._settings import Settings
from ._tls import File, Tls


class Client:
    """One connection and one buffer, for any number of agents and runs. Make one per process.

    It closes when the process exits, or at the end of its `with` block.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        settings: Settings | None = None,
        *,
        token_file: File | None = None,
        tls: Tls | None = None,
    ) -> None:
        self._link = Link(_connection.find(url, token, token_file, tls), settings or Settings())

    @property
    def url(self) -> str:
        return self._link.connection.url

    @property
    def dropped_events(self) -> int:
        """How many events did not fit in the buffer, could not be written or were rejected."""
        return self._link.outbox.dropped

    def agent(self, name: str, version: str = "", labels: Mapping[str, str] | None = None) -> Agent:
        return Agent(self._link, name, version, labels or {})

    def flush(self, timeout: float = 10.0) -> None:
        """Waits for the events emitted so far. Raises `Unavailable` if some are left."""
        self._link.flush(timeout)

    async def aflush(self, timeout: float = 10.0) -> None:
        await self._link.flush_async(timeout)

    def close(self, timeout: float = 10.0) -> None:
        """Ends every run, flushes and disconnects. Raises `Unavailable` if events are left."""
        self._link.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close_quietly()


def connect(
    url: str | None = None,
    token: str | None = None,
    settings: Settings | None = None,
    *,
    token_file: File | None = None,
    tls: Tls | None = None,
) -> Client:
    """A client for `FLEETWARD_URL` and `FLEETWARD_TOKEN`, or else for the plane on this machine.

    The plane need not be up. `token_file` and `tls` stand in for `FLEETWARD_TOKEN_FILE`, and for
    `FLEETWARD_CA`, `FLEETWARD_CLIENT_CERT` and `FLEETWARD_CLIENT_KEY`.
    """
    return Client(url, token, settings, token_file=token_file, tls=tls)
