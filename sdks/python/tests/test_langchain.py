"""The real LangChain and LangGraph, with a scripted model."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command
from scripted_langchain import ScriptedModel, calls, recording_tool, refund_graph
from support import SDK, eventually, hang, has, meanwhile, of_kind, python

import fleetward
from fleetward.langchain import FleetwardMiddleware

TASK = {"messages": [HumanMessage("Sort out order 7")]}


@pytest.fixture(params=["sync", "asyncio"])
def invoke(request):
    if request.param == "sync":
        return lambda graph, *args: graph.invoke(*args)
    return lambda graph, *args: asyncio.run(graph.ainvoke(*args))


def thread(name):
    return {"configurable": {"thread_id": name}}


def test_a_loop_is_steered_once_and_then_stopped(agent, invoke):
    model = ScriptedModel(script=(calls("unlock", order=7) for _ in range(30)))
    unlock, ran = recording_tool("unlock", "order 7 is locked")

    with pytest.raises(fleetward.Paused):
        invoke(create_agent(model, [unlock], middleware=[FleetwardMiddleware(agent)]), TASK)

    assert len(ran) == 8
    steered = ["different approach" in prompt[-1].text for _, prompt in model.seen]
    assert steered == [False] * 5 + [True] + [False] * 2


def test_a_dangerous_tool_never_runs_and_the_model_is_told(plane, agent, invoke):
    usage = {"input_tokens": 30, "output_tokens": 4, "total_tokens": 34}
    script = [calls("bash", command="rm -rf /"), AIMessage("I cannot.", usage_metadata=usage)]
    bash, ran = recording_tool("bash")
    graph = create_agent(
        ScriptedModel(script=iter(script)), [bash], middleware=[FleetwardMiddleware(agent)]
    )

    result = invoke(graph, TASK, thread(agent.name))

    assert not ran
    assert list(result) == ["messages"]
    assert "not made (denied)" in result["messages"][-2].text
    events = plane.ended(agent.name)
    assert events[0]["goal"] == "Sort out order 7"
    assert has(
        of_kind("model_response", events)[-1]["usage"], {"input_tokens": 30, "output_tokens": 4}
    )


def test_a_hold_is_an_interrupt_that_another_process_resumes_once(plane, agent, tmp_path):
    checkpoints = tmp_path / "checkpoints.db"
    with refund_graph(agent, checkpoints, [calls("refund", order=7)]) as (graph, ran):
        (held,) = graph.invoke(TASK, thread(agent.name))["__interrupt__"]
        before_approval = graph.get_state(thread(agent.name)).config
        # Resuming is not approving.
        (still_held,) = graph.invoke(Command(resume=True), thread(agent.name))["__interrupt__"]
        assert still_held.value == held.value
        plane.call("decide_hold", id=held.value["hold"], state="approved")

        resumed = python(
            SDK / "tests/scripted_langchain.py", agent.name, checkpoints, env=plane.env
        )
        assert json.loads(resumed) == {"ran": [{"order": 7}], "answer": "Refunded."}

        (held_anew,) = graph.invoke(None, before_approval)["__interrupt__"]
        assert held_anew.value["hold"] != held.value["hold"]
        assert not ran


def test_a_hold_waits_in_place_when_there_is_no_thread(plane, agent, invoke):
    model = ScriptedModel(script=iter([calls("refund", order=7), AIMessage("Refunded.")]))
    refund, ran = recording_tool("refund")
    graph = create_agent(model, [refund], middleware=[FleetwardMiddleware(agent)])

    with meanwhile(lambda: plane.decide("approved", agent=agent.name)):
        invoke(graph, TASK)
    assert ran == [{"order": 7}]


def test_a_tool_node_holds_and_reads_preconditions_again(plane, agent, invoke):
    status = {7: "paid"}
    options = {"refund": {"preconditions": lambda order: status[order]}}
    guard = FleetwardMiddleware(agent, tools=options)
    refund, ran = recording_tool("refund")
    node = ToolNode(
        [refund], wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call
    )
    graph = (
        StateGraph(MessagesState).add_node(node).add_edge(START, "tools").compile(InMemorySaver())
    )

    assert invoke(graph, {"messages": [calls("refund", order=7)]}, thread(agent.name))[
        "__interrupt__"
    ]
    plane.decide("approved", run=agent.name)
    status[7] = "refunded"

    result = invoke(graph, Command(resume=True), thread(agent.name))
    assert "precondition_failed" in result["messages"][-1].text
    assert not ran


def test_a_kill_cancels_a_tool_in_flight(plane, agent):
    async def crawl():
        await asyncio.to_thread(plane.restrict, "kill", agent=agent.name)
        await hang()

    tool = StructuredTool.from_function(coroutine=crawl, description="Crawls.")
    model = ScriptedModel(script=iter([calls("crawl")]))
    graph = create_agent(model, [tool], middleware=[FleetwardMiddleware(agent)])

    with pytest.raises(fleetward.Killed):
        asyncio.run(graph.ainvoke(TASK))


def test_a_kill_ends_a_blocking_run_at_its_next_step(plane, agent):
    def crawl():
        plane.restrict("kill", run=run.id)

    tool = StructuredTool.from_function(crawl, description="Crawls.")
    model = ScriptedModel(script=iter([calls("crawl"), AIMessage("Done.")]))
    graph = create_agent(model, [tool], middleware=[FleetwardMiddleware(agent)])

    with pytest.raises(fleetward.Killed), agent.run() as run:
        graph.invoke(TASK)
    assert len(model.seen) == 1


def test_a_kill_on_a_thread_binds_its_later_turns(plane, agent):
    model, middleware = (
        ScriptedModel(script=map(AIMessage, ["One.", "Two."])),
        [FleetwardMiddleware(agent)],
    )
    graph = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    graph.invoke(TASK, thread(agent.name))
    graph.invoke(TASK, thread(agent.name))

    plane.restrict("kill", run=agent.name)
    with pytest.raises(fleetward.Killed):
        graph.invoke(TASK, thread(agent.name))


def test_doubtful_answers_reroute_the_model(agent):
    doubt = {"logprobs": {"content": [{"logprob": -5.0}] * 8}}
    script = [calls("lookup", doubt, order=order) for order in range(8)] + [AIMessage("Done.")]
    model = ScriptedModel(script=iter(script))
    lookup, _ = recording_tool("lookup")

    create_agent(model, [lookup], middleware=[FleetwardMiddleware(agent)]).invoke(TASK)

    assert [name for name, _ in model.seen] == ["main-model"] * 8 + ["fallback-model"]


def test_an_agent_called_from_a_tool_is_a_child(plane, client, agent):
    def graph_of(agent, script, tools):
        model = ScriptedModel(script=iter(script))
        return create_agent(model, tools, middleware=[FleetwardMiddleware(agent)])

    helper = graph_of(client.agent(f"{agent.name}-helper"), [AIMessage("Found it.")], [])
    ask = StructuredTool.from_function(lambda: helper.invoke(TASK), name="ask", description="Asks.")
    graph_of(agent, [calls("ask"), AIMessage("Done.")], [ask]).invoke(TASK, thread(agent.name))

    (child,) = eventually(lambda: plane.runs(f"{agent.name}-helper"))
    assert [it["run"] for it in child["lineage"]["ancestors"]] == [agent.name]


def tool_graph(agent, tools):
    guard = FleetwardMiddleware(agent)
    node = ToolNode(
        tools, wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call
    )
    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "tools")
    return graph.compile(InMemorySaver())


def a_note_and_two_refunds():
    turn = [calls("note", text="hi"), calls("refund", order=1), calls("refund", order=2)]
    return AIMessage("", tool_calls=[it.tool_calls[0] for it in turn])


def test_a_kill_binds_a_tool_node_within_another_agents_run(plane, client, agent, invoke):
    lookup, ran = recording_tool("lookup")
    graph = tool_graph(agent, [lookup])
    plane.restrict("kill", agent=agent.name)

    with client.agent(f"{agent.name}-planner").run(), pytest.raises(fleetward.Killed):
        invoke(graph, {"messages": [calls("lookup", order=7)]}, thread(agent.name))
    assert not ran


def test_a_tool_node_with_several_calls_waits_in_place(plane, agent, invoke):
    (refund, refunded), (note, noted) = recording_tool("refund"), recording_tool("note")
    graph = tool_graph(agent, [refund, note])

    def approve_both():
        for _ in range(2):
            plane.decide("approved", agent=agent.name)

    with meanwhile(approve_both):
        result = invoke(graph, {"messages": [a_note_and_two_refunds()]}, thread(agent.name))

    assert "__interrupt__" not in result
    assert (len(noted), sorted(it["order"] for it in refunded)) == (1, [1, 2])


def test_several_interrupts_are_resumed_by_id_and_each_call_runs_once(plane, agent, invoke):
    (refund, refunded), (note, noted) = recording_tool("refund"), recording_tool("note")
    model = ScriptedModel(script=iter([a_note_and_two_refunds(), AIMessage("Done.")]))
    graph = create_agent(
        model, [refund, note], middleware=[FleetwardMiddleware(agent)], checkpointer=InMemorySaver()
    )

    result = invoke(graph, TASK, thread(agent.name))
    for waiting in (2, 1):
        held = result["__interrupt__"]
        assert len(held) == waiting
        plane.call("decide_hold", id=held[0].value["hold"], state="approved")
        result = invoke(graph, Command(resume={it.id: True for it in held}), thread(agent.name))

    assert result["messages"][-1].text == "Done."
    assert (len(noted), sorted(it["order"] for it in refunded)) == (1, [1, 2])


def test_the_model_is_told_of_preconditions_that_raise(agent, invoke):
    model = ScriptedModel(script=iter([calls("lookup", order_id=7), AIMessage("Sorry.")]))
    lookup, ran = recording_tool("lookup")
    guard = FleetwardMiddleware(agent, tools={"lookup": {"preconditions": lambda order: order}})

    result = invoke(create_agent(model, [lookup], middleware=[guard]), TASK)

    assert not ran
    assert "order_id" in result["messages"][-2].text


def test_a_tool_cites_beliefs_and_its_result_names_it(plane, agent, invoke):
    model = ScriptedModel(script=iter([calls("lookup", order=7), AIMessage("Done.")]))
    lookup, _ = recording_tool("lookup")
    guard = FleetwardMiddleware(agent, tools={"lookup": {"beliefs": lambda order: [f"b{order}"]}})

    with agent.run() as run:
        invoke(create_agent(model, [lookup], middleware=[guard]), TASK)

    call, result = (it for it in plane.ended(run.id) if it.get("tool") == "lookup")
    assert (call["beliefs"], result["kind"]) == (["b7"], "tool_result")
