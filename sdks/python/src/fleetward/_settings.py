"""A client's limits."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Times are in seconds."""

    #: Beyond either of these, the newest events are dropped and reported as a gap.
    buffer_events: int = 50_000
    buffer_bytes: int = 64 << 20
    #: After this, the outage rule answers a check.
    check_timeout: float = 5.0
    #: After this long with no heartbeat, the connection is taken for dead and made again.
    heartbeat_timeout: float = 5.0
    #: After this long with no heartbeat, every run is stopped.
    silence_limit: float = 300.0
    #: How long the end of the process, or of a `with` block, waits for unsent events.
    exit_timeout: float = 2.0
