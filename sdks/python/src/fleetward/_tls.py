"""The certificates of one end of a connection."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import grpc

from ._errors import SetupError

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Tls:
    """Paths of PEM files."""

    #: Who must have signed the other end's certificate. A client's default is the public CAs.
    ca: File | None = None
    cert: File | None = None
    #: The default is `cert`, which may hold its key too.
    key: File | None = None

    @classmethod
    def from_env(cls) -> Self:
        names = ("FLEETWARD_CA", "FLEETWARD_CLIENT_CERT", "FLEETWARD_CLIENT_KEY")
        return cls(*(os.environ.get(name) or None for name in names))


def for_client(tls: Tls) -> grpc.ChannelCredentials:
    ca, key, cert = _read(tls)
    return grpc.ssl_channel_credentials(ca, key, cert)


def for_server(tls: Tls) -> grpc.ServerCredentials:
    ca, key, cert = _read(tls)
    if key is None or cert is None:
        raise SetupError("a server needs a `cert` for TLS")
    return grpc.ssl_server_credentials([(key, cert)], ca, require_client_auth=ca is not None)


def _read(tls: Tls) -> tuple[bytes | None, bytes | None, bytes | None]:
    key = tls.cert and (tls.key or tls.cert)
    return _pem(tls.ca, "CERTIFICATE"), _pem(key, "PRIVATE KEY"), _pem(tls.cert, "CERTIFICATE")


def _pem(file: File | None, label: str) -> bytes | None:
    if not file:
        return None
    text = read_text(file)
    if f"{label}-----" not in text:
        raise SetupError(f"{file} holds no {label} in PEM")
    return text.encode()


def read_text(file: File) -> str:
    try:
        return Path(file).read_text("utf-8-sig", "replace")
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from error
