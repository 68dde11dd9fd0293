"""What a user gets: the installed package, the manual's code and the examples."""

import asyncio
import re
import runpy
import shutil
import subprocess
import venv

import agents
import pytest
from agents.testing import ScriptedModel as ScriptedOpenAIModel
from agents.testing import assistant_message
from scripted_langchain import ScriptedModel, recording_tool
from support import ROOT, SDK, SETTINGS, python

import fleetward

MANUAL = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-sdk.md").read_text(), re.DOTALL)


def wheel(folder):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", folder, SDK)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    """A repository of the working tree, so that what is not committed yet is tested too."""
    shutil.copytree(SDK, folder / "sdks/python", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=no"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        subprocess.run(["git", *author, *command], cwd=folder, check=True, capture_output=True)
    return f"git+{folder.as_uri()}#subdirectory=sdks/python"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_it_installs_in_an_empty_folder_and_runs_the_first_example(package, plane, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    interpreter, alone = tmp_path / "venv/bin/python", {"PYTHONPATH": ""}
    pins = ["--constraint", SDK / "requirements-dev.txt"]
    install = ["-m", "pip", "--python", interpreter, "install", "--no-compile", *pins]
    python(*install, package(tmp_path / "package"), env=alone)

    local_plane = {"FLEETWARD_URL": plane.url, "FLEETWARD_DATA": str(plane.data)}
    output = python("-c", MANUAL[0], env=alone | local_plane, cwd=tmp_path, interpreter=interpreter)
    assert output == "order 7 is paid\n"


@pytest.fixture
def connected(client, monkeypatch):
    monkeypatch.setattr(fleetward, "connect", lambda: client)


def test_all_of_the_manuals_code_runs(connected, monkeypatch):
    embedded = fleetward.embedded
    monkeypatch.setattr(fleetward, "embedded", lambda: embedded(settings=SETTINGS))
    reply = ScriptedOpenAIModel([[assistant_message("Paid.")]])
    names = {
        "model": ScriptedModel(script=iter([])),
        "tools": [recording_tool("lookup")[0]],
        "assistant": agents.Agent(name="assistant", model=reply),
        "complete": lambda model, messages: "Paid.",
    }
    for code in MANUAL:
        exec(code, names)
    assert asyncio.run(names["answer"]("Where is order 7?")) == "Paid."


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("plain_agent", "steered: .*\nstopped: paused by gate"),
        ("langchain_agent", r"not made \(denied\)"),
        ("openai_agent", r"not made \(denied\)"),
    ],
)
def test_the_examples_do_what_they_say(example, expected, connected, capsys):
    runpy.run_path(str(SDK / f"examples/{example}.py"))
    assert re.search(expected, capsys.readouterr().out)


def test_the_generated_code_is_current():
    generator = runpy.run_path(str(SDK / "generate.py"))
    committed = {file.name: file.read_text() for file in generator["PACKAGE"].glob("*_pb2.*")}
    is_current = committed == generator["generate"]()
    assert is_current, "run sdks/python/check generate"
