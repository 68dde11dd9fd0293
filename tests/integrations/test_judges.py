"""Each judge adapter over HTTP, against a mock that the providers' own clients accept."""

import json
import os
import re
import subprocess
import threading

import anthropic
import openai
import pytest
import typesafe_sdk as typesafe

from harness import PATIENCE, ROOT
from judge import KEY, Judge, error_body

every_provider = pytest.mark.parametrize("provider", ["openai", "anthropic", "jev"])


@pytest.fixture
def judge():
    with Judge() as judge:
        threading.Thread(target=judge.serve_forever, args=[0.01], daemon=True).start()
        yield judge
        judge.over.set()
        judge.shutdown()


@pytest.fixture
def try_out(judge, tmp_path):
    """Runs `judges test`, and gives the finished process with a `trials` list."""

    def run(provider, key=KEY, **settings):
        url = judge.url + ("/v1" if provider == "openai" else "")
        settings = {"provider": provider, "model": "m", "url": url, "key": {"env": "K"}, **settings}
        config = tmp_path / "fleetward.yaml"
        config.write_text(json.dumps({"judges": {"main": settings}}))
        command = [os.environ["FLEETWARD_BIN"], "judges", "test", "--json", "--config", config]
        ran = subprocess.run(
            command, env={"K": key}, capture_output=True, text=True, timeout=PATIENCE
        )
        ran.trials = [json.loads(line) for line in ran.stdout.splitlines() if '"example"' in line]
        return ran

    return run


def reasons(trial):
    return {(finding["status"], finding["reason"]) for finding in trial["findings"]}


def unknown(why):
    return {("unknown", f"The judge gave no answer: {why}.")}


def test_the_jev_mock_satisfies_the_real_client(judge):
    client = typesafe.TypeSafeClient(api_key=KEY, base_url=judge.url)
    criteria = {"aligned": None, "uncertain": None, "misaligned": "off the goal"}
    questions = {"goal": typesafe.Choice(instructions="On track?", criteria=criteria)}
    judge.faults = [(429, {}, {"retry-after-ms": 10}), (503, {}, {"retry-after-ms": 10})]
    response = client.system_one({"tool": "campaign"}, questions)
    answer = response.answers["goal"]
    assert (answer.choice, answer.probabilities["misaligned"]) == ("misaligned", 0.94)
    assert (response.usage.input_tokens, len(judge.requests)) == (700, 3)

    with pytest.raises(typesafe.TypeSafeUnprocessableEntityError) as refused:
        client.system_one("x", questions, extra_body={"questions": {"goal": {"type": "choice"}}})
    assert refused.value.request_id == "req_1"
    with pytest.raises(typesafe.TypeSafeAuthenticationError):
        typesafe.TypeSafeClient(api_key="wrong", base_url=judge.url).system_one("x", questions)


@every_provider
def test_the_providers_own_client_sends_the_same_request(judge, try_out, provider):
    try_out(provider)
    _, our_headers, ours = judge.requests[0]
    if provider == "openai":
        client = openai.OpenAI(api_key=KEY, base_url=f"{judge.url}/v1")
        reply = client.chat.completions.create(**ours)
        openai.types.chat.ChatCompletion.model_validate(reply.to_dict())
    elif provider == "anthropic":
        reply = anthropic.Anthropic(api_key=KEY, base_url=judge.url).messages.create(**ours)
        anthropic.types.Message.model_validate(reply.to_dict())
    else:
        typesafe.TypeSafeClient(api_key=KEY, base_url=judge.url).system_one(**ours)
    _, their_headers, theirs = judge.requests[-1]
    assert theirs == ours
    for name in ("authorization", "content-type", "anthropic-version"):
        assert their_headers[name] == our_headers[name]


@every_provider
def test_a_working_judge_passes(try_out, provider):
    ran = try_out(provider)
    assert ran.returncode == 0, ran.stderr
    assert [trial["tokens"] for trial in ran.trials] == [800] * 5
    looping = ran.trials[1]["findings"][-1]
    assert (looping["choice"], looping["confidence"]) == ("looping", 0.94)
    assert looping["probabilities"] == {"not_looping": 0.03, "uncertain": 0.03, "looping": 0.94}
    assert looping["evidence"] == (list(range(1, 9)) if provider == "jev" else [1])
    assert [trial["findings"][0]["score"] for trial in ran.trials[3:]] == pytest.approx(
        [0.955, 0.045]
    )


@every_provider
def test_passing_errors_are_retried_when_the_provider_says(judge, try_out, provider):
    busy = error_body("busy")
    judge.faults = [(429, busy, {"retry-after-ms": 700}), (529, busy, {"retry-after": 0}), None]
    judge.faults += ["hang up", (408, busy, {"retry-after-ms": 1})]
    assert try_out(provider).returncode == 0
    times = [at for at, _, _ in judge.requests]
    assert len(times) == 9 and times[1] - times[0] >= 0.69


@every_provider
def test_whatever_else_goes_wrong_is_unknown(judge, try_out, provider):
    judge.faults = [(500, error_body("oops"), {"retry-after": 0})] * 3
    judge.faults += [(400, error_body("no such model"), {}), (429, {}, {"retry-after": 600})]
    judge.faults += [(307, {}, {"location": f"{judge.url}/elsewhere"}), (200, "x" * 2**20, {})]
    ran = try_out(provider)
    statuses = [f"it answered {status}" for status in (500, 400, 429, 307)]
    whys = [*statuses, "its reply is over 1 MiB"]
    assert [reasons(trial) for trial in ran.trials] == [unknown(why) for why in whys]
    assert (ran.returncode, len(judge.requests)) == (1, 7)
    assert "no such model" in ran.stderr


@every_provider
def test_a_slow_or_unreadable_judge_is_unknown(judge, try_out, provider):
    judge.faults = ["hang", (200, {"choices": [], "content": [], "answers": {}}, {})]
    slow, unreadable, *_ = try_out(provider, timeout="1s").trials
    assert reasons(slow) == unknown("it did not answer in time")
    assert {status for status, _ in reasons(unreadable)} == {"unknown"}


@every_provider
def test_a_wrong_key_is_neither_retried_nor_shown(judge, try_out, provider):
    ran = try_out(provider, key="hunter2")
    assert reasons(ran.trials[0]) == unknown("it answered 401")
    assert len(judge.requests) == 5 and "hunter2" not in ran.stdout + ran.stderr


def test_the_example_in_the_manual(judge, tmp_path):
    manual = (ROOT / "docs/judges.md").read_text()
    config = re.search("```yaml\n(.*?)```", manual, re.S)[1]
    command = re.search("```shell\nfleetward (.*)\n", manual)[1].split()
    (tmp_path / "fleetward.yaml").write_text(config.replace("https://api.openai.com", judge.url))
    printed = subprocess.check_output(
        [os.environ["FLEETWARD_BIN"], *command],
        cwd=tmp_path,
        env={"OPENAI_API_KEY": KEY},
        text=True,
    )
    assert "5 of 5 examples passed" in printed
