"""The chart, installed as docs/kubernetes.md says."""

import json

from harness import output
from support.kubernetes import CHART, NAMESPACE, path_of
from support.local import BINARY, example
from support.plane import ADMIN_TOKEN, Client
from support.stores import PASSWORD

PROVIDER_KEY = "the-key-of-the-provider"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


class Release:
    def __init__(self, cluster, kubelet, folder, addresses):
        self.cluster, self.kubelet, self.folder = cluster, kubelet, folder
        self.ledger_key = folder / "ledger.key"
        (folder / "values.yaml").write_text(example("kubernetes.md", "title=values.yaml"))
        (folder / "addresses.yaml").write_text(json.dumps(addresses))
        self.config = folder / "fleetward.yaml"
        self.config.write_text("proxy: { drain: 2m }\n")

    def prepare(self):
        create, certificates = self.cluster.create, self.cluster.certificates
        metadata = {"name": NAMESPACE, "labels": RESTRICTED}
        self.cluster.call("POST", "/api/v1/namespaces", {"metadata": metadata})
        output([BINARY, "ledger", "keys", "create", self.ledger_key], {})
        ca, cert, key = (
            (certificates / name).read_text() for name in ["ca.pem", "server.pem", "server.key"]
        )
        secrets = {
            "fleetward": {"admin-token": f"{ADMIN_TOKEN}\n", "ledger.key": self.key_text()},
            "fleetward-tls": {"tls.crt": cert, "tls.key": key},
            "stores": {"kafka": f"fleetward-{PASSWORD}", "ca.crt": ca}
            | dict.fromkeys(["redis", "postgres"], PASSWORD),
            "owners": dict.fromkeys(["kafka", "postgres"], f"fleetward_owner-{PASSWORD}"),
            "providers": {"openai": PROVIDER_KEY},
        }
        for name, files in secrets.items():
            create(path_of("secrets"), name, stringData=files)

    def key_text(self):
        return self.ledger_key.read_text()

    def upgrade(self, *more):
        values = [f"--values={self.folder / name}" for name in ["values.yaml", "addresses.yaml"]]
        install = ["upgrade", "--install", "fleetward", CHART, "--wait", "--timeout=2m"]
        return self.cluster.helm(*install, *values, f"--set-file=config={self.config}", *more)

    def behind(self, service):
        """The ready pods that a Service selects, each with the port that it leads to."""
        spec = self.cluster.get(f"services/{service}")["spec"]
        (port,) = spec["ports"]
        return [(pod, pod.port(port["targetPort"])) for pod in self.kubelet.ready(spec["selector"])]

    def client(self, token=ADMIN_TOKEN, service="fleetward"):
        _, port = self.behind(service)[0]
        return Client(f"https://127.0.0.1:{port}", token, self.cluster.certificates / "ca.pem")

    def agent_token(self, account, namespace="agents", audience="fleetward"):
        # Either may be there already.
        self.cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        accounts = path_of("serviceaccounts", namespace=namespace)
        self.cluster.request("POST", accounts, {"metadata": {"name": account}})
        return self.cluster.token_of(namespace, account, [audience])
