"""Runs, events and guarded tools, beyond what the conformance suite asks."""

import asyncio
import dataclasses
import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import PATIENCE, SETTINGS, eventually, hang, meanwhile, of_kind

import fleetward


def ancestors(event):
    return [it["run"] for it in event["lineage"].get("ancestors", [])]


def test_runs_nest_by_themselves_and_across_processes(plane, client, agent):
    with agent.run(end_user="customer-12") as outer:
        with client.agent("helper").run() as inner:
            assert fleetward.current_run() is inner
        with agent.run(root=True) as apart:
            pass
        assert fleetward.current_run() is outer
    with agent.run(parent=inner.lineage) as remote:
        pass

    assert plane.ended(inner.id)[0]["end_user"] == "customer-12"
    assert ancestors(plane.ended(remote.id)[0]) == [outer.id, inner.id]
    assert ancestors(plane.ended(apart.id)[0]) == []


def test_an_exception_ends_the_run_badly(plane, agent):
    with pytest.raises(KeyError), agent.run() as run:
        raise KeyError("order")

    end = plane.ended(run.id)[-1]
    assert (end["ok"], end["result"]) == (False, "KeyError: 'order'")


def test_a_tool_outside_any_run_uses_one_for_the_process(plane, client, agent):
    class Shop:
        @agent.tool(contract={"reversibility": "reversible"})
        def lookup(self, order, region="eu", **extra):
            return order

    assert [Shop().lookup(7), Shop().lookup(8, fresh=True)] == [7, 8]
    run = agent.current_run().id
    client.close(PATIENCE)

    calls = of_kind("tool_call", plane.ended(run))
    assert len({call["args"].pop("self") for call in calls}) == 1
    assert [call["args"] for call in calls] == [
        {"order": 7, "region": "eu"},
        {"order": 8, "region": "eu", "fresh": True},
    ]
    with pytest.raises(fleetward.OutOfTouch):
        Shop().lookup(9)


def test_emit_takes_any_value_and_never_raises(plane, client, agent):
    @dataclasses.dataclass
    class Order:
        path: Path

    circular = []
    circular.append(circular)
    with agent.run() as run:
        run.emit("custom", {(1, 2): float("nan"), "set": {2, 1}, "order": Order(Path("a"))})
        run.emit("message", "half a pair: \ud800", tool="\udc80")
        run.emit("custom", circular)
        run.emit("no_such_kind")
        run.emit("custom", usage="not usage")

    _, odd, surrogate, unwritable, end = plane.ended(run.id)
    assert odd["result"] == {"(1, 2)": "nan", "set": [1, 2], "order": {"path": "a"}}
    assert surrogate["result"] == "half a pair: ?"
    assert "cannot be written" in unwritable["result"]
    assert end["dropped_before"] == client.dropped_events == 2


def test_oversize_content_is_left_out_but_a_tool_call_is_never_judged_in_part(plane, agent):
    huge = "x" * (4 << 20)
    with agent.run() as run:
        run.emit("message", huge)
        run.check_model("main-model", huge)
        with pytest.raises(fleetward.Invalid):
            run.check_tool("write", {"text": huge})

    _, message, call, _ = plane.ended(run.id)
    assert "bytes not sent" in message["result"]
    assert "bytes not sent" in call["args"]


def test_threads_share_a_run_and_a_check_follows_a_long_backlog(plane, agent):
    with agent.run() as run:

        def work(worker):
            for step in range(300):
                run.emit("custom", [worker, step])
            run.check_tool("lookup", [worker, 300])

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))

    steps = [event.get("result") or event["args"] for event in plane.ended(run.id)[1:-1]]
    for worker in range(3):
        assert [step for owner, step in steps if owner == worker] == list(range(301))


def test_a_kill_cancels_nested_async_work(plane, agent):
    @agent.tool
    async def crawl():
        await asyncio.to_thread(plane.restrict, "kill", agent=agent.name)
        await hang()

    async def main():
        with pytest.raises(fleetward.Killed, match="a test"):
            async with agent.run() as run:
                await crawl()
        assert asyncio.current_task().cancelling() == 0
        return run

    assert "Killed" in plane.ended(asyncio.run(main()).id)[-1]["result"]


def test_another_cancellation_is_not_taken_for_a_kill(agent):
    async def main():
        async with asyncio.timeout(0), agent.run():
            await hang()

    with pytest.raises(TimeoutError):
        asyncio.run(main())


def test_a_kill_ends_the_wait_on_a_hold(plane, agent):
    def kill():
        plane.pending_hold(agent=agent.name)
        plane.restrict("kill", agent=agent.name)

    with meanwhile(kill), pytest.raises(fleetward.Killed):
        agent.run().check_tool("refund", {"order": 7})


def test_a_hold_can_be_left_and_taken_up_again_once(plane, agent):
    run = agent.run()
    with pytest.raises(fleetward.Held) as held:
        run.check_tool("refund", {"order": 7}, wait=0.05)
    hold = pickle.loads(pickle.dumps(held.value)).hold
    plane.decide("approved", run=run.id)

    joined = agent.join(run.lineage)
    joined.check_tool("refund", {"order": 7}, hold=hold)
    with pytest.raises(fleetward.Denied) as denied:
        joined.check_tool("refund", {"order": 7}, hold=hold)
    assert denied.value.code == "approval_used"


def test_waiting_out_a_pause(plane, agent):
    run = agent.run()
    pause = plane.restrict("pause", run=run.id)
    eventually(lambda: run.stopped)
    with pytest.raises(fleetward.Paused):
        run.wait_resumed(0)

    with meanwhile(lambda: plane.resume(pause)):
        asyncio.run(run.await_resumed(PATIENCE))
    assert run.stopped is None


def test_a_wrong_token_is_an_error_even_for_a_model_call(plane, name):
    settings = dataclasses.replace(SETTINGS, exit_timeout=0)
    with fleetward.connect(plane.url, "wrong", settings) as client:
        run = client.agent(name).run()
        with pytest.raises(fleetward.Unauthorized):
            run.check_model("main-model")


def test_nothing_is_kept_of_finished_runs_or_closed_clients(plane, name):
    threads = set(threading.enumerate())
    with fleetward.connect(plane.url, plane.token, SETTINGS) as client:
        agent = client.agent(name)
        for _ in range(20):
            with agent.run(), agent.run():
                pass
        abandoned = agent.run().id
        gc.collect()
        assert plane.ended(abandoned)[-1].get("ok") is None
        eventually(lambda: len(client._link.standings._followed) == 1)
    eventually(lambda: set(threading.enumerate()) <= threads)
