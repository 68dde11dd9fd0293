"""A model provider on loopback that speaks OpenAI's chat API and follows its prompt.

A user message `call TOOL JSON` is answered with that tool call, every time. `fail` is answered
with a 500, and anything else with text.
"""

import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
TOKENS_PER_CALL = USAGE["total_tokens"]


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        prompt = next(m["content"] for m in request["messages"] if m["role"] == "user")
        if prompt == "fail":
            self.reply(500, "application/json", json.dumps({"error": {"message": "overloaded"}}))
            return
        message = answer_to(prompt)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        base = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": request["model"]}
        if request.get("stream"):
            base["object"] = "chat.completion.chunk"
            chunks = [
                {"choices": [{"index": 0, "delta": message}]},
                {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
                {"choices": [], "usage": USAGE},
            ]
            lines = [json.dumps(base | chunk) for chunk in chunks] + ["[DONE]"]
            self.reply(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))
        else:
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            body = base | {"object": "chat.completion", "choices": choices, "usage": USAGE}
            self.reply(200, "application/json", json.dumps(body))

    def reply(self, status, content_type, body):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def answer_to(prompt):
    if not prompt.startswith("call "):
        return {"role": "assistant", "content": f"Here is my answer to: {prompt}"}
    _, name, arguments = prompt.split(" ", 2)
    function = {"name": name, "arguments": arguments}
    call = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}
