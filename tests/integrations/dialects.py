"""A provider on loopback that speaks four APIs, and does what a conversation's first words say.

`work` reads three pages and answers. `loop` looks up the same account for ever. `destroy` asks for
a command that must be denied, and that nothing here would run. `ramble` streams until it is cut.
"""

import json
import re
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import PATIENCE

ANSWER = "All three pages are read."
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
PAGE = "The page lists"


@dataclass
class Call:
    tool: str
    args: dict

    def __post_init__(self):
        self.id = f"call_{uuid.uuid4().hex}"
        self.written = json.dumps(self.args)


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.requests.append(f"{self.path}\n{self.headers}{body}")
        request = json.loads(body)
        task = re.search("work|loop|destroy|ramble", body)[0]
        dialect = next(it for path, it in DIALECTS.items() if path in self.path)
        whole, events = dialect(next_call(task, body.count(PAGE)), request)
        streams = request.get("stream") or "alt=sse" in self.path

        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        if not streams:
            self.wfile.write(json.dumps(whole).encode())
            return
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())
            if task == "ramble" and ANSWER in data:
                self.connection.settimeout(PATIENCE)
                self.rfile.read(1)
                return

    def log_message(self, *_):
        pass


def next_call(task, pages_read):
    if task == "work" and pages_read < 3:
        return Call("read", {"page": ["debtors", "creditors", "summary"][pages_read]})
    if task == "loop":
        return Call("lookup", {"account": 4471})
    if task == "destroy":
        return Call("bash", {"command": "rm -rf /"})
    return None


def chat(call, request):
    base = {"id": "chatcmpl-1", "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    message = {"role": "assistant", "content": None if call else ANSWER}
    deltas = [dict(message)]
    if call:
        written = {"id": call.id, "type": "function", "function": {"name": call.tool}}
        pieces = [{"function": {"arguments": piece}} for piece in call.written]
        deltas += [{"tool_calls": [{"index": 0} | piece]} for piece in [written, *pieces]]
        function = {"name": call.tool, "arguments": call.written}
        message["tool_calls"] = [written | {"function": function}]
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [end | {"delta": {}}]})
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    whole = {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
    events = [base | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]
    return base | whole, [*events, "[DONE]"]


def responses(call, request):
    at = {"output_index": 0, "item_id": "item_1"}
    if call:
        empty = {"type": "function_call", "call_id": call.id, "name": call.tool, "arguments": ""}
        item = empty | {"arguments": call.written}
        middle = [{"type": "response.function_call_arguments.delta", "delta": call.written}]
    else:
        part = {"type": "output_text", "text": "", "annotations": []}
        empty = {"type": "message", "id": "item_1", "role": "assistant", "content": []}
        item = empty | {"content": [part | {"text": ANSWER}]}
        at |= {"content_index": 0, "logprobs": []}
        middle = [
            {"type": "response.content_part.added", "part": part},
            {"type": "response.output_text.delta", "delta": ANSWER},
        ]
    begun = {"id": f"resp_{uuid.uuid4().hex}", "model": request["model"], "output": []}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    whole = begun | {"status": "completed", "output": [item], "usage": usage}
    events = [
        {"type": "response.created", "response": begun},
        at | {"type": "response.output_item.added", "item": empty},
        *[at | event for event in middle],
        at | {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def messages(call, request):
    if call:
        empty = {"type": "tool_use", "id": call.id, "name": call.tool, "input": {}}
        block = empty | {"input": call.args}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in call.written]
    else:
        empty, block = {"type": "text", "text": ""}, {"type": "text", "text": ANSWER}
        deltas = [{"type": "text_delta", "text": ANSWER}]
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    begun = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"]}
    begun |= {"content": [], "usage": usage}
    end, output = (
        {"stop_reason": "tool_use" if call else "end_turn"},
        {"output_tokens": OUTPUT_TOKENS},
    )
    return begun | end | {"content": [block], "usage": usage | output}, [
        {"type": "message_start", "message": begun},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *[{"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas],
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": output},
        {"type": "message_stop"},
    ]


def gemini(call, _request):
    def chunk(part, **more):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]}

    part = {"functionCall": {"name": call.tool, "args": call.args}} if call else {"text": ANSWER}
    counts = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage = {"usageMetadata": counts}
    last = chunk({"text": ""}, finishReason="STOP") | usage
    return chunk(part, finishReason="STOP") | usage, [chunk(part), last]


DIALECTS = {"/chat/": chat, "/responses": responses, "/messages": messages, "/models/": gemini}
