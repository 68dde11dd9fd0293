import threading

import pytest

pytest.register_assert_rewrite("harness")

from harness import Plane  # noqa: E402
from provider import Provider  # noqa: E402


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    plane = Plane(tmp_path_factory.mktemp("plane"))
    with plane.process:
        yield plane
        plane.process.kill()


@pytest.fixture(scope="session")
def provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()
