"""The plane dies, hangs and comes back under a running agent."""

import dataclasses
import signal

import pytest
from support import PATIENCE, SETTINGS, Plane, eventually, meanwhile, of_kind

import fleetward


@pytest.fixture
def plane(tmp_path):
    with Plane(tmp_path) as plane:
        yield plane


def connect(plane, **settings):
    settings = dataclasses.replace(SETTINGS, exit_timeout=0, **settings)
    return fleetward.connect(plane.url, plane.token, settings)


def test_no_event_is_lost_or_doubled_across_sigkill(plane, agent):
    with agent.run() as run:
        for step in range(900):
            run.emit("custom", step)
            if step == 200:
                assert not run.check_model("main-model").unrecorded
            elif step == 300:
                plane.sigkill()
            elif step == 600:
                assert run.check_model("main-model").unrecorded
                plane.start()
        assert not run.check_tool("ship", {"order": 7}).unrecorded

    events = plane.ended(run.id)
    assert [event.get("result") for event in of_kind("custom", events)] == list(range(900))
    assert len(of_kind("model_call", events)) == 2
    assert not any(event.get("dropped_before") for event in events)

    plane.restrict("kill", agent=agent.name)
    eventually(lambda: isinstance(run.stopped, fleetward.Killed))


def test_reads_go_on_and_known_kills_hold(plane, agent):
    run, doomed = agent.run(), agent.run()
    plane.restrict("kill", run=doomed.id)
    eventually(lambda: doomed.stopped)
    plane.sigkill()

    assert run.check_tool("lookup", read_only=True).unrecorded
    assert run.observe("message", "still here").unrecorded
    with pytest.raises(fleetward.Unavailable):
        run.check_tool("ship")
    with pytest.raises(fleetward.Unavailable):
        run.check_tool("lookup", read_only=True, hold="one-that-nobody-approved")
    with pytest.raises(fleetward.Killed):
        agent.run(parent=doomed).check_model("main-model")

    run.end()
    plane.start()
    events = plane.ended(run.id)[1:-1]
    assert [event["kind"] for event in events] == ["tool_call", "message", "custom", "custom"]
    assert "refused_by_sdk" in events[2]["result"]


def test_overflow_is_reported_as_a_gap(plane, name):
    with connect(plane, buffer_events=10) as client:
        plane.sigkill()
        with client.agent(name).run() as run:
            for step in range(25):
                run.emit("custom", step)
        with pytest.raises(fleetward.Unavailable, match="11 events"):
            client.flush(0)
        plane.start()
        client.flush(PATIENCE)

        *kept, end = plane.ended(run.id)
        assert (len(kept), end["dropped_before"], client.dropped_events) == (10, 16, 16)


def test_a_hung_plane_counts_as_an_outage(plane, name):
    with connect(plane, check_timeout=0.2) as client:
        plane.process.send_signal(signal.SIGSTOP)
        run = client.agent(name).run()
        assert run.check_model("main-model").unrecorded
        with pytest.raises(fleetward.Unavailable):
            run.check_tool("ship")


def test_long_silence_stops_the_agent_until_the_plane_is_back(plane, name):
    with connect(plane, silence_limit=1.5) as client:
        run = client.agent(name).run()
        plane.sigkill()
        eventually(lambda: run.stopped)
        with pytest.raises(fleetward.OutOfTouch):
            run.check_model("main-model")

        plane.start()
        eventually(lambda: run.stopped is None)


def test_a_held_call_outlasts_a_restart(plane, agent):
    def restart_and_approve():
        plane.pending_hold(agent=agent.name)
        eventually(lambda: of_kind("tool_call", plane.events(run.id)))
        plane.sigkill()
        plane.start()
        plane.decide("approved", agent=agent.name)

    run = agent.run()
    with meanwhile(restart_and_approve):
        assert not run.check_tool("refund", {"order": 7}).unrecorded


def test_what_could_not_be_learned_is_still_recorded(plane, agent):
    claim, origin = fleetward.Claim("Acme", "bank", "Southbank"), {"source": "inbox"}
    with agent.run() as run:
        with pytest.raises(fleetward.Invalid, match="a claim needs"):
            run.learn([claim._replace(object="")], "first", origin=origin)
        plane.sigkill()
        with pytest.raises(fleetward.Unavailable):
            run.learn([claim], "second", origin=origin)
        with pytest.raises(fleetward.Unavailable):
            run.recall()
        plane.start()

    assert [it["result"] for it in of_kind("observation", plane.ended(run.id))] == [
        "first",
        "second",
    ]
    assert len(plane.call("list_beliefs", run=run.id)["beliefs"]) == 1
