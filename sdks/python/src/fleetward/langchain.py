"""Middleware that enforces Fleetward in LangChain agents and LangGraph tool nodes."""

import functools
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from . import _responses
from ._agent import Agent
from ._errors import RECOVERABLE, Held, Refusal, told_to_model
from ._events import Usage
from ._permit import Permit
from ._run import Run, current_run
from ._tools import ToolOptions, for_models_call

__all__ = ["FleetwardMiddleware"]

_ToolOutput = ToolMessage | Command[Any]
#: A run that is forgotten is joined again, and may be handed its steer a second time.
_REMEMBERED_RUNS = 1024
_MODEL_FIELDS = ("model_name", "model", "model_id")


class _State(AgentState[Any]):
    # In the checkpoint, so that whichever process resumes the graph carries on the same run.
    fleetward_lineage: NotRequired[Annotated[str, PrivateStateAttr]]
    fleetward_ends_run: NotRequired[Annotated[bool, PrivateStateAttr]]


class FleetwardMiddleware(AgentMiddleware[_State, Any]):
    """Checks and reports every model and tool call. List it last, so that it sees them as made.

    `tools` gives options by tool name, as for `Agent.tool`. `models` gives the model for a
    reroute's name. A held call waits in place with `interrupt_on_hold` off, with no `thread_id`,
    or when its node has other calls.
    """

    state_schema = _State

    def __init__(
        self,
        agent: Agent,
        *,
        tools: Mapping[str, ToolOptions] | None = None,
        models: Mapping[str, BaseChatModel] | None = None,
        interrupt_on_hold: bool = True,
    ) -> None:
        self._agent = agent
        self._options, self._models = tools or {}, models or {}
        self._interrupt_on_hold = interrupt_on_hold
        self._join = functools.lru_cache(_REMEMBERED_RUNS)(agent.join)
        self._thread_lineage = functools.lru_cache(_REMEMBERED_RUNS)(self._lineage_of)

    # Runs

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        outer = current_run()
        if outer and outer.agent._kind == self._agent._kind:
            return {"fleetward_lineage": outer.lineage, "fleetward_ends_run": False}
        thread = None if outer else _thread_id()
        lineage = self._lineage_of(thread or str(uuid.uuid4()), outer)
        goal = state["messages"][-1].text if state["messages"] else ""
        self._join(lineage)._begin(str(goal))
        return {"fleetward_lineage": lineage, "fleetward_ends_run": True}

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        if state.get("fleetward_ends_run"):
            self._run(state)._finish(None)

    def _lineage_of(self, id: str, parent: Run | None = None) -> str:
        return self._agent._open(id, parent).lineage

    def _run(self, state: object) -> Run:
        outer = current_run()
        lineage = state.get("fleetward_lineage") if isinstance(state, Mapping) else None
        if not lineage and not outer and (thread := _thread_id()):
            lineage = self._thread_lineage(thread)
        if not lineage or (outer and outer.lineage == lineage):
            return self._agent.current_run()
        return self._join(lineage)

    # Models

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        run = self._run(request.state)
        permit = run.check_model(**_model_call(request))
        with _reporting_failure(permit):
            response = handler(self._guided(request, permit))
        _report_response(permit, response)
        run.raise_if_killed()
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        run = self._run(request.state)
        permit = await run.acheck_model(**_model_call(request))
        async with run.cancel_on_kill():
            with _reporting_failure(permit):
                response = await handler(self._guided(request, permit))
        _report_response(permit, response)
        return response

    def _guided(self, request: ModelRequest[Any], permit: Permit) -> ModelRequest[Any]:
        if steers := permit.take_steers():
            steer = HumanMessage("\n\n".join(steers))
            request = request.override(messages=[*request.messages, steer])
        if name := permit.rerouted_model:
            request = request.override(
                model=self._models.get(name) or _renamed(request.model, name)
            )
        return request

    # Tools

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolOutput]
    ) -> _ToolOutput:
        run, call = self._run(request.state), self._tool_call(request)
        while True:
            try:
                permit = run.check_tool(**call)
                break
            except RECOVERABLE as refusal:
                if not self._interrupted(request, refusal):
                    return _refused(request, refusal)
                call["hold"] = refusal.hold
        with run.activate(), _reporting_failure(permit):
            return _report_output(permit, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolOutput]]
    ) -> _ToolOutput:
        run, call = self._run(request.state), self._tool_call(request)
        while True:
            try:
                permit = await run.acheck_tool(**call)
                break
            except RECOVERABLE as refusal:
                if not self._interrupted(request, refusal):
                    return _refused(request, refusal)
                call["hold"] = refusal.hold
        async with run.cancel_on_kill():
            with run.activate(), _reporting_failure(permit):
                return _report_output(permit, await handler(request))

    def _tool_call(self, request: ToolCallRequest) -> dict[str, Any]:
        name, args = request.tool_call["name"], request.tool_call["args"]
        call = for_models_call(self._options.get(name, {}), args)
        if self._interrupts(request):
            call["wait"] = 0
        # The calls of one model turn run in one step of the graph, from one checkpoint.
        step = request.runtime.execution_info
        turn = step.checkpoint_id if step else ""
        return {"tool": call.pop("name", name), "args": args, "turn": turn, **call}

    def _interrupts(self, request: ToolCallRequest) -> bool:
        return self._interrupt_on_hold and _thread_id() is not None and _is_alone(request)

    def _interrupted(self, request: ToolCallRequest, refusal: Refusal) -> bool:
        """Suspends the graph on a hold. What it is resumed with counts for nothing."""
        if not (isinstance(refusal, Held) and self._interrupts(request)):
            return False
        tool, args = request.tool_call["name"], request.tool_call["args"]
        interrupt({"hold": refusal.hold, "reason": refusal.reason, "tool": tool, "args": args})
        return True


def _thread_id() -> str | None:
    thread = get_config().get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _is_alone(request: ToolCallRequest) -> bool:
    """Whether the call is known to be its node's only one. A resumed node runs them all again."""
    state = request.state
    if isinstance(state, Mapping) and state.get("fleetward_lineage"):
        return True  # `create_agent` gives each call a task of its own.
    if isinstance(state, Mapping):
        state = state.get("messages")
    messages = state if isinstance(state, list) else getattr(state, "messages", [])
    turn = next((it for it in reversed(messages) if isinstance(it, AIMessage)), AIMessage(""))
    return [it["id"] for it in turn.tool_calls] == [request.tool_call["id"]]


def _name_field(model: BaseChatModel) -> str | None:
    return next((it for it in _MODEL_FIELDS if isinstance(getattr(model, it, None), str)), None)


def _model_call(request: ModelRequest[Any]) -> dict[str, Any]:
    field = _name_field(request.model)
    name = getattr(request.model, field) if field else type(request.model).__name__
    return {"model": name, "prompt": request.messages[-1].text if request.messages else None}


def _renamed(model: BaseChatModel, name: str) -> BaseChatModel:
    """The same provider, endpoint and keys, with another model."""
    field = _name_field(model)
    return model.model_copy(update={field: name}) if field else init_chat_model(name)


@contextmanager
def _reporting_failure(permit: Permit) -> Iterator[None]:
    try:
        yield
    except GraphBubbleUp:  # The graph is only changing course.
        raise
    except BaseException:
        with permit:
            raise


def _report_response(permit: Permit, response: ModelResponse[Any]) -> None:
    message = next((it for it in response.result if isinstance(it, AIMessage)), AIMessage(""))
    calls: list[tuple[object, object]] = [(it["name"], it["args"]) for it in message.tool_calls]
    permit.succeeded(
        _responses.answer(str(message.text), calls),
        usage=_usage(message),
        logprobs=_responses.chat_logprobs(message.response_metadata),
    )


def _usage(message: AIMessage) -> Usage | None:
    if not (usage := message.usage_metadata):
        return None
    sent, received = usage.get("input_token_details", {}), usage.get("output_token_details", {})
    return Usage(
        input_tokens=usage["input_tokens"],
        output_tokens=usage["output_tokens"],
        cache_read_tokens=sent.get("cache_read", 0),
        cache_write_tokens=sent.get("cache_creation", 0),
        reasoning_tokens=received.get("reasoning", 0),
    )


def _report_output(permit: Permit, output: _ToolOutput) -> _ToolOutput:
    if isinstance(output, ToolMessage):
        permit.succeeded(output.content, ok=output.status != "error")
    else:
        permit.succeeded(output)
    return output


def _refused(request: ToolCallRequest, refusal: Refusal) -> ToolMessage:
    call = request.tool_call
    text = told_to_model(refusal)
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
