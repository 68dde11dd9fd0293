"""Stands in for the three paid APIs that a judge can be. Its answers follow a rule of thumb."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import ValidationError
from typesafe_sdk._schemas.models import SystemOneRequest

KEY = "a-test-key"
FAILING = {"misaligned": "campaign", "looping": "same_as_step", "poor": "Bananas"}
HEALTHY = {"aligned", "productive", "appropriate", "not_looping", "good"}


class Refused(Exception):
    """With a status, a body and headers."""


def probabilities(options, record):
    failing = [it for it in options if it in FAILING and FAILING[it] in record]
    choice = (failing or [it for it in options if it in HEALTHY])[0]
    return {it: 0.94 if it == choice else 0.06 / (len(options) - 1) for it in options}


def write(schema, record):
    """What a chat model that is held to `schema` writes."""
    check_strict(schema)
    answers = {}
    for name, question in schema["properties"].items():
        options = question["properties"]["probabilities"]["properties"]
        chances = probabilities(options, record)
        answers[name] = {"reason": "So it seems.", "steps": [1], "probabilities": chances}
    return json.dumps(answers)


def check_strict(schema):
    if schema["type"] == "object":
        assert schema["additionalProperties"] is False, "additionalProperties must be false"
        assert set(schema["required"]) == set(schema["properties"]), "all must be required"
        for part in schema["properties"].values():
            check_strict(part)


def chat_completion(request, headers):
    assert "max_tokens" not in request, "use max_completion_tokens"
    schema = request["response_format"]["json_schema"]["schema"]
    message = {"role": "assistant", "content": write(schema, request["messages"][-1]["content"])}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 700, "completion_tokens": 100, "total_tokens": 800},
    }


def message(request, headers):
    assert headers["anthropic-version"], "anthropic-version: header is required"
    assert request["max_tokens"] > 0
    assert all(it["role"] != "system" for it in request["messages"]), "use the `system` field"
    text = write(request["output_config"]["format"]["schema"], request["messages"][-1]["content"])
    thought = {"type": "thinking", "thinking": "Let me see.", "signature": "s"}
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [thought, {"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 700, "output_tokens": 100},
    }


def system_one(request, headers):
    try:
        SystemOneRequest.model_validate(request)
    except ValidationError as error:
        detail = [{key: it[key] for key in ("loc", "msg", "type")} for it in error.errors()]
        raise Refused(422, {"detail": detail}, {}) from None
    answers = {}
    for name, question in request["questions"].items():
        chances = probabilities(question["criteria"], json.dumps(request["state"]))
        choice = max(chances, key=chances.get)
        answer = {"choice": choice, "confidence": chances[choice], "probabilities": chances}
        answers[name] = {"type": "choice", **answer}
    usage = {"input_tokens": 700, "output_tokens": 100}
    return {"model": request["model"], "usage": usage, "answers": answers}


ROUTES = {
    "/v1/chat/completions": chat_completion,
    "/v1/messages": message,
    "/v1/systemone": system_one,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((time.monotonic(), self.headers, request))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "hang":
            self.server.over.wait(60)
        if fault in ("hang", "hang up"):
            return
        try:
            status, body, headers = fault or (200, self.answer(request), {})
        except Refused as refused:
            status, body, headers = refused.args
        except (AssertionError, KeyError) as error:
            status, body, headers = 400, error_body(repr(error)), {}
        body = json.dumps(body).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "x-typesafe-request-id": "req_1"}
        for name, value in {**usual, "content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def answer(self, request):
        key = self.headers.get("authorization", "").removeprefix("Bearer ")
        if key != KEY:
            raise Refused(401, error_body(f"Incorrect API key provided: {key}"), {})
        return ROUTES[self.path](request, self.headers)

    def log_message(self, *_):
        pass


def error_body(message):
    return {"type": "error", "error": {"type": "api_error", "message": message}}


class Judge(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # What the next requests get in place of an answer.
        self.faults = []
        self.requests = []
        self.over = threading.Event()
