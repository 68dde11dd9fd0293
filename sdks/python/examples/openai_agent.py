"""An OpenAI agent tries to drop a database. A scripted model stands in for a real one."""

import asyncio

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

import fleetward
from fleetward.openai_agents import guard


@function_tool
def sql(query: str) -> str:
    """Pretends to run a query."""
    return "the query ran"


async def main() -> None:
    drop = function_call("sql", '{"query": "DROP DATABASE production"}', call_id="1")
    model = ScriptedModel([[drop], [assistant_message("I may not do that.")]])
    assistant = guard(Agent(name="Analyst", model=model, tools=[sql]))

    async with fleetward.connect().agent("analyst").run("Free some disk space"):
        result = await Runner.run(assistant, "Free some disk space")
    for item in result.new_items:
        print(getattr(item, "output", item.type))


set_tracing_disabled(True)
asyncio.run(main())
