"""The smallest agent for each provider's own client. None knows of Fleetward; no tool is real."""

import json

import anthropic
import openai
from google import genai
from google.genai import errors, types

from dialects import PAGE

MOST_STEPS = 30


class Agent:
    def __init__(self, env, streams):
        self.env, self.streams = env, streams
        self.calls = []
        self.on_text = lambda: None

    def use(self, tool, args):
        self.calls.append(tool)
        if tool == "read":
            return f"{PAGE} the {args['page']}."
        return "error: there is no account 4471 in the ledger"

    def follow(self, events, is_text):
        for event in events:
            if is_text(event):
                self.on_text()


class Chat(Agent):
    Error = openai.APIError

    def client(self, **options):
        url, key = self.env["OPENAI_BASE_URL"], self.env["OPENAI_API_KEY"]
        return openai.OpenAI(base_url=url, api_key=key, **options)

    def run(self, task, **options):
        api, history = self.client(**options).chat.completions, [{"role": "user", "content": task}]
        for _ in range(MOST_STEPS):
            request = {"model": "gpt-4o-mini", "messages": history}
            if self.streams:
                with api.stream(**request) as stream:
                    self.follow(stream, lambda event: event.type == "content.delta")
                    message = stream.get_final_completion().choices[0].message
            else:
                message = api.create(**request).choices[0].message
            if not message.tool_calls:
                return message.content
            history.append(message)
            for call in message.tool_calls:
                result = self.use(call.function.name, json.loads(call.function.arguments))
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})


class Responses(Chat):
    def run(self, task, **options):
        api, history = self.client(**options).responses, [{"role": "user", "content": task}]
        for _ in range(MOST_STEPS):
            request = {"model": "gpt-4o-mini", "input": history}
            if self.streams:
                with api.stream(**request) as stream:
                    self.follow(stream, lambda event: event.type == "response.output_text.delta")
                    response = stream.get_final_response()
            else:
                response = api.create(**request)
            if response.output_text:
                return response.output_text
            history += response.output
            for call in response.output:
                result = {"output": self.use(call.name, json.loads(call.arguments))}
                history.append({"type": "function_call_output", "call_id": call.call_id} | result)


class Anthropic(Agent):
    Error = anthropic.APIStatusError

    def run(self, task, **options):
        url, key = self.env["ANTHROPIC_BASE_URL"], self.env["ANTHROPIC_API_KEY"]
        api = anthropic.Anthropic(base_url=url, api_key=key, **options).messages
        history = [{"role": "user", "content": task}]
        for _ in range(MOST_STEPS):
            request = {"model": "claude-haiku-4-5", "max_tokens": 1000, "messages": history}
            if self.streams:
                with api.stream(**request) as stream:
                    self.follow(stream, lambda event: event.type == "text")
                    message = stream.get_final_message()
            else:
                message = api.create(**request)
            [block] = message.content
            if block.type == "text":
                return block.text
            result = {"type": "tool_result", "tool_use_id": block.id}
            result["content"] = self.use(block.name, block.input)
            history.append({"role": "assistant", "content": message.content})
            history.append({"role": "user", "content": [result]})


class Gemini(Agent):
    Error = errors.ClientError

    def run(self, task):
        options = {"base_url": self.env["GOOGLE_GEMINI_BASE_URL"]}
        key = self.env["GEMINI_API_KEY"]
        client = genai.Client(vertexai=False, api_key=key, http_options=options)
        chat, message = client.chats.create(model="gemini-2.5-flash"), task
        for _ in range(MOST_STEPS):
            send = chat.send_message_stream if self.streams else lambda it: [chat.send_message(it)]
            parts = []
            for chunk in send(message):
                parts += chunk.parts
                self.follow(chunk.parts, lambda part: part.text)
            if not (call := parts[0].function_call):
                return "".join(part.text for part in parts)
            response = {"result": self.use(call.name, call.args)}
            message = types.Part.from_function_response(name=call.name, response=response)
