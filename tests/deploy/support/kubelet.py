"""Stands in for the scheduler and the kubelet: runs each pod of the namespace as a process.

All that a pod gets comes from the API server. Its mounts move into a folder of its own, and its
ports to free ones on loopback.
"""

import base64
import re
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from harness import ROOT
from support.kubernetes import path_of
from support.local import BINARY, Process, free_port
from support.plane import is_ok

IMAGE_ENV = dict(re.findall(r"^ENV (\w+)=(.*)", (ROOT / "deploy/Dockerfile").read_text(), re.M))


class Pod(ExitStack):
    def __init__(self, cluster, resource, folder):
        super().__init__()
        self.cluster, self.resource, self.spec = cluster, resource, resource["spec"]
        self.name, self.labels = resource["metadata"]["name"], resource["metadata"]["labels"]
        self.role = self.labels["app.kubernetes.io/component"]
        self.path, self.root = path_of(f"pods/{self.name}"), folder / self.name
        self.root.mkdir()
        (self.container,) = self.spec["containers"]
        self.waiting = [*self.spec.get("initContainers", []), self.container]
        self.ports = {it["containerPort"]: free_port() for it in self.container.get("ports", [])}
        self.ports.setdefault(7420, free_port())
        self.current = self.process = self.status = self.stopped_at = None
        self.files, self.tokens = {}, {}

    def port(self, name):
        (port,) = (it for it in self.container["ports"] if it["name"] == name)
        return self.ports[port["containerPort"]]

    def remap(self, text):
        for mount in [*(it["mountPath"] for it in self.container["volumeMounts"]), "/data"]:
            text = re.sub(rf"(?<![\w/]){mount}\b", f"{self.root}{mount}", text)
        for port, local in self.ports.items():
            text = re.sub(rf"^(0\.0\.0\.0|127\.0\.0\.1):{port}$", f"127.0.0.1:{local}", text)
        return text

    def env(self, container):
        own = {variable["name"]: variable["value"] for variable in container.get("env", [])}
        return {name: self.remap(text) for name, text in (IMAGE_ENV | own).items()}

    def read(self, source):
        """The files of a volume, or of one source of a projected one."""
        match source:
            case {"projected": {"sources": sources}}:
                return {name: text for it in sources for name, text in self.read(it).items()}
            case {"configMap": place}:
                files = self.cluster.get(f"configmaps/{place['name']}")["data"]
            case {"secret": place}:
                encoded = self.cluster.get(f"secrets/{place['name']}")["data"]
                files = {key: base64.b64decode(it).decode() for key, it in encoded.items()}
            case {"serviceAccountToken": {"path": path}}:
                if path not in self.tokens:
                    account = self.spec["serviceAccountName"]
                    self.tokens[path] = self.cluster.token_of("fleetward", account, [])
                return {path: self.tokens[path]}
            case {"downwardAPI": {"items": items}}:
                return {it["path"]: self.field(it["fieldRef"]["fieldPath"]) for it in items}
        return {it["path"]: files[it["key"]] for it in place.get("items", [])} or files

    def field(self, path):
        value = self.resource
        for key in re.findall(r"[\w-]+", path):
            value = value[key]
        return value

    def mount(self):
        """As the kubelet does it: each file is a link through `..data`, which is swapped."""
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            files = self.read(volumes[mount["name"]])
            if self.files.get(mount["name"]) == files:
                continue
            folder = Path(self.remap(mount["mountPath"]))
            folder.mkdir(parents=True, exist_ok=True)
            version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
            for name, text in files.items():
                (version / name).write_text(self.remap(text))
                if not (folder / name).is_symlink():
                    (folder / name).symlink_to(f"..data/{name}")
            (folder / "..next").symlink_to(version.name)
            (folder / "..next").replace(folder / "..data")
            self.files[mount["name"]] = files

    def passes(self, probe):
        target = self.container.get(probe, {}).get("httpGet")
        return target and is_ok(f"http://127.0.0.1:{self.port(target['port'])}{target['path']}")

    def step(self, deletion_grace):
        code = self.process and self.process.child.poll()
        if self.waiting and (not self.process or code == 0):
            self.mount()
            self.current = self.waiting.pop(0)
            command = [BINARY, *map(self.remap, self.current["args"])]
            log = self.root.with_suffix(".log")
            self.process = self.enter_context(Process(log, command, self.env(self.current)))
        elif code is not None:
            ended = {"name": self.current["name"], "state": {"terminated": {"exitCode": code}}}
            statuses = {"initContainerStatuses" if self.waiting else "containerStatuses": [ended]}
            self.report("Failed" if code else "Succeeded", False, **statuses)
            if deletion_grace is not None:
                self.cluster.request("DELETE", self.path, {"gracePeriodSeconds": 0})
        elif deletion_grace is None:
            probes = ["startupProbe", "livenessProbe", "readinessProbe"]
            self.report("Running", self.is_ready() or all(map(self.passes, probes)))
        elif not self.stopped_at:
            self.stopped_at = time.monotonic()
            self.process.child.terminate()
        elif time.monotonic() > self.stopped_at + deletion_grace:
            self.process.child.kill()

    def is_ready(self):
        return self.status == ("Running", True) and not self.stopped_at

    def report(self, phase, is_ready, **more):
        if self.status != (phase, bool(is_ready)):
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            ready = {"type": "Ready", "status": str(bool(is_ready)), "lastTransitionTime": now}
            status = {"phase": phase, "conditions": [ready], **more}
            self.status = (phase, bool(is_ready))
            self.cluster.request("PATCH", f"{self.path}/status", {"status": status})


class Kubelet(threading.Thread):
    def __init__(self, cluster, folder):
        super().__init__(daemon=True)
        self.cluster, self.folder = cluster, folder
        self.pods, self.done, self.turn = [], threading.Event(), threading.Lock()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.join()
        for pod in self.pods:
            pod.close()

    def run(self):
        while not self.done.wait(0.2):
            for resource in self.cluster.get("pods")["items"]:
                with self.turn:
                    pod = self.find(resource["metadata"]["name"]) or self.admit(resource)
                    pod.step(resource["metadata"].get("deletionGracePeriodSeconds"))

    def find(self, name):
        return next((pod for pod in self.pods if pod.name == name), None)

    def admit(self, resource):
        pod = Pod(self.cluster, resource, self.folder)
        self.cluster.create(f"{pod.path}/binding", pod.name, target={"name": "local"})
        self.pods.append(pod)
        return pod

    def ready(self, selector=None):
        wanted = (selector or {}).items()
        return [pod for pod in self.pods if pod.is_ready() and wanted <= pod.labels.items()]

    def refresh_volumes(self):
        with self.turn:
            for pod in self.ready():
                pod.mount()
