"""Copies of agents whose models, tools and handoffs are guarded."""

import copy
import functools
import uuid
import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from agents import Agent, Handoff, Model, ModelProvider, ModelSettings, RunContextWrapper, Tool
from agents.models import get_default_model_settings

from .._tools import ToolOptions
from ._model import GuardedModel
from ._tools import guard_tool

AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])


def guard(
    agent: AnyAgent,
    *,
    tools: Mapping[str, ToolOptions] | None = None,
    provider: ModelProvider | None = None,
) -> AnyAgent:
    """A copy of `agent`, and of those that it hands off to, that acts for the current run.

    `tools` gives options by tool name, as for `fleetward.Agent.tool`. `provider` finds models by
    name, and takes the place of `RunConfig.model_provider`.
    """
    return _Guard(tools or {}, provider).agent(agent)


class _Guard:
    def __init__(self, options: Mapping[str, ToolOptions], provider: ModelProvider | None) -> None:
        self._options, self._provider = options, provider
        # Handoffs may form a cycle. Keeping the original keeps its id from being reused.
        self._copies: dict[int, tuple[Agent[Any], Any]] = {}
        self._subclass: Callable[[type], Any] = functools.cache(self._make_subclass)

    def agent(self, agent: AnyAgent) -> AnyAgent:
        if getattr(agent, "_guarded_by_fleetward", False):
            return agent
        if id(agent) not in self._copies:
            guarded = copy.copy(agent)
            self._copies[id(agent)] = agent, guarded
            guarded.__class__ = self._subclass(type(agent))
            self._guard_model(guarded)
            guarded.tools = list(agent.tools)
            guarded.handoffs = [self._handoff(it) for it in agent.handoffs]
        copied: AnyAgent = self._copies[id(agent)][1]
        return copied

    def _guard_model(self, agent: Agent[Any]) -> None:
        model = agent.model
        if isinstance(model, GuardedModel):
            return
        # Settings that only come from the model's name must not follow a reroute to another.
        implied = not isinstance(model, Model) and (
            agent.model_settings == get_default_model_settings(model)
        )
        if implied:
            agent.model_settings = ModelSettings()
        agent.model = GuardedModel(model, self._provider, default_settings=implied)

    def _handoff(self, handoff: Agent[Any] | Handoff[Any, Any]) -> Agent[Any] | Handoff[Any, Any]:
        if isinstance(handoff, Agent):
            return self.agent(handoff)

        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Any:
            return self.agent(await handoff.on_invoke_handoff(context, arguments))

        guarded = copy.copy(handoff)
        guarded.on_invoke_handoff = invoke
        # A saved run finds its agent through this, and must not find the unguarded one.
        if isinstance(target := handoff._agent_ref and handoff._agent_ref(), Agent):
            guarded._agent_ref = weakref.ref(self.agent(target))
        return guarded

    def _make_subclass(self, base: Any) -> Any:
        """A subclass also covers MCP servers' tools, tools added later and clones."""

        async def get_all_tools(agent: Agent[Any], context: RunContextWrapper[Any]) -> list[Tool]:
            tools = await base.get_all_tools(agent, context)
            turn = str(uuid.uuid4())  # The runner asks for its tools once on every turn.
            return [guard_tool(tool, self._options.get(tool.name, {}), turn) for tool in tools]

        def after_clone(agent: Agent[Any]) -> None:
            base.__post_init__(agent)
            self._guard_model(agent)
            agent.handoffs = [self._handoff(it) for it in agent.handoffs]

        members = {"get_all_tools": get_all_tools, "__post_init__": after_clone}
        return type(base.__name__, (base,), {**members, "_guarded_by_fleetward": True})
