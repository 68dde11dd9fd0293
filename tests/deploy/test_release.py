"""One release of the chart, on services that grant only the rights in the manual."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from harness import PATIENCE, eventually, output
from support.kubelet import Kubelet
from support.kubernetes import Kubernetes, path_of
from support.local import BINARY, example
from support.plane import is_ok
from support.release import PROVIDER_KEY, Release
from support.stores import PASSWORD, Database, StrictKafka, strict_redis

ROLES = ["detector", "gate", "gateway", "proxy", "recorder"]


class SlowModel(BaseHTTPRequestHandler):
    """Streams half an answer, and the rest when it is told to."""

    may_finish = threading.Event()

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200 if PROVIDER_KEY in self.headers["authorization"] else 401)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.say({"delta": {"content": "first half"}})
        self.may_finish.wait(3 * PATIENCE)
        self.say({"delta": {"content": "second half"}, "finish_reason": "stop"})
        self.wfile.write(b"data: [DONE]\n\n")

    def say(self, choice):
        chunk = {"id": "c", "model": "gpt-5", "choices": [{"index": 0, **choice}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, certificates):
    with StrictKafka(tmp_path_factory.mktemp("kafka"), certificates) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def release(tmp_path_factory, certificates, kafka):
    folder = tmp_path_factory.mktemp("release")
    with ExitStack() as stack:
        cluster = stack.enter_context(Kubernetes(folder, certificates))
        cluster.start()
        kafka.grant()
        database = stack.enter_context(Database())
        model = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), SlowModel))
        threading.Thread(target=model.serve_forever, daemon=True).start()
        stack.callback(model.shutdown)
        model_url = f"http://127.0.0.1:{model.server_port}/v1"
        addresses = {
            "kafka": {"brokers": [kafka.address], "partitions": 2},
            "redis": {"url": stack.enter_context(strict_redis(folder, certificates))},
            "postgres": {"url": database.url},
            "migrate": {"grant": database.user, "postgres": {"url": database.owner_url}},
            "serviceAccountTokens": {"jwksUrl": f"{cluster.url}/openid/v1/jwks"},
            "common": {
                "replicas": 1,
                "env": [{"name": "FLEETWARD_OPENAI_URL", "value": model_url}],
            },
            "gateway": {"replicas": 2},
            "drainDelaySeconds": 2,
        }
        release = Release(cluster, stack.enter_context(Kubelet(cluster, folder)), folder, addresses)
        release.prepare()
        succeeded(release.upgrade())
        yield release


def succeeded(ran):
    assert ran.returncode == 0, ran.stderr


def test_a_service_account_is_an_agent_that_every_role_looks_after(release):
    assert sorted({pod.role for pod in release.kubelet.ready()}) == ROLES
    billing, admin = release.client(release.agent_token("billing")), release.client()
    assert billing.check("billing", "r1", labels={"namespace": "mine"})["verdict"] == "allow"
    billing.get_paused("billing", "r2")
    admin.await_rows("SELECT labels ->> 'namespace' FROM runs WHERE run = 'r1'", [["agents"]])
    admin.cli("kill", "--label", "namespace=agents", "--reason", "a drill", "--wait", "0")
    assert billing.check("billing", "r1")["code"] == "killed"
    admin.cli("resume", "--label", "namespace=agents", "--reason", "over")


def test_a_service_account_is_nobody_else(release):
    def status(token, agent="billing"):
        call = {"agent": agent, "run": "r3", "tool": "lookup"}
        return release.client(token).post("/v1/check", call).status_code

    assert status(release.agent_token("billing"), agent="support") == 403
    assert status(release.agent_token("billing", audience="another")) == 401
    assert status(release.agent_token("billing", namespace="agents-too")) in (401, 403)


def test_a_pod_has_only_the_secrets_that_it_needs_and_writes_nothing(release):
    for pod in release.kubelet.pods:
        files = pod.files["secrets"]
        serves = pod.role in ("gateway", "proxy")
        assert ("admin_token_file" in files) == ("tls_key" in files) == bool(pod.tokens) == serves
        assert ("owner" in "".join(files.values())) == (pod.role == "migrate")
        assert (PROVIDER_KEY in files.values()) == (pod.role == "proxy")
        assert PASSWORD not in json.dumps(pod.resource) + pod.process.log.read_text()
        assert {it.name for it in pod.root.iterdir()} <= {"etc", "var"}


def test_doctor_finds_no_right_missing(release):
    pod, _ = release.behind("fleetward")[0]
    command = [BINARY, "doctor", "--json"]
    ran = subprocess.run(command, env=pod.env(pod.container), capture_output=True, text=True)
    findings = [json.loads(line) for line in ran.stdout.splitlines()]
    # The rest is what a single broker and a lone Postgres deserve.
    assert {it["check"] for it in findings if it["health"] != "ok"} == {"replication"}
    assert {it["subject"] for it in findings} >= {"kafka", "redis", "postgres"}


def test_the_replicas_kafka_user_may_not_create_topics(release):
    pod, _ = release.behind("fleetward")[0]
    env = pod.env(pod.container) | {"FLEETWARD_PREFIX": "fleetward.other"}
    with pytest.raises(AssertionError, match="(?i)authorization"):
        output([BINARY, "migrate"], env)


def test_the_profile_refuses_a_pod_that_may_gain_privileges(release):
    template = release.cluster.get("deployments/fleetward-gate", "apps/v1")["spec"]["template"]
    pod = template | {"metadata": {"name": "trial"}}
    release.cluster.call("POST", path_of("pods?dryRun=All"), pod)
    pod["spec"]["containers"][0]["securityContext"]["allowPrivilegeEscalation"] = True
    refusal = release.cluster.request("POST", path_of("pods?dryRun=All"), pod)
    assert refusal.status_code == 403
    assert 'violates PodSecurity "restricted' in refusal.json()["message"]


def test_the_network_policy_covers_every_pod_and_lets_agents_in(release):
    policy = release.cluster.get("networkpolicies/fleetward", "networking.k8s.io/v1")["spec"]
    assert release.kubelet.ready(policy["podSelector"]["matchLabels"]) == release.kubelet.ready()
    calls, scrapes = policy["ingress"]
    agents = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "agents"}}}
    assert calls["from"] == [{"podSelector": {}}, agents]
    for rule, service in [(calls, "fleetward"), (scrapes, "fleetward-metrics")]:
        pod, port = release.behind(service)[0]
        assert pod.ports[rule["ports"][0]["port"]] == port


def test_only_one_gateway_at_a_time_may_be_evicted(release):
    def look():
        budget = release.cluster.get("poddisruptionbudgets/fleetward-gateway", "policy/v1")
        assert (budget["status"]["expectedPods"], budget["status"]["disruptionsAllowed"]) == (2, 1)

    eventually(look)


def test_a_bad_configuration_stops_the_upgrade_before_any_replica_sees_it(release):
    before = release.cluster.get("configmaps/fleetward")["data"]
    bad = release.folder / "bad.yaml"
    bad.write_text("defaults: { mood: observe }\n")
    ran = release.upgrade(f"--set-file=config={bad}")
    assert ran.returncode != 0 and "pre-upgrade" in ran.stderr
    assert "did you mean `mode`" in release.kubelet.pods[-1].process.log.read_text().lower()
    assert release.cluster.get("configmaps/fleetward")["data"] == before


def test_a_new_configuration_and_ledger_key_need_no_restart(release):
    pods, admin = release.kubelet.ready(), release.client()
    budget = "budgets: { none: { calls: 1, per: run, match: { agent: thrifty } } }\n"
    release.config.write_text(release.config.read_text() + budget)
    succeeded(release.upgrade())
    output([BINARY, "ledger", "keys", "rotate", release.ledger_key], {})
    secret = {"stringData": {"ledger.key": release.key_text()}}
    release.cluster.call("PATCH", path_of("secrets/fleetward"), secret)
    release.kubelet.refresh_volumes()

    def look():
        for pod in pods:
            assert "the ledger's keys have changed" in pod.process.log.read_text()

    eventually(look)
    admin.await_code("thrifty", "r4", "over_budget")
    assert admin.cli("ledger", "verify")["sound"]
    assert release.kubelet.ready() == pods


def test_a_rolling_upgrade_fails_no_check_and_cuts_no_stream(release):
    old, token = release.kubelet.ready(), release.agent_token("steady")
    ((proxy, _),) = release.behind("fleetward-proxy")
    assert proxy.spec["terminationGracePeriodSeconds"] == 2 + 120 + 20
    ask = {"model": "gpt-5", "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
    answer = release.client(token, "fleetward-proxy").post(
        "/openai/v1/chat/completions", ask, stream=True
    )
    assert answer.ok

    def have_left(pods):
        return all(pod.process.child.poll() is not None for pod in pods)

    others, checks = [pod for pod in old if pod is not proxy], 0
    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(release.upgrade, "--set=image.tag=next")
        while not (upgrade.done() and (upgrade.result().returncode or have_left(others))):
            checks += 1
            verdict = release.client(token).check("steady", f"s{checks}")
            assert verdict["verdict"] == "allow" and not verdict.get("unrecorded"), verdict
    succeeded(upgrade.result())

    def is_draining():
        assert proxy.stopped_at and not proxy.passes("readinessProbe")

    eventually(is_draining)
    assert proxy.passes("livenessProbe")
    SlowModel.may_finish.set()
    assert "second half" in answer.text and answer.text.endswith("data: [DONE]\n\n")
    assert [pod.process.child.wait(PATIENCE) for pod in old] == [0] * len(old)
    assert all(pod.container["image"].endswith(":next") for pod in release.kubelet.ready())
    recorded = "SELECT count(*) FROM decisions WHERE agent = 'steady' AND tool = 'lookup'"
    release.client().await_rows(recorded, [[checks]])
    release.client(token).get_paused("steady", "after")


def test_the_options_lead_to_real_metrics_and_consumer_groups(release, kafka):
    cluster = release.cluster
    define(cluster, "keda.sh", "v1alpha1", "ScaledObject")
    define(cluster, "monitoring.coreos.com", "v1", "ServiceMonitor")
    define(cluster, "monitoring.coreos.com", "v1", "PrometheusRule")
    options = release.folder / "options.yaml"
    options.write_text(example("kubernetes.md", "title=options.yaml"))
    succeeded(release.upgrade(f"--values={options}", "--set=image.tag=next", "--wait=hookOnly"))

    monitor = cluster.get("servicemonitors/fleetward", "monitoring.coreos.com/v1")["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    services = (service["metadata"] for service in cluster.get("services")["items"])
    (service,) = (it for it in services if wanted <= it["labels"].items())
    assert service["labels"][monitor["jobLabel"]] == "fleetward"
    scraped = release.behind(service["name"])
    answering = {pod.role for pod, port in scraped if is_ok(f"http://127.0.0.1:{port}/metrics")}
    assert sorted(answering) == ROLES

    scaler = cluster.get("scaledobjects/fleetward-detector", "keda.sh/v1alpha1")["spec"]
    cluster.get(f"deployments/{scaler['scaleTargetRef']['name']}", "apps/v1")
    trigger = scaler["triggers"][0]["metadata"]

    def look():
        group = ConsumerGroupTopicPartitions(trigger["consumerGroup"])
        (offsets,) = kafka.admin.list_consumer_group_offsets([group]).values()
        assert [it.topic for it in offsets.result().topic_partitions] == [trigger["topic"]] * 2

    eventually(look)


def define(cluster, group, version, kind):
    plural = f"{kind.lower()}s"
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": anything}],
    }
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    cluster.create(definitions, f"{plural}.{group}", spec=spec)
    eventually(lambda: cluster.get(plural, f"{group}/{version}"))
