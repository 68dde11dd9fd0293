"""The providers' own clients, with nothing changed but the base URL and key that the docs give."""

import threading

import anthropic
import openai
import pytest

from agents import Anthropic, Chat, Gemini, Responses
from dialects import ANSWER, INPUT_TOKENS, OUTPUT_TOKENS, Provider
from harness import Plane, exported_by, python

PROVIDER_KEY = "the-key-that-the-proxy-holds"
CONFIG = "budgets: { nothing: { tokens: 1, per: run, match: { agent: spent } } }"

every_client = pytest.mark.parametrize("kind", [Chat, Responses, Anthropic, Gemini])
both_ways = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()


@pytest.fixture(scope="module")
def plane(tmp_path_factory, provider):
    folder = tmp_path_factory.mktemp("plane")
    (folder / "fleetward.yaml").write_text(CONFIG)
    env = {"FLEETWARD_CONFIG": str(folder / "fleetward.yaml")}
    for name, path in [("OPENAI", "/v1"), ("ANTHROPIC", ""), ("GOOGLE", "")]:
        env[f"FLEETWARD_{name}_URL"] = provider.url + path
        env[f"FLEETWARD_{name}_API_KEY"] = PROVIDER_KEY
    plane = Plane(folder, env)
    with plane.process:
        yield plane
        plane.process.kill()


@pytest.fixture
def name(request):
    return request.node.name


@pytest.fixture
def env(plane, provider, name):
    """For an agent that is known only by its token."""
    provider.requests.clear()
    return environment(plane, name)


def environment(plane, agent):
    token = plane.cli("tokens", "create", agent, "--role", "agent", "--agent", agent)["secret"]
    env = exported_by("llm-proxy.md", plane)
    return {variable: value.replace(plane.token, token) for variable, value in env.items()}


@every_client
@both_ways
def test_a_healthy_agent_finishes(kind, streams, plane, provider, env, name):
    agent = kind(env, streams)
    assert agent.run("work") == ANSWER
    assert agent.calls == ["read"] * 3

    # Four model calls and three tool calls, each with its answer.
    run = plane.run_of(name, events=14, tokens=4 * (INPUT_TOKENS + OUTPUT_TOKENS))
    assert run["cost_micros"] > 0
    assert all(PROVIDER_KEY in sent and "fw_" not in sent for sent in provider.requests)


@every_client
@both_ways
def test_a_looping_agent_is_steered_and_then_stopped(kind, streams, plane, provider, env, name):
    agent = kind(env, streams)
    with pytest.raises(kind.Error, match="paused"):
        agent.run("loop")
    assert len(agent.calls) < 15
    assert any("Try a different approach" in sent for sent in provider.requests)
    plane.run_of(name)


@every_client
@both_ways
def test_a_denied_call_never_reaches_the_agent(kind, streams, provider, env):
    agent = kind(env, streams)
    with pytest.raises(kind.Error, match="the call to `bash` is refused"):
        agent.run("destroy")
    assert (agent.calls, len(provider.requests)) == ([], 1)


@every_client
def test_a_kill_cuts_a_stream_with_an_error_that_the_client_raises(kind, plane, env, name):
    agent = kind(env, streams=True)
    agent.on_text = lambda: plane.cli("kill", "--agent", name, "--reason", "a drill")
    with pytest.raises(kind.Error, match="killed by .*: a drill"):
        agent.run("ramble")


@pytest.mark.parametrize(("kind", "sdk"), [(Chat, openai), (Anthropic, anthropic)])
def test_bu_refusal_retried(kind, sdk, plane, provider, env):
    sent = []
    http = sdk.DefaultHttpxClient(event_hooks={"request": [sent.append]})
    agent = kind(env | {key: plane.token for key in env if key.endswith("_KEY")}, streams=False)
    with pytest.raises(sdk.PermissionDeniedError) as refusal:
        agent.run("work", http_client=http, default_headers={"x-fleetward-agent": "spent"})
    assert refusal.value.response.json()["error"]["code"] == "over_budget"
    assert (len(sent), provider.requests) == (1, [])


def test_the_example_runs(plane, env, name):
    assert python("examples/llm-proxy/ask.py", "ramble", env=env) == f"{ANSWER}\n"
    plane.run_of(name, goal="ramble")
