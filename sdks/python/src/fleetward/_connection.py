"""Finding the plane, and proving who is calling."""

import contextlib
import ipaddress
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ._errors import SetupError
from ._tls import File, Tls, read_text

DEFAULT_ADDRESS = "127.0.0.1:7420"

Metadata = tuple[tuple[str, str], ...]


class Token:
    """With a `file`, it follows that file, as a service account's token is renewed."""

    def __init__(self, text: str, file: File | None = None) -> None:
        self._metadata, self.file = _metadata(text), file

    def metadata(self) -> Metadata:
        if self.file:
            # While the file is being replaced, the last token serves.
            with contextlib.suppress(SetupError):
                self._metadata = _metadata(read_text(self.file))
        return self._metadata


def _metadata(token: str) -> Metadata:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise SetupError("the token is empty or has characters that no token has")
    return (("authorization", f"Bearer {token}"),)


@dataclass(frozen=True)
class Connection:
    url: str
    target: str
    #: `None` is plain text.
    tls: Tls | None
    loopback: bool
    token: Token


def find(
    url: str | None, token: str | None, token_file: File | None = None, tls: Tls | None = None
) -> Connection:
    """A token that was never given is read from the data folder, and never leaves this machine."""
    url = url or os.environ.get("FLEETWARD_URL") or DEFAULT_ADDRESS
    url = url if "://" in url else f"http://{url}"
    host, port, is_tls = _parse(url)
    loopback = _is_loopback(host)
    tls = tls or Tls.from_env()
    if (tls.ca or tls.cert) and not is_tls:
        raise SetupError(f"certificates are given, so {url} must start with https://")
    if not (token or token_file):
        token = os.environ.get("FLEETWARD_TOKEN")
        token_file = os.environ.get("FLEETWARD_TOKEN_FILE")
    if token:
        bearer = Token(token)
    elif token_file:
        bearer = Token(read_text(token_file), token_file)
    elif loopback:
        bearer = Token(_stored_token())
    else:
        raise SetupError(f"no token for {url}; set FLEETWARD_TOKEN")
    target = f"dns:///[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}"
    return Connection(url, target, tls if is_tls else None, loopback, bearer)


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
