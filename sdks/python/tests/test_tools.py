"""Whose call a guarded function makes, and that it makes the call that was checked."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import eventually, of_kind

import fleetward


def test_a_kill_binds_an_agents_tools_within_another_agents_run(plane, client, agent):
    payer = client.agent(f"{agent.name}-payer")
    pay = payer.tool(lambda: fleetward.current_run().id, name="pay")

    with agent.run() as run:
        guest = pay()
        assert pay() == guest
        plane.restrict("kill", agent=payer.name)
        with pytest.raises(fleetward.Killed):
            pay()
        run.check_tool("lookup")

    start = plane.ended(guest)[0]
    assert start["agent"] == payer.name
    assert [it["run"] for it in start["lineage"]["ancestors"]] == [run.id]


def test_a_pool_does_not_escape_a_kill(plane, agent):
    pay = agent.tool(lambda: fleetward.current_run(), name="pay")

    with ThreadPoolExecutor(1) as pool:
        with agent.run() as run:
            assert pool.submit(run.carry(pay)).result() is run
            kill = plane.restrict("kill", run=run.id)
            eventually(lambda: run.stopped)
            with pytest.raises(fleetward.Invalid, match="carry"):
                pool.submit(pay).result()
            with pytest.raises(fleetward.Killed):
                pool.submit(run.carry(pay)).result()
            assert pool.submit(agent.process_run().carry(pay)).result() is agent.process_run()

        with pytest.raises(fleetward.Invalid):
            pool.submit(pay).result()
        assert pay() is agent.process_run()
        plane.resume(kill)
        eventually(lambda: not run.stopped)
        assert pool.submit(pay).result() is agent.process_run()


def test_threads_share_the_process_run(agent):
    inner = agent.tool(lambda: fleetward.current_run(), name="inner")
    with ThreadPoolExecutor(1) as pool:
        outer = agent.tool(lambda: pool.submit(inner).result(), name="outer")
        assert outer() is agent.process_run()


def test_an_approval_is_for_one_receiver(plane, agent):
    class Order:
        def __init__(self, number):
            self.number, self.password = number, "swordfish"

        @agent.tool(wait=0)
        def refund(self):
            return self.number

        @agent.tool
        def archive(self):
            return "ok"

    with agent.run() as run:
        with pytest.raises(fleetward.Held):
            Order(1).refund()
        plane.decide("approved", run=run.id)
        with pytest.raises(fleetward.Held):
            Order(999).refund()
        assert Order(1).refund() == 1
    assert "swordfish" not in str(plane.ended(run.id))

    with agent.run():
        for number in range(30):
            Order(number).archive()


@pytest.mark.parametrize("slots", [("lock", "calls"), ("lock", "calls", "__weakref__")])
def test_a_loop_on_a_service_whose_state_moves_is_stopped(agent, slots):
    class Service:
        __slots__ = slots

        @agent.tool
        def unlock(self, order):
            self.calls += 1
            return "locked"

    service = Service()
    service.lock, service.calls = threading.Lock(), 0
    with pytest.raises(fleetward.Paused), agent.run():
        for _ in range(30):
            service.unlock(7)


def test_a_receiver_can_name_itself(plane, agent):
    class Order:
        fleetward_id = "order 7"

        @agent.tool
        def archive(self):
            pass

    with agent.run() as run:
        Order().archive()
    assert of_kind("tool_call", plane.ended(run.id))[0]["args"] == {"self": "order 7"}


def test_arguments_that_change_during_the_check_are_refused(agent):
    ran = []

    @agent.tool
    async def archive(orders):
        ran.append(orders)

    async def main():
        orders = [7]
        asyncio.get_running_loop().call_soon(orders.append, 8)
        await archive(orders)

    with pytest.raises(fleetward.Invalid, match="changed"):
        asyncio.run(main())
    assert not ran


def test_numbers_in_a_runs_identity_become_text(plane, agent):
    with agent.run(end_user=12, labels={"shard": 3}) as run:
        pass
    start = plane.ended(run.id)[0]
    assert (start["end_user"], start["labels"]) == ("12", {"shard": "3"})
