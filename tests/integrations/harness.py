"""A real plane, and the repository's own docs and examples."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Only a failing test waits this long.
PATIENCE = 60


class Plane:
    def __init__(self, folder, env=None):
        self.binary = os.environ["FLEETWARD_BIN"]
        self.env = {"FLEETWARD_DATA": str(folder), **(env or {})}
        serve = [self.binary, "serve", "--json", "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(serve, env=self.env, stdout=subprocess.PIPE, text=True)
        self.url = self.env["FLEETWARD_URL"] = json.loads(self.process.stdout.readline())["url"]
        self.token = (folder / "agent.token").read_text().strip()

    def cli(self, *arguments):
        return json.loads(output([self.binary, *arguments, "--json"], self.env))

    def check(self, **call):
        headers = {"authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"{self.url}/v1/check", json.dumps(call).encode(), headers)
        with urllib.request.urlopen(request) as answer:
            return json.load(answer)

    def run_of(self, agent, **expected):
        """The agent's one run, once it has these values."""

        def look():
            runs = self.cli("runs", "--agent", agent)["runs"]
            assert len(runs) == 1
            assert {key: runs[0][key] for key in expected} == expected
            return runs[0]

        return eventually(look)


def output(command, env):
    """The command sees none of the developer's variables, so no real key or provider."""
    env = {"PATH": os.environ["PATH"], **env}
    ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def python(script, *arguments, env):
    return output([sys.executable, ROOT / script, *arguments], env)


def exported_by(page, plane):
    """The variables that the first shell example on a page of the docs sets, for this plane."""
    example = (ROOT / "docs" / page).read_text().split("```sh\n")[1].split("```")[0]
    exports = [line for line in example.splitlines() if line.startswith("export ")]
    script = "\n".join([*exports, "env"]).replace("http://127.0.0.1:7420", plane.url)
    lines = output(["sh", "-euc", script], {"FLEETWARD_TOKEN": plane.token}).splitlines()
    return dict(line.split("=", 1) for line in lines)


def eventually(look):
    """Tries until `look` raises no AssertionError."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return look()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
