"""A real plane, and the operator's side of it."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import fleetward

SDK = Path(__file__).resolve().parents[1]
ROOT = SDK.parents[1]
CONFORMANCE = ROOT / "tests/conformance"
ADMIN_TOKEN = "an-admin-token-for-tests-only"
#: Only a failing test waits this long.
PATIENCE = 60
SETTINGS = fleetward.Settings(
    check_timeout=PATIENCE, heartbeat_timeout=PATIENCE, exit_timeout=PATIENCE
)

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


@contextmanager
def meanwhile(work):
    """Does `work` on another thread during the block, and raises what it raised."""
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        try:
            yield
        finally:
            done.result()


async def hang():
    """Work that only a cancellation ends in time."""
    await asyncio.sleep(PATIENCE)
    raise AssertionError("the work was not cancelled")


def python(*args, env=None, cwd=None, interpreter=sys.executable):
    done = subprocess.run(
        [interpreter, *map(str, args)],
        env=os.environ | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    assert "skipping fork() handlers" not in done.stderr, "a child could have crashed in gRPC"
    return done.stdout


def operator_call(url, call, body):
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    request = urllib.request.Request(f"{url}/v1/{call}", json.dumps(body).encode(), headers)
    with _http.open(request, timeout=PATIENCE) as response:
        return json.load(response)


class Plane:
    def __init__(self, folder, config=CONFORMANCE / "plane.yaml", options=()):
        self.data = folder / "data"
        self.url = "http://127.0.0.1:0"
        self._options = ["--data", self.data, "--config", config, *options]
        self.start()
        self.token = (self.data / "agent.token").read_text().strip()

    def start(self):
        """A restart keeps the address."""
        binary = shutil.which(os.environ.get("FLEETWARD_BIN", "fleetward"))
        assert binary, "set FLEETWARD_BIN to the server's binary"
        self.process = subprocess.Popen(
            [binary, "serve", "--listen", self.url.removeprefix("http://"), *self._options],
            env=os.environ | {"FLEETWARD_ADMIN_TOKEN": ADMIN_TOKEN, "FLEETWARD_LOG": "error"},
            stdout=subprocess.PIPE,
            text=True,
        )
        line = self.process.stdout.readline()
        assert "listening on " in line, "the plane did not start"
        self.url = line.split()[-1]

    def sigkill(self):
        with self.process:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sigkill()

    @property
    def env(self):
        return {"FLEETWARD_URL": self.url, "FLEETWARD_TOKEN": self.token}

    def script(self, code, *args):
        return python("-c", textwrap.dedent(code), *args, env=self.env)

    def call(self, call, /, **body):
        return operator_call(self.url, call, body)

    def restrict(self, measure, **scope):
        return self.call("restrict", measure=measure, scope=scope, reason="a test")["id"]

    def resume(self, restriction):
        self.call("resume", restriction=restriction, reason="a test")

    def acknowledged(self, restriction):
        answer = self.call("get_restriction", id=restriction)
        return {it["run"] for it in answer.get("acknowledged", [])}

    def pending_hold(self, **filter):
        return eventually(lambda: self.call("list_holds", **filter).get("holds"))[0]["id"]

    def decide(self, state, **filter):
        self.call("decide_hold", id=self.pending_hold(**filter), state=state)

    def runs(self, agent):
        return self.call("list_runs", agent=agent).get("runs", [])

    def events(self, run):
        page = {"next": 0}
        events = []
        while "next" in page:
            try:
                page = self.call("timeline", run=run, limit=1000, **{"from": page["next"]})
            except urllib.error.HTTPError as error:
                assert error.code == 404  # The recorder has not come to the run yet.
                break
            events += [entry["event"] for entry in page.get("entries", []) if "event" in entry]
        return events

    def ended(self, run):
        """The run's events, once its end is on record."""

        def events_if_ended():
            events = self.events(run)
            return any(event["kind"] == "run_ended" for event in events) and events

        return eventually(events_if_ended)


def of_kind(kind, events):
    return [event for event in events if event["kind"] == kind]


def has(value, fields):
    """Equality, except that objects may have more fields."""
    if isinstance(value, dict) and isinstance(fields, dict):
        return all(has(value.get(name), expected) for name, expected in fields.items())
    return value == fields
