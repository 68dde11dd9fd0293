"""Forks while connected. Prints the run's id, then what each child emitted."""

import multiprocessing
import os
import sys
import threading

from support import PATIENCE, SETTINGS, operator_call

import fleetward

client = fleetward.connect(settings=SETTINGS)
agent = client.agent(sys.argv[1])


def work(label):
    assert not run.check_tool("lookup", label).unrecorded
    run.emit("custom", label)
    print(label, flush=True)


def hear_a_kill():
    doomed, killed = agent.run(), threading.Event()
    body = {"measure": "kill", "scope": {"run": doomed.id}, "reason": "a test"}
    with doomed.on_kill(killed.set):
        operator_call(client.url, "restrict", body)
        assert killed.wait(PATIENCE)


with agent.run() as run:
    print(run.id, flush=True)
    run.check_tool("lookup")
    run.emit("custom", "before")

    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=work, args=(f"worker-{it}",)) for it in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(PATIENCE)
        worker.kill()
        assert worker.exitcode == 0

    if (child := os.fork()) == 0:
        work("plain")
        hear_a_kill()
        sys.exit()  # Through the run's block and the exit hooks.
    assert os.waitpid(child, 0)[1] == 0

    hear_a_kill()
    run.emit("custom", "after")
