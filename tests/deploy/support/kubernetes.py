"""A real Kubernetes control plane on loopback, and Helm."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack

import requests

from harness import PATIENCE, ROOT, output
from support.local import Process, free_port

CHART = ROOT / "deploy/helm/fleetward"
NAMESPACE = "fleetward"
CONTROLLERS = "deployment,replicaset,job,disruption,garbagecollector,serviceaccount"


class Kubernetes(ExitStack):
    def __init__(self, folder, certificates):
        super().__init__()
        self.folder, self.certificates = folder, certificates
        self.port, self.token = free_port(), secrets.token_hex()
        self.url = f"https://127.0.0.1:{self.port}"
        self.kubeconfig = folder / "kubeconfig"

    def start(self):
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.run(
            "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        (self.folder / "users.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        ca, key = self.certificates / "ca.pem", self.folder / "accounts.key"
        output(["openssl", "genrsa", "-out", key, "2048"], {})
        self.run(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self.port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.0.0.0/24",
            tls_cert_file=self.certificates / "server.pem",
            tls_private_key_file=self.certificates / "server.key",
            token_auth_file="users.csv",
            authorization_mode="RBAC",
            service_account_issuer="https://kubernetes.default.svc.cluster.local",
            service_account_key_file=key,
            service_account_signing_key_file=key,
        ).until(lambda: self.request("GET", "/readyz").ok)

        cluster = {"server": self.url, "certificate-authority": str(ca)}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))
        self.run(
            "kube-controller-manager",
            kubeconfig=self.kubeconfig,
            controllers=f"{CONTROLLERS},root-ca-cert-publisher",
            root_ca_file=ca,
            secure_port=0,
            leader_elect="false",
        )

    def run(self, program, **flags):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        return self.enter_context(Process(self.folder / f"{program}.log", [program, *flags]))

    def request(self, method, path, body=None):
        with requests.Session() as session:
            session.trust_env, session.verify = False, str(self.certificates / "ca.pem")
            session.headers["authorization"] = f"Bearer {self.token}"
            if method == "PATCH":
                session.headers["content-type"] = "application/merge-patch+json"
            return session.request(method, self.url + path, json=body, timeout=PATIENCE)

    def call(self, method, path, body=None):
        answer = self.request(method, path, body)
        assert answer.ok, answer.text
        return answer.json()

    def get(self, resource, group=None):
        return self.call("GET", path_of(resource, group))

    def create(self, path, name, **fields):
        return self.call("POST", path, {"metadata": {"name": name}} | fields)

    def token_of(self, namespace, account, audiences):
        path = path_of(f"serviceaccounts/{account}/token", namespace=namespace)
        return self.call("POST", path, {"spec": {"audiences": audiences}})["status"]["token"]

    def helm(self, *arguments):
        return helm(self.folder, *arguments, "--kubeconfig", self.kubeconfig)


def path_of(resource, group=None, namespace=NAMESPACE):
    return f"{f'/apis/{group}' if group else '/api/v1'}/namespaces/{namespace}/{resource}"


def helm(home, *arguments):
    """With none of the developer's settings, so no other cluster."""
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    command = ["helm", *arguments, "--namespace", NAMESPACE]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=3 * PATIENCE)
