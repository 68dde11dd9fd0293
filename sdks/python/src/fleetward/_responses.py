"""Reads the answer, usage and logprobs out of the responses of model providers."""

from collections.abc import Mapping
from typing import Any

from ._events import Usage


def read(response: object) -> dict[str, Any]:
    """The event fields for an OpenAI, Anthropic or Gemini response, as an object or a mapping.

    Anything else is the answer itself.
    """
    if _at(response, "choices") is not None:
        return _openai_chat(response)
    if _at(response, "candidates") is not None:
        return _gemini(response)
    if _at(response, "usage", "input_tokens") is not None:
        if _at(response, "output") is not None:
            return _openai_responses(response)
        if _at(response, "content") is not None:
            return _anthropic(response)
    return {"result": response}


def answer(text: str, calls: list[tuple[object, object]]) -> object:
    """What the model said, without the ids and times that would hide a repeat."""
    if not calls:
        return text
    return {"text": text, "calls": [{"tool": tool, "args": args} for tool, args in calls]}


def chat_logprobs(holder: object) -> list[float]:
    return [_at(token, "logprob") for token in _each(holder, "logprobs", "content")]


def _openai_chat(response: object) -> dict[str, Any]:
    choice = next(iter(_each(response, "choices")), None)
    functions = [_at(call, "function") for call in _each(choice, "message", "tool_calls")]
    calls = [(_at(function, "name"), _at(function, "arguments")) for function in functions]
    return {
        "result": answer(_at(choice, "message", "content") or "", calls),
        "usage": _openai_usage(_at(response, "usage"), "prompt_tokens", "completion_tokens"),
        "logprobs": chat_logprobs(choice),
    }


def _openai_responses(response: object) -> dict[str, Any]:
    items = _each(response, "output")
    parts = [
        it for item in items if _at(item, "type") == "message" for it in _each(item, "content")
    ]
    calls = [(_at(item, "name"), _at(item, "arguments")) for item in items if _at(item, "name")]
    return {
        "result": answer(_text(parts), calls),
        "usage": _openai_usage(_at(response, "usage"), "input_tokens", "output_tokens"),
        "logprobs": [_at(token, "logprob") for part in parts for token in _each(part, "logprobs")],
    }


def _openai_usage(usage: object, sent: str, received: str) -> Usage | None:
    if usage is None:
        return None
    return Usage(
        input_tokens=_count(usage, sent),
        output_tokens=_count(usage, received),
        cache_read_tokens=_count(usage, f"{sent}_details", "cached_tokens"),
        cache_write_tokens=_count(usage, f"{sent}_details", "cache_write_tokens"),
        reasoning_tokens=_count(usage, f"{received}_details", "reasoning_tokens"),
    )


def _anthropic(response: object) -> dict[str, Any]:
    blocks, usage = _each(response, "content"), _at(response, "usage")
    calls = [(_at(block, "name"), _at(block, "input")) for block in blocks if _at(block, "name")]
    cache_read = _count(usage, "cache_read_input_tokens")
    cache_write = _count(usage, "cache_creation_input_tokens")
    return {
        "result": answer(_text(blocks), calls),
        # Anthropic alone leaves cached tokens out of the input.
        "usage": Usage(
            input_tokens=_count(usage, "input_tokens") + cache_read + cache_write,
            output_tokens=_count(usage, "output_tokens"),
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_write,
            reasoning_tokens=_count(usage, "output_tokens_details", "thinking_tokens"),
        ),
    }


def _gemini(response: object) -> dict[str, Any]:
    candidate = next(iter(_each(response, "candidates")), None)
    parts = _each(candidate, "content", "parts")
    functions = filter(None, (_at(part, "function_call") for part in parts))
    calls = [(_at(function, "name"), _at(function, "args")) for function in functions]
    chosen = _each(candidate, "logprobs_result", "chosen_candidates")
    return {
        "result": answer(_text(parts), calls),
        "usage": _gemini_usage(_at(response, "usage_metadata")),
        "logprobs": [_at(token, "log_probability") or 0.0 for token in chosen],
    }


def _gemini_usage(usage: object) -> Usage | None:
    if usage is None:
        return None
    sent = _count(usage, "prompt_token_count") + _count(usage, "tool_use_prompt_token_count")
    said, thought = _count(usage, "candidates_token_count"), _count(usage, "thoughts_token_count")
    # Some replies already count thoughts among the candidates.
    counted = sent + said == _count(usage, "total_token_count")
    return Usage(
        input_tokens=sent,
        output_tokens=said if counted else said + thought,
        cache_read_tokens=_count(usage, "cached_content_token_count"),
        reasoning_tokens=thought,
    )


def _text(parts: list[Any]) -> str:
    return "".join(_at(part, "text") or "" for part in parts)


def _count(value: object, *path: str) -> int:
    return int(_at(value, *path) or 0)


def _each(value: object, *path: str) -> list[Any]:
    return list(_at(value, *path) or ())


def _at(value: object, *path: str) -> Any:
    for name in path:
        if isinstance(value, Mapping):
            first, *rest = name.split("_")
            value = value.get(name, value.get(first + "".join(map(str.title, rest))))
        else:
            value = getattr(value, name, None)
    return value
