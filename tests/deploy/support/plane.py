"""A plane as its users see it, and a replica that runs outside Kubernetes."""

import json

import requests

from harness import PATIENCE, eventually, output
from support.local import BINARY, Process, free_port

ADMIN_TOKEN = "the-admin-token-of-the-deployment-tests"


class Client:
    def __init__(self, url, token=ADMIN_TOKEN, ca=None):
        self.url, self.token, self.ca = url, token, ca and str(ca)
        self.env = {"FLEETWARD_URL": url, "FLEETWARD_TOKEN": token, "FLEETWARD_CA": self.ca or ""}

    def cli(self, *arguments):
        return json.loads(output([BINARY, *arguments, "--json"], self.env))

    def rows(self, query):
        return self.cli("sql", query)["rows"]

    def post(self, path, body, **options):
        with requests.Session() as session:
            session.trust_env = False
            session.headers["authorization"] = f"Bearer {self.token}"
            options = {"verify": self.ca or True, "timeout": PATIENCE, **options}
            return session.post(self.url + path, json=body, **options)

    def check(self, agent, run, **call):
        answer = self.post("/v1/check", {"agent": agent, "run": run, "tool": "lookup", **call})
        assert answer.ok, answer.text
        return answer.json()

    def emit(self, *events):
        answer = self.post("/v1/emit", {"events": events})
        assert answer.ok, answer.text

    def await_rows(self, query, expected):
        def look():
            assert self.rows(query) == expected

        eventually(look)

    def get_paused(self, agent, run):
        """One answer that costs too much, which takes every role to notice."""
        event = {"kind": "model_response", "model": "m", "cost_micros": 10**9}
        self.emit({"agent": agent, "run": run, **event})
        self.await_code(agent, run, "paused")

    def await_code(self, agent, run, code):
        def look():
            assert self.check(agent, run).get("code") == code

        eventually(look)


class Replica(Process, Client):
    def __init__(self, folder, env, arguments=("serve",)):
        address = f"127.0.0.1:{free_port()}"
        own = {"FLEETWARD_DATA": str(folder / "data"), "FLEETWARD_ADMIN_TOKEN": ADMIN_TOKEN}
        own |= {"FLEETWARD_DRAIN_DELAY": "0s", "FLEETWARD_LISTEN": address}
        Process.__init__(self, folder / f"{address}.log", [BINARY, *arguments], own | env)
        Client.__init__(self, f"http://{address}")

    def __enter__(self):
        try:
            self.until(lambda: is_ok(f"{self.url}/readyz"))
        except BaseException:
            self.__exit__()
            raise
        return self


def is_ok(url):
    with requests.Session() as session:
        session.trust_env = False
        try:
            return session.get(url, timeout=5).ok
        except requests.RequestException:
            return False
