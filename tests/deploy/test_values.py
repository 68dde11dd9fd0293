"""What the chart renders and refuses, with no cluster."""

import json

import pytest
import yaml

from harness import ROOT
from support.kubernetes import CHART, helm
from support.local import example


@pytest.fixture
def template(tmp_path):
    def run(values, chart=CHART, name="fleetward"):
        (tmp_path / "base.yaml").write_text(example("kubernetes.md", "title=values.yaml"))
        (tmp_path / "own.yaml").write_text(json.dumps(values))
        files = [f"--values={tmp_path / name}" for name in ["base.yaml", "own.yaml"]]
        return helm(tmp_path, "template", name, chart, *files)

    return run


def objects(ran):
    assert ran.returncode == 0, ran.stderr
    found = filter(None, yaml.safe_load_all(ran.stdout))
    return {f"{it['kind']}/{it['metadata']['name']}": it for it in found}


def env_of(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return {variable["name"]: variable.get("value") for variable in container["env"]}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"gatway": {}}, "gatway"),
        ({"gateway": {"replica": 3}}, "replica"),
        ({"gate": {"autoscaling": {"enabled": True}}}, "autoscaling"),
        ({"adminToken": "in-plain-text"}, "adminToken"),
        ({"ledgerKey": None}, "ledgerKey"),
        ({"tls": {"key": None}}, "tls"),
        ({"postgres": {"url": "postgres://me:hidden@db/fleetward"}}, "/postgres/url"),
        ({"postgres": {"url": "postgres://db/fleetward?password=hidden"}}, "/postgres/url"),
        ({"redis": {"url": "redis://:hidden@redis"}}, "/redis/url"),
        ({"serviceAccountTokens": {"namespaces": ["*"]}}, "namespaces"),
        ({"config": {"overrides": [{"set": {"remediator": "ops"}}]}}, "remediators.urls"),
        ({"config": "proxy: { drain: soon }"}, "proxy.drain"),
    ],
)
def test_a_mistake_is_named(template, values, complaint):
    ran = template(values)
    assert ran.returncode != 0 and complaint in ran.stderr
    assert "hidden" not in ran.stderr


def test_a_role_overrides_and_adds_to_the_common_values(template):
    common = {"replicas": 3, "env": [{"name": "A", "value": "1"}]}
    gate = {"replicas": 0, "env": [{"name": "B", "value": "2"}]}
    made = objects(template({"common": common, "gate": gate, "proxy": {"enabled": False}}))
    gate, recorder = made["Deployment/fleetward-gate"], made["Deployment/fleetward-recorder"]
    assert (gate["spec"]["replicas"], recorder["spec"]["replicas"]) == (0, 3)
    assert {"A", "B"} & env_of(gate).keys() == {"A", "B"}
    assert {"A", "B"} & env_of(recorder).keys() == {"A"}
    assert not [name for name in made if "proxy" in name]


def test_a_url_may_be_a_secret(template):
    made = objects(template({"postgres": {"url": {"name": "db-app", "key": "uri"}}}))
    env = env_of(made["Deployment/fleetward-gate"])
    assert "FLEETWARD_POSTGRES_URL_FILE" in env and "FLEETWARD_POSTGRES_URL" not in env
    assert "fleetward_owner@" in env_of(made["Job/fleetward-migrate"])["FLEETWARD_POSTGRES_URL"]


def test_large_numbers_in_the_configuration_stay_whole(template):
    config = {"budgets": {"all": {"tokens": 2_000_000_000, "per": "day"}}}
    made = objects(template({"config": config}))
    assert "tokens: 2000000000" in made["ConfigMap/fleetward"]["data"]["fleetward.yaml"]


def test_the_longest_release_name_gives_valid_and_distinct_names(template):
    made = objects(template({}, name="a" * 53))
    assert len(made) == len(objects(template({})))
    assert max(len(it["metadata"]["name"]) for it in made.values()) <= 63


def test_the_package_has_the_rules_and_the_dashboard(template, tmp_path):
    assert helm(tmp_path, "package", CHART, "--destination", tmp_path).returncode == 0
    (package,) = tmp_path.glob("*.tgz")
    made = objects(template({"monitoring": {"rules": True, "dashboard": True}}, package))
    rules = yaml.safe_load((ROOT / "deploy/prometheus/rules.yaml").read_text())
    dashboard = (ROOT / "deploy/grafana/fleetward.json").read_text()
    assert made["PrometheusRule/fleetward"]["spec"] == rules
    assert made["ConfigMap/fleetward-grafana"]["data"] == {"fleetward.json": dashboard}
