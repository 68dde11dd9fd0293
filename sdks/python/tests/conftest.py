import os
import uuid

import pytest
from support import SETTINGS, Plane

import fleetward

# No test may reach a plane that it did not start, nor upload a trace.
for name in list(os.environ):
    if name.startswith(("FLEETWARD_", "LANGSMITH_", "LANGCHAIN_")) and name != "FLEETWARD_BIN":
        del os.environ[name]
os.environ.update(LANGSMITH_TRACING="false", OPENAI_AGENTS_DISABLE_TRACING="1")


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with Plane(tmp_path_factory.mktemp("plane")) as plane:
        yield plane


@pytest.fixture
def client(plane):
    with fleetward.connect(plane.url, plane.token, SETTINGS) as client:
        yield client


@pytest.fixture
def name():
    return f"agent-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def agent(client, name):
    return client.agent(name)
