"""A LangChain agent tries to drop a database. A scripted model stands in for a real one."""

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

import fleetward
from fleetward.langchain import FleetwardMiddleware


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def sql(query: str) -> str:
    """Pretends to run a query."""
    return "the query ran"


drop = {"name": "sql", "args": {"query": "DROP DATABASE production"}, "id": "1"}
model = ScriptedModel(messages=iter([AIMessage("", tool_calls=[drop]), "I may not do that."]))

analyst = fleetward.connect().agent("analyst")
graph = create_agent(model, [sql], middleware=[FleetwardMiddleware(analyst)])

for message in graph.invoke({"messages": ["Free some disk space"]})["messages"]:
    print(f"{message.type}: {message.text or message.tool_calls}")
