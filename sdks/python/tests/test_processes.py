"""Forks, exits, and finding or starting a plane."""

import os

import pytest
from support import CONFORMANCE, SDK, SETTINGS, of_kind, python

import fleetward


@pytest.mark.parametrize("env", [{}, {"GRPC_ENABLE_FORK_SUPPORT": "1"}], ids=str)
def test_forked_children_report_once_and_hear_kills(plane, name, env):
    output = python(SDK / "tests/forking.py", name, env=plane.env | env)

    run, *children = output.split()
    events = plane.ended(run)
    assert sorted(it["result"] for it in of_kind("custom", events)) == sorted(
        ["before", "after", *children]
    )
    assert len(children) == 5
    assert len(of_kind("run_ended", events)) == 1


def test_exit_ends_open_runs_and_flushes(plane, name):
    script = """
        import sys, fleetward
        client = fleetward.connect(settings=fleetward.Settings(exit_timeout=60))
        run = client.agent(sys.argv[1]).run()
        run.emit("message", "last words")
        print(run.id)
    """
    events = plane.ended(plane.script(script, name).strip())
    assert [it["kind"] for it in events] == ["run_started", "message", "run_ended"]


def test_a_flushed_run_survives_a_process_that_never_exits_cleanly(plane, name):
    script = """
        import os, sys, fleetward
        client = fleetward.connect(settings=fleetward.Settings(exit_timeout=60))
        with client.agent(sys.argv[1]).run(flush=True) as run:
            print(run.id, flush=True)
        os._exit(0)
    """
    assert plane.ended(plane.script(script, name).strip())[-1]["ok"]


def test_the_stored_token_goes_only_to_this_machine(plane, name, monkeypatch):
    monkeypatch.setenv("FLEETWARD_DATA", str(plane.data))
    with fleetward.connect(plane.url, settings=SETTINGS) as client:
        assert not client.agent(name).run().check_tool("lookup").unrecorded

    for url in ["plane.example:1", "127.0.0.1.example:1", "http://localhost@plane.example"]:
        with pytest.raises(fleetward.SetupError, match="no token"):
            fleetward.connect(url)


@pytest.mark.parametrize("url", ["ftp://a", "two words", ":7420", "a:port"])
def test_an_unusable_address_is_an_error(url):
    with pytest.raises(fleetward.SetupError, match="not an address"):
        fleetward.connect(url, "token")


def test_an_embedded_plane_enforces_and_leaves_nothing_behind(name):
    with fleetward.embedded(CONFORMANCE / "plane.yaml", settings=SETTINGS) as client:
        assert client.admin_token
        with pytest.raises(fleetward.Denied):
            client.agent(name).run().check_tool("export_customers")

    assert not client.data.exists()
    with pytest.raises(ProcessLookupError):
        os.kill(client._plane.pid, 0)


def test_an_embedded_plane_says_why_it_cannot_start(tmp_path):
    (tmp_path / "bad.yaml").write_text("polcy: {}")
    with pytest.raises(fleetward.SetupError, match="polcy"):
        fleetward.embedded(tmp_path / "bad.yaml")
