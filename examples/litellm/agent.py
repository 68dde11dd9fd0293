"""An agent that knows only LiteLLM's proxy, and names its session.

Its one tool always fails, so a model that keeps calling it is steered and then stopped. Start
the proxy as in docs/litellm.md, and point OPENAI_BASE_URL and OPENAI_API_KEY at it.

    python agent.py 'Refund order 7.'
"""

import sys
import uuid

from openai import BadRequestError, OpenAI

MOST_TURNS = 10
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "refund",
            "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}},
        },
    }
]


def work(goal: str) -> str:
    headers = {"x-litellm-session-id": str(uuid.uuid4()), "x-fleetward-agent": "refunds"}
    client, messages = OpenAI(default_headers=headers), [{"role": "user", "content": goal}]
    for _ in range(MOST_TURNS):
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = "Error: the order is locked"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "I give up."


try:
    print(work(sys.argv[1]))
except BadRequestError as refusal:
    print(refusal.message)
