"""Processes on this machine, and the docs' examples."""

import os
import re
import socket
import subprocess
import textwrap
from pathlib import Path

from harness import PATIENCE, ROOT, eventually, output

BINARY = Path(os.environ["FLEETWARD_BIN"])
_given_ports = set()


def free_port():
    """Below the ports that the system gives to outgoing connections, which could take it."""
    for port in range(20000 + os.getpid() % 10000, 32768):
        with socket.socket() as trial:
            if port not in _given_ports and trial.connect_ex(("127.0.0.1", port)):
                _given_ports.add(port)
                return port
    raise AssertionError("no port is free")


class Process:
    """Writes to a log, which a failed test shows. Leaving its `with` block kills it."""

    logs = []

    def __init__(self, log, command, env=None):
        self.log = log
        self.logs.append(log)
        with log.open("a") as file:
            self.child = subprocess.Popen(
                [str(part) for part in command],
                env={"PATH": os.environ["PATH"], **(env or {})},
                cwd=log.parent,
                stdout=file,
                stderr=file,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()

    def stop(self):
        self.child.terminate()
        assert self.child.wait(PATIENCE) == 0

    def until(self, is_ready):
        def look():
            if self.child.poll() is not None:
                raise ChildProcessError(self.log.read_text())
            try:
                assert is_ready()
            except OSError as error:
                raise AssertionError(error) from error

        eventually(look)


def make_certificates(folder):
    output([ROOT / "tests/certificates.sh", folder], {})
    return folder


def page(name):
    return (ROOT / "docs" / name).read_text()


def example(name, info):
    """The first block on a page of the docs whose opening fence ends in `info`."""
    block = re.search(rf"```[^\n`]*{re.escape(info)}\n(.*?)^ *```", page(name), re.S | re.M)
    return textwrap.dedent(block[1])


def shell(script, folder, env):
    path = f"{BINARY.parent}:{os.environ['PATH']}"
    script = f"cd '{folder}'\n{script}"
    return output(["bash", "-euo", "pipefail", "-c", script], {"PATH": path, **env})
