"""Finding the plane, and proving who is calling."""

import ipaddress
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from ._errors import SetupError

DEFAULT_ADDRESS = "127.0.0.1:7420"


@dataclass(frozen=True)
class Connection:
    url: str
    target: str
    tls: bool
    loopback: bool
    token: str = field(repr=False)


def find(url: str | None, token: str | None) -> Connection:
    """A token that was never given is read from the data folder, and never leaves this machine."""
    url = url or os.environ.get("FLEETWARD_URL") or DEFAULT_ADDRESS
    url = url if "://" in url else f"http://{url}"
    host, port, tls = _parse(url)
    loopback = _is_loopback(host)
    token = token or os.environ.get("FLEETWARD_TOKEN")
    if not token and not loopback:
        raise SetupError(f"no token for {url}; set FLEETWARD_TOKEN")
    token = (token or _stored_token()).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise SetupError("the token is empty or has characters that no token has")
    target = f"dns:///[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}"
    return Connection(url, target, tls, loopback, token)


def _parse(url: str) -> tuple[str, int, bool]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and " " not in parts.hostname:
            tls = parts.scheme == "https"
            return parts.hostname, parts.port or (443 if tls else 80), tls
    except ValueError:
        pass
    raise SetupError(f"`{url}` is not an address such as http://{DEFAULT_ADDRESS}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _stored_token() -> str:
    path = _data_folder() / "agent.token"
    try:
        return path.read_text()
    except OSError as error:
        raise SetupError(
            f"cannot read a token from {path}; "
            "start `fleetward serve`, or set FLEETWARD_DATA or FLEETWARD_TOKEN"
        ) from error


def _data_folder() -> Path:
    if folder := os.environ.get("FLEETWARD_DATA"):
        return Path(folder)
    if sys.platform == "win32":
        local = Path(os.environ.get("LOCALAPPDATA", ""))
    elif sys.platform == "darwin":
        local = Path.home() / "Library/Application Support"
    else:
        local = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return local / "fleetward"
