"""LiteLLM's real proxy, set up as the docs say. No tool here is ever run."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from openai import BadRequestError, InternalServerError, OpenAI

from harness import ROOT, eventually, exported_by, python
from provider import TOKENS_PER_CALL

MASTER_KEY = f"sk-{os.urandom(24).hex()}"
# Without these, LiteLLM fetches files and reports its use.
OFFLINE = {
    "LITELLM_TELEMETRY_DISABLED": "true",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}


@pytest.fixture(scope="module")
def proxy(plane, provider):
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    env = exported_by("litellm.md", plane) | OFFLINE
    env |= {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none"}
    env |= {"LITELLM_MASTER_KEY": MASTER_KEY, "LITELLM_LOG": "ERROR"}
    env |= {"DEFAULT_FLUSH_INTERVAL_SECONDS": "1"}
    command = [Path(sys.executable).with_name("litellm"), "--host", host, "--port", str(port)]
    command += ["--config", ROOT / "examples/litellm/litellm.yaml"]

    def listens():
        if process.poll() is not None:
            raise RuntimeError("LiteLLM has exited")
        with socket.socket() as probe:
            assert probe.connect_ex((host, port)) == 0

    with subprocess.Popen(command, env=env) as process:
        try:
            eventually(listens)
            yield f"http://{host}:{port}"
        finally:
            process.kill()


@pytest.fixture
def agent(request):
    return request.node.name


@pytest.fixture
def ask(proxy, agent):
    client = OpenAI(base_url=proxy, api_key=MASTER_KEY, max_retries=0)

    def ask(prompt, session=agent, **options):
        headers = {"x-fleetward-agent": agent}
        if session:
            headers["x-litellm-session-id"] = session
        messages = [{"role": "user", "content": prompt}]
        return client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, extra_headers=headers, **options
        )

    return ask


def calling(command):
    return f"call bash {json.dumps({'command': command})}"


def test_usage_joins_its_run(plane, ask, agent):
    ask("Hello.")
    streamed = list(ask(calling("ls"), stream=True))
    assert any(choice.delta.tool_calls for chunk in streamed for choice in chunk.choices)
    run = plane.run_of(agent, tokens=2 * TOKENS_PER_CALL, failures=0)
    assert run["identity"]["run"] == agent
    assert run["cost_micros"] > 0


def test_a_call_with_no_session_is_one_run(plane, ask, agent):
    ask("Hello.", session=None)
    plane.run_of(agent, tokens=TOKENS_PER_CALL, events=2)


def test_the_example_is_steered_and_then_stopped(plane, provider, proxy):
    provider.requests.clear()
    env = {"OPENAI_BASE_URL": proxy, "OPENAI_API_KEY": MASTER_KEY}
    said = python("examples/litellm/agent.py", 'call refund {"order": 7}', env=env)
    assert "paused by gate" in said
    steered = ["Fleetward: " in sent["messages"][-1]["content"] for sent in provider.requests]
    # Usage that comes in between brings the pause forward.
    assert steered in [[False] * 4 + [True] * chances for chances in (1, 2, 3)]
    plane.run_of("refunds", state="paused", tokens=len(steered) * TOKENS_PER_CALL)


@pytest.mark.parametrize("stream", [False, True])
def test_a_dangerous_call_never_reaches_the_agent(ask, stream):
    # A stream is refused before its first chunk.
    with pytest.raises(BadRequestError, match="the call to `bash` is refused"):
        ask(calling("rm -rf /"), stream=stream)


def test_an_approved_call_passes_once(plane, ask):
    risky = calling("git push --force origin main")
    with pytest.raises(BadRequestError, match="waits for approval"):
        ask(risky)
    [hold] = plane.cli("approvals")["holds"]
    plane.cli("approvals", "approve", hold["id"])
    assert ask(risky).choices[0].message.tool_calls
    with pytest.raises(BadRequestError, match="waits for approval"):
        ask(risky)


def test_a_killed_agent_does_not_reach_the_model(plane, provider, ask, agent):
    ask("Hello.")
    plane.cli("kill", "--agent", agent, "--reason", "audit", "--wait", "0")
    provider.requests.clear()
    with pytest.raises(BadRequestError, match="killed.*audit"):
        ask("Hello again.")
    assert provider.requests == []
    plane.run_of(agent, events=4, failures=0)


def test_the_providers_failure_is_recorded(plane, ask, agent):
    with pytest.raises(InternalServerError):
        ask("fail", extra_body={"num_retries": 0})
    plane.run_of(agent, failures=1)
