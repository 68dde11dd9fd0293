"""Runs tests/conformance twice: through the blocking calls, and through asyncio's."""

import asyncio
import json
import threading
from contextlib import ExitStack, nullcontext

import pytest
from support import CONFORMANCE, PATIENCE, eventually, has, meanwhile

import fleetward

CASES = json.loads((CONFORMANCE / "cases.json").read_text())
STANDINGS = {type(None): "running", fleetward.Paused: "paused", fleetward.Killed: "killed"}


class BodyFailed(Exception):
    pass


OUTCOMES = {
    BodyFailed: "threw",
    fleetward.Denied: "denied",
    fleetward.Paused: "paused",
    fleetward.Killed: "killed",
}


@pytest.mark.parametrize("use_asyncio", [False, True], ids=["sync", "asyncio"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_conformance(case, use_asyncio, plane, client, agent):
    runner = Runner(plane, client, agent, use_asyncio)
    for step in case["steps"]:
        for _ in range(step.get("times", 1)):
            getattr(runner, step["do"])(step)


class Runner:
    def __init__(self, plane, client, agent, use_asyncio):
        self.plane, self.client, self.agent, self.use_asyncio = plane, client, agent, use_asyncio
        self.runs = {}
        self.variables = {"$agent": agent.name}

    def invoke(self, target, method, *args, **kwargs):
        if self.use_asyncio:
            return asyncio.run(getattr(target, f"a{method}")(*args, **kwargs))
        return getattr(target, method)(*args, **kwargs)

    def expect(self, step, action):
        try:
            seen = {"outcome": "ok", **action()}
        except tuple(OUTCOMES) as error:
            seen = {"outcome": OUTCOMES[type(error)], "code": getattr(error, "code", None)}
        expected = {it: step[it] for it in ("outcome", "code", "used", "steers") if it in step}
        assert {it: seen.get(it) for it in expected} == expected, step

    def start(self, step):
        parent = self.runs.get(step.get("parent"))
        if "lineage_of" in step:
            parent = self.runs[step["lineage_of"]].lineage
        run = self.agent.run(step.get("goal", ""), parent=parent, end_user=step.get("end_user"))
        self.runs[step["run"]] = run
        self.variables[f"${step['run']}"] = run.id

    def end(self, step):
        self.runs[step["run"]].end()

    def emit(self, step):
        claims = [fleetward.Claim(**claim) for claim in step["event"].get("claims", ())]
        self.runs[step["run"]].emit(**step["event"] | {"claims": claims})

    def learn(self, step):
        run, claims = self.runs[step["run"]], [fleetward.Claim(**step["claim"])]
        origin = {"source": step["source"]}
        (self.learned,) = self.invoke(run, "learn", claims, step["evidence"], origin=origin)
        assert self.learned.truth == step["truth"]

    def recall(self, step):
        assert step["recalled"] == [
            {
                "object": it.belief.claim.object,
                "contradictions": [rival.claim.object for rival in it.contradictions],
            }
            for it in self.invoke(self.runs[step["run"]], "recall", step["subject"])
        ]

    def observe(self, step):
        def observe():
            guidance = self.invoke(self.runs[step["run"]], "observe", **step["event"])
            return {"steers": len(guidance.take_steers())}

        self.expect(step, observe)

    def tool(self, step):
        run, calls, readings = self.runs[step["run"]], [], iter(step.get("preconditions", ()))

        returns = (
            step["returns"] + " " * step["padding"] if "padding" in step else step.get("returns")
        )

        def body(**args):
            calls.append(args)
            if "throws" in step:
                raise BodyFailed(step["throws"])
            return returns

        async def async_body(**args):
            return body(**args)

        def call():
            guard = self.agent.tool(
                name=step["tool"],
                preconditions=lambda **_: next(readings, None),
                beliefs=lambda **_: [self.learned] if step.get("cites") else [],
            )
            with run.activate():
                result = guard(async_body if self.use_asyncio else body)(**step["args"])
                assert (asyncio.run(result) if self.use_asyncio else result) == returns
            return {}

        def decide():
            hold = self.plane.pending_hold(run=run.id)
            calls_while_held = list(calls)
            decided = self.plane.call("decide_hold", id=hold, state=step["decide"])
            assert step.get("because", "") in decided["reason"]
            assert not calls_while_held

        with meanwhile(decide) if "decide" in step else nullcontext():
            self.expect(step, call)
        assert len(calls) == step["ran"]

    def model(self, step):
        def call():
            permit = self.invoke(self.runs[step["run"]], "check_model", step["model"])
            outcome = {it: step[it] for it in ("usage", "logprobs", "quality") if it in step}
            permit.succeeded(step["returns"], **outcome)
            return {"used": permit.model, "steers": len(permit.take_steers())}

        self.expect(step, call)

    def flush(self, step):
        self.invoke(self.client, "flush", PATIENCE)

    def operator(self, step):
        answer = self.plane.call(step["call"], **self.filled(step["body"]))
        if step["call"] == "restrict":
            self.variables["$restriction"] = answer["id"]

    def filled(self, value):
        if isinstance(value, dict):
            return {key: self.filled(item) for key, item in value.items()}
        return self.variables[value] if str(value).startswith("$") else value

    def standing(self, step):
        run, cancelled = self.runs[step["run"]], threading.Event()
        with ExitStack() as stack:
            if step["is"] == "killed":
                stack.enter_context(run.on_kill(cancelled.set))
            eventually(lambda: STANDINGS[type(run.stopped)] == step["is"])
            if step["is"] == "killed":
                assert cancelled.wait(PATIENCE)
            else:
                run.raise_if_killed()

    def acknowledged(self, step):
        expected = {self.runs[name].id for name in step["runs"]}
        eventually(lambda: self.plane.acknowledged(self.variables["$restriction"]) == expected)

    def timeline(self, step):
        run, expected = self.runs[step["run"]].id, step["events"]
        eventually(lambda: len(self.plane.events(run)) >= len(expected))
        events = self.plane.events(run)
        for event, fields in zip(events, expected, strict=True):
            assert has(event, fields)
            if event["kind"] in ("tool_call", "model_call"):
                call_id = event["call_id"]
            elif event["kind"] in ("tool_result", "model_response"):
                assert event["call_id"] == call_id
