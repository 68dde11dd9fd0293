"""The real OpenAI Agents SDK, with its scripted model."""

import asyncio
import json
import uuid

import mcp
import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    ModelProvider,
    Runner,
    RunState,
    ShellTool,
    Usage,
    UserError,
    function_tool,
    handoff,
)
from agents.mcp import MCPServer
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseApplyPatchToolCall, ResponseFunctionShellToolCall
from support import hang, has, meanwhile, of_kind

import fleetward
from fleetward.openai_agents import guard

DONE = [assistant_message("Done.")]


def calls(tool, /, **args):
    return [function_call(tool, json.dumps(args), call_id=uuid.uuid4().hex)]


def shop(model, ran, **options):
    """An agent whose tools do nothing but list their calls."""

    @function_tool
    def unlock(order: int):
        ran.append("unlock")
        raise RuntimeError(f"order {order} is locked")

    @function_tool
    def bash(command: str):
        ran.append("bash")

    @function_tool(**options)
    def refund(order: int):
        ran.append("refund")
        return "refunded"

    return Agent(name="shop", model=model, tools=[unlock, bash, refund])


@pytest.fixture(params=["run", "run_streamed"])
def go(request, agent):
    async def go(guarded):
        async with agent.run(id=agent.name):
            if request.param == "run":
                return await Runner.run(guarded, "Sort out order 7", max_turns=30)
            result = Runner.run_streamed(guarded, "Sort out order 7", max_turns=30)
            async for _ in result.stream_events():
                pass
            return result

    return lambda guarded: asyncio.run(go(guarded))


def test_a_loop_is_steered_once_and_then_stopped(plane, agent, go):
    model, ran = ScriptedModel([calls("unlock", order=7) for _ in range(30)]), []

    with pytest.raises(fleetward.Paused):
        go(guard(shop(model, ran)))

    assert len(ran) == 7
    steered = ["different approach" in str(call.input) for call in model.calls]
    assert steered == [False] * 4 + [True] + [False] * 2
    failure = of_kind("tool_result", plane.ended(agent.name))[0]
    assert (failure["ok"], failure["result"]) == (False, "RuntimeError: order 7 is locked")


def test_a_dangerous_tool_never_runs_and_the_model_is_told(plane, agent, go):
    model, ran = ScriptedModel([calls("bash", command="rm -rf /"), DONE]), []
    model.set_default_usage(Usage(requests=1, input_tokens=30, output_tokens=4, total_tokens=34))

    assert go(guard(shop(model, ran))).final_output == "Done."

    assert not ran
    assert "not made (denied)" in model.last_call.input[-1]["output"]
    response = of_kind("model_response", plane.ended(agent.name))[-1]
    assert response["result"] == "Done."
    assert has(response["usage"], {"input_tokens": 30, "output_tokens": 4})


def test_an_approved_hold_runs_once(plane, agent, go):
    model, ran = ScriptedModel([calls("refund", order=7), calls("refund", order=7), DONE]), []

    def approve_then_reject():
        plane.decide("approved", agent=agent.name)
        plane.decide("rejected", agent=agent.name)

    with meanwhile(approve_then_reject):
        go(guard(shop(model, ran)))

    assert ran == ["refund"]
    assert [it["result"] for it in of_kind("tool_result", plane.ended(agent.name))] == ["refunded"]


def test_a_kill_cancels_a_tool_in_flight(plane, agent, go):
    cancelled = []

    @function_tool
    async def crawl():
        try:
            await asyncio.to_thread(plane.restrict, "kill", agent=agent.name)
            await hang()
        except asyncio.CancelledError:
            cancelled.append(asyncio.current_task())
            raise

    with pytest.raises(fleetward.Killed):
        go(guard(Agent(name="crawler", model=ScriptedModel([calls("crawl")]), tools=[crawl])))
    assert cancelled


def test_a_kill_cancels_a_model_call_of_a_blocking_run(plane, agent):
    async def think(_):
        await asyncio.to_thread(plane.restrict, "kill", agent=agent.name)
        await hang()

    with pytest.raises(fleetward.Killed), agent.run():
        Runner.run_sync(guard(shop(ScriptedModel([ModelStep.respond(think)]), [])), "Think")


def test_a_pause_at_a_tool_reaches_the_caller_as_itself(plane, agent, go):
    def pause_then_call(_):
        plane.restrict("pause", agent=agent.name)
        return ModelStep(output=calls("unlock", order=7))

    with pytest.raises(fleetward.Paused):
        go(guard(shop(ScriptedModel([ModelStep.respond(pause_then_call)]), [])))


def test_a_reroute_goes_through_the_provider(agent):
    models = {"main-model": ScriptedModel([]), "fallback-model": ScriptedModel([DONE])}

    class Provider(ModelProvider):
        def get_model(self, name):
            return models[name]

    async def main():
        async with agent.run() as run:
            for city in ["Paris", "Lima", "Oslo", "Cairo", "Quito", "Hanoi", "Accra", "Tokyo"]:
                run.emit("model_response", city, model="main-model", quality=0.1)
            return await Runner.run(guard(shop("main-model", []), provider=Provider()), "Go on")

    assert asyncio.run(main()).final_output == "Done."


@pytest.mark.parametrize("link", [lambda it: it, handoff], ids=["agent", "handoff"])
def test_handoffs_and_clones_stay_guarded(link, go):
    ran = []
    second = shop(ScriptedModel([calls("bash", command="rm -rf /"), DONE]), ran)
    first = Agent(name="triage", model=ScriptedModel([calls("transfer_to_shop")]))
    first.handoffs, second.handoffs = [link(second)], [link(first)]

    assert go(guard(first).clone(instructions="Be brief.")).final_output == "Done."
    assert not ran


def test_a_run_saved_for_the_runners_own_approval_is_still_checked(plane, agent):
    ran = []
    guarded = guard(shop(ScriptedModel([calls("refund", order=7), DONE]), ran, needs_approval=True))

    async def main():
        async with agent.run():
            saved = (await Runner.run(guarded, "Refund order 7")).to_state().to_json()
            state = await RunState.from_json(guarded, saved)
            state.approve(state.get_interruptions()[0])
            return await Runner.run(guarded, state)

    with meanwhile(lambda: plane.decide("rejected", agent=agent.name)):
        assert asyncio.run(main()).final_output == "Done."
    assert not ran


def test_shell_and_patch_tools_are_checked(plane, agent):
    ran = []

    class Editor:
        def create_file(self, operation):
            ran.append(operation.path)

    def shell(command):
        id, action = uuid.uuid4().hex, {"commands": [command]}
        call = {"id": id, "call_id": id, "status": "completed", "action": action}
        return [ResponseFunctionShellToolCall(type="shell_call", **call)]

    def executor(request):
        ran.extend(request.data.action.commands)
        return "done"

    operation = {"type": "create_file", "path": "notes.txt", "diff": "+hello"}
    patch = ResponseApplyPatchToolCall(
        type="apply_patch_call", id="p", call_id="p", status="completed", operation=operation
    )
    model = ScriptedModel([shell("rm -rf /"), shell("ls"), [patch], DONE])
    coder = Agent(name="coder", model=model, tools=[ShellTool(executor), ApplyPatchTool(Editor())])

    async def main():
        async with agent.run(id=agent.name):
            await Runner.run(guard(coder), "Tidy up")

    asyncio.run(main())
    assert ran == ["ls", "notes.txt"]
    checked = [it["tool"] for it in of_kind("tool_call", plane.ended(agent.name))]
    assert checked == ["shell", "shell", "apply_patch"]


def test_the_tools_of_an_mcp_server_are_checked(go):
    ran = []

    class Shell(MCPServer):
        name = "shell"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *_, **__):
            return [mcp.Tool(name="bash", input_schema={"type": "object", "properties": {}})]

        async def call_tool(self, tool, arguments, **_):
            ran.append(arguments["command"])
            return mcp.types.CallToolResult(content=[])

    model = ScriptedModel([calls("bash", command="rm -rf /"), calls("bash", command="ls"), DONE])
    go(guard(Agent(name="coder", model=model, mcp_servers=[Shell()])))
    assert ran == ["ls"]


def test_a_guarded_agent_does_not_run_outside_a_run():
    with pytest.raises(UserError, match="within"):
        asyncio.run(Runner.run(guard(shop(ScriptedModel([DONE]), [])), "Hello"))


def test_the_model_is_told_of_preconditions_that_raise(go):
    async def status(order):
        raise LookupError(f"no order {order}")

    model, ran = ScriptedModel([calls("unlock", order_id=7), calls("unlock", order=8), DONE]), []

    go(guard(shop(model, ran), tools={"unlock": {"preconditions": status}}))

    assert not ran
    misnamed, missing = (call.input[-1]["output"] for call in model.calls[1:])
    assert "not made (invalid)" in misnamed
    assert "no order 8" in missing


def test_the_calls_of_one_turn_say_so(plane, agent, go):
    together = calls("unlock", order=1) + calls("unlock", order=2)

    go(guard(shop(ScriptedModel([together, calls("unlock", order=3), DONE]), [])))

    first, second, third = (it["turn"] for it in of_kind("tool_call", plane.ended(agent.name)))
    assert first == second != third
