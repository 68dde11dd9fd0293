"""As much of the image and the compose file as can be tried with no container engine."""

import json
import re
import tomllib
from contextlib import ExitStack

import yaml

from harness import ROOT, output
from support.kubernetes import CHART
from support.local import BINARY
from support.plane import ADMIN_TOKEN, Replica


def test_the_build_context_has_every_file_that_the_sources_include():
    let_in = [ROOT / it for it in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M)]
    included = set()
    product = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["default-members"]
    for crate in map(ROOT.joinpath, product):
        for source in [*crate.glob("src/**/*.rs"), *crate.glob("build.rs")]:
            text = source.read_text().partition("#[cfg(test)]")[0]
            for is_by_file, path in re.findall(r'(include_\w+!\()?"(\.\./\.\./[^"]+)"', text):
                included.add(((source.parent if is_by_file else crate) / path).resolve())
    assert {ROOT / "docs/rust-sdk.md", ROOT / "migrations/postgres"} <= included
    assert [it for it in included if not any(map(it.is_relative_to, let_in))] == []


def test_the_image_and_the_chart_follow_the_workspace():
    package = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == package["version"]
    minor = re.search(r"FROM rust:1\.(\d+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    assert int(minor) >= int(package["rust-version"].split(".")[1])


def test_the_compose_files_replicas_make_a_plane(cluster_env, tmp_path):
    config = ["docker-compose", "--file", ROOT / "deploy/compose.yaml", "config", "--format=json"]
    env = {"FLEETWARD_ADMIN_TOKEN": ADMIN_TOKEN, "HOME": str(tmp_path)}
    services = json.loads(output(config, env))["services"]
    published = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in published] == ["127.0.0.1"]

    with ExitStack() as stack:

        def start(service):
            env = {name: text for name, text in service["environment"].items() if text}
            return stack.enter_context(Replica(tmp_path, env | cluster_env, service["command"]))

        gateway, _ = start(services["gateway"]), start(services["workers"])
        gateway.get_paused("billing", "r1")
        output([BINARY, *services["gateway"]["healthcheck"]["test"][2:]], gateway.env)
        assert gateway.cli("ledger", "verify")["sound"]
