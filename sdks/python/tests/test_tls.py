import json
import os
import queue
import subprocess

import pytest
from support import ADMIN_TOKEN, PATIENCE, ROOT, SETTINGS, Plane, eventually, python

import fleetward


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    subprocess.run([ROOT / "tests/certificates.sh", folder], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def secured(files):
    options = ["--tls-cert", files / "server.pem", "--tls-key", files / "server.key"]
    with Plane(files, options=[*options, "--tls-client-ca", files / "ca.pem"]) as plane:
        plane.tls = fleetward.Tls(files / "ca.pem", files / "client.pem", files / "client.key")
        plane.variables = {
            "FLEETWARD_URL": plane.url,
            "FLEETWARD_CA": str(plane.tls.ca),
            "FLEETWARD_CLIENT_CERT": str(plane.tls.cert),
            "FLEETWARD_CLIENT_KEY": str(plane.tls.key),
        }
        yield plane


def operate(plane, line):
    command = [os.environ.get("FLEETWARD_BIN", "fleetward"), *line.split()]
    env = os.environ | plane.variables | {"FLEETWARD_TOKEN": ADMIN_TOKEN}
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout


def test_the_environment_leads_to_a_plane_with_a_private_ca(secured, name):
    env = secured.variables | {"FLEETWARD_TOKEN_FILE": str(secured.data / "agent.token")}
    script = f"""
import fleetward
client = fleetward.connect(settings=fleetward.Settings(check_timeout={PATIENCE}))
client.agent("{name}").run().check_tool("send_note", {{}})
"""
    python("-c", script, env=env)
    listed = eventually(lambda: json.loads(operate(secured, f"runs --agent {name} --json"))["runs"])
    assert len(listed) == 1


def test_a_renewed_token_is_taken_up_and_a_kill_still_arrives(secured, name, tmp_path):
    file = tmp_path / "token"
    file.write_text(operate(secured, f"tokens create old --role agent --agent {name}"))
    with fleetward.connect(secured.url, None, SETTINGS, token_file=file, tls=secured.tls) as client:
        run = client.agent(name).run()
        run.check_tool("send_note", {})
        new = operate(secured, f"tokens create new --role agent --agent {name}")
        file.write_text(f"\ufeff{new}", "utf-8", newline="\r\n")
        operate(secured, "tokens revoke old")
        assert not run.check_tool("send_note", {}).unrecorded

        killed = json.loads(operate(secured, f"kill --agent {name} --reason test --json"))
        order = killed.get("restriction", killed)["id"]
        eventually(lambda: run.id in operate(secured, f"restrictions show {order} --json"))


def test_certificates_that_cannot_work_are_refused_at_once(secured, files):
    with pytest.raises(fleetward.SetupError, match="must start with https://"):
        fleetward.connect("127.0.0.1:1", "token", tls=secured.tls)
    with pytest.raises(fleetward.SetupError, match="holds no CERTIFICATE"):
        fleetward.connect(secured.url, "token", tls=fleetward.Tls(files / "ca.key"))


def test_a_remediator_serves_the_plane_over_tls(files, tmp_path, name):
    remedies, config = queue.Queue(8), tmp_path / "plane.yaml"
    config.write_text("defaults: { remediator: ours }")
    own = fleetward.Tls(files / "ca.pem", files / "server.pem", files / "server.key")
    with fleetward.serve_remediator("127.0.0.1:0", remedies.put, tls=own) as server:
        options = [
            f"--remediator=ours=https://127.0.0.1:{server.port}",
            f"--remediator-ca={files / 'ca.pem'}",
            f"--remediator-cert={files / 'client.pem'}",
            f"--remediator-key={files / 'client.key'}",
        ]
        with (
            Plane(tmp_path, config, options) as plane,
            fleetward.connect(plane.url, plane.token, SETTINGS) as client,
        ):
            run = client.agent(name).run()
            for _ in range(4):
                run.emit("tool_result", "locked", tool="unlock", args={"order": 7}, ok=False)
            assert remedies.get(timeout=PATIENCE).run == run.id
