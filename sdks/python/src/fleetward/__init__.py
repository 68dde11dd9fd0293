"""Reports what an agent does to Fleetward, asks before it acts, and stops it on a kill."""

from ._agent import Agent
from ._beliefs import Belief, Claim, Recalled
from ._client import Client, connect
from ._embedded import EmbeddedClient, embedded
from ._errors import (
    Denied,
    Held,
    Invalid,
    Killed,
    OutOfTouch,
    Paused,
    RateLimited,
    Refusal,
    SetupError,
    Unauthorized,
    Unavailable,
)
from ._events import Contract, Origin, Usage
from ._permit import Guidance, Permit
from ._remediator import Remediator, Remedy, serve_remediator
from ._run import Run, current_run
from ._settings import Settings
from ._tls import Tls

__all__ = [
    "Agent",
    "Belief",
    "Claim",
    "Client",
    "Contract",
    "Denied",
    "EmbeddedClient",
    "Guidance",
    "Held",
    "Invalid",
    "Killed",
    "Origin",
    "OutOfTouch",
    "Paused",
    "Permit",
    "RateLimited",
    "Recalled",
    "Refusal",
    "Remediator",
    "Remedy",
    "Run",
    "Settings",
    "SetupError",
    "Tls",
    "Unauthorized",
    "Unavailable",
    "Usage",
    "connect",
    "current_run",
    "embedded",
    "serve_remediator",
]
