"""A scripted model and recording tools. As a program, it resumes an interrupted refund."""

import json
import sys
import uuid
from contextlib import contextmanager
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from pydantic import Field
from support import SETTINGS

import fleetward
from fleetward.langchain import FleetwardMiddleware


class ScriptedModel(BaseChatModel):
    script: Any
    model_name: str = "main-model"
    seen: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.seen.append((self.model_name, messages))
        return ChatResult(generations=[ChatGeneration(message=next(self.script))])


def calls(tool, metadata=None, /, **args):
    call = {"name": tool, "args": args, "id": uuid.uuid4().hex}
    return AIMessage("", tool_calls=[call], response_metadata=metadata or {})


def recording_tool(name, result="done"):
    """A tool that does nothing but list its calls."""
    ran = []

    def record(**args):
        ran.append(args)
        return result

    schema = {"type": "object", "properties": {}}
    return StructuredTool(name=name, description=name, func=record, args_schema=schema), ran


@contextmanager
def refund_graph(agent, checkpoints, script):
    refund, ran = recording_tool("refund")
    model, middleware = ScriptedModel(script=iter(script)), [FleetwardMiddleware(agent)]
    with SqliteSaver.from_conn_string(str(checkpoints)) as saver:
        yield create_agent(model, [refund], middleware=middleware, checkpointer=saver), ran


if __name__ == "__main__":
    name, checkpoints = sys.argv[1:]
    agent = fleetward.connect(settings=SETTINGS).agent(name)
    with refund_graph(agent, checkpoints, [AIMessage("Refunded.")]) as (graph, ran):
        result = graph.invoke(Command(resume=True), {"configurable": {"thread_id": name}})
    print(json.dumps({"ran": ran, "answer": result["messages"][-1].text}))
