"""Providers behind TLS, as every real one is. The plane trusts OpenAI's CA, and not Anthropic's."""

import ssl
import threading
from contextlib import contextmanager, suppress

import anthropic
import pytest

from agents import Anthropic, Chat
from dialects import ANSWER, Provider
from harness import PATIENCE, ROOT, Plane, exported_by, output

PROVIDER_KEY = "the-key-that-the-proxy-holds"

both_ways = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


class SecureProvider(Provider):
    """Its certificate is from a CA of its own."""

    def __init__(self, folder):
        super().__init__()
        output(["sh", ROOT / "tests/certificates.sh", folder], {})
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "server.pem", folder / "server.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url, self.ca = self.url.replace("http:", "https:"), folder / "ca.pem"

    def shutdown_request(self, request):
        # Its answers have no length, so without TLS's own goodbye they would count as cut short.
        request.settimeout(PATIENCE)
        with suppress(OSError):
            request.unwrap()
        super().shutdown_request(request)


@contextmanager
def serving(folder):
    with SecureProvider(folder) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()


@pytest.fixture(scope="module")
def trusted(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("trusted")) as provider:
        yield provider


@pytest.fixture(scope="module")
def untrusted(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("untrusted")) as provider:
        yield provider


@pytest.fixture(scope="module")
def env(tmp_path_factory, trusted, untrusted):
    env = {"SSL_CERT_FILE": str(trusted.ca)}
    urls = {"OPENAI": f"{trusted.url}/v1", "ANTHROPIC": untrusted.url, "GOOGLE": untrusted.url}
    for name, url in urls.items():
        env[f"FLEETWARD_{name}_URL"] = url
        env[f"FLEETWARD_{name}_API_KEY"] = PROVIDER_KEY
    plane = Plane(tmp_path_factory.mktemp("plane"), env)
    with plane.process:
        yield exported_by("llm-proxy.md", plane)
        plane.process.kill()


@both_ways
def test_calls_reach_a_trusted_provider(streams, trusted, env):
    trusted.requests.clear()
    assert Chat(env, streams).run("work") == ANSWER
    assert [PROVIDER_KEY in sent for sent in trusted.requests] == [True] * 4


@both_ways
def test_an_untrusted_provider_never_sees_the_key(streams, untrusted, env):
    with pytest.raises(anthropic.APIStatusError, match="invalid peer certificate") as failure:
        Anthropic(env, streams).run("work", max_retries=0)
    answer = failure.value.response
    assert (answer.status_code, answer.headers["x-fleetward-code"]) == (502, "upstream")
    assert untrusted.requests == []
