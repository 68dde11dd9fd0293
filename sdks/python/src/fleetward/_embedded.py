"""A private plane for scripts and tests, started from the installed binary."""

import atexit
import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from ._client import Client
from ._errors import SetupError
from ._settings import Settings
from ._tls import Tls

_START_SECONDS, _STOP_SECONDS = 60, 10
_READY = "listening on "


class EmbeddedClient(Client):
    """A client that stops its plane when it closes. `data` has the plane's records and tokens."""

    def __init__(self, config: Path | None, data: Path | None, settings: Settings | None) -> None:
        binary = shutil.which(os.environ.get("FLEETWARD_BIN") or "fleetward")
        if binary is None:
            raise SetupError("cannot find the `fleetward` binary on PATH or at FLEETWARD_BIN")
        self._owner = os.getpid()
        self._scratch = Path(tempfile.mkdtemp(prefix="fleetward-"))
        self.data = data or self._scratch / "data"
        command = [binary, "serve", "--listen", "127.0.0.1:0", "--data", str(self.data)]
        # Inherited settings could make it a replica of somebody's cluster.
        env = {name: it for name, it in os.environ.items() if not name.startswith("FLEETWARD_")}
        with (self._scratch / "log").open("w") as log:
            self._plane = subprocess.Popen(
                [*command, "--config", str(config)] if config else command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=env,
                text=True,
            )
        try:
            super().__init__(self._wait_for_url(), self._token("agent"), settings, tls=Tls())
        except BaseException:
            self._stop_plane()
            raise
        atexit.register(self.__exit__)

    @property
    def admin_token(self) -> str:
        """For operators' calls, such as approving a hold."""
        return self._token("admin")

    def close(self, timeout: float = 10.0) -> None:
        try:
            super().close(timeout)
        finally:
            self._stop_plane()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._stop_plane()

    def _token(self, role: str) -> str:
        return (self.data / f"{role}.token").read_text().strip()

    def _wait_for_url(self) -> str:
        impatience = threading.Timer(_START_SECONDS, self._plane.kill)
        impatience.start()
        try:
            for line in self._plane.stdout or ():
                if _READY in line:
                    return line.partition(_READY)[2].strip()
        finally:
            impatience.cancel()
        raise SetupError(f"the plane did not start:\n{(self._scratch / 'log').read_text()}")

    def _stop_plane(self) -> None:
        if os.getpid() != self._owner:  # A forked child only borrows it.
            return
        atexit.unregister(self.__exit__)
        with self._plane as plane:
            plane.terminate()
            try:
                plane.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                plane.kill()
        shutil.rmtree(self._scratch, ignore_errors=True)


def embedded(
    config: str | os.PathLike[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    settings: Settings | None = None,
) -> EmbeddedClient:
    """Starts a plane on a free loopback port, and connects to it.

    `config` is the path of its YAML. Without a `data` folder, its records go when it stops.
    """
    return EmbeddedClient(Path(config) if config else None, Path(data) if data else None, settings)
