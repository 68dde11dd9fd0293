"""Each provider counts tokens its own way."""

import pytest
from openai.types.chat import ChatCompletion

from fleetward._responses import read

USAGE = {"input_tokens": 100, "output_tokens": 30, "cache_read_tokens": 60, "reasoning_tokens": 10}
CHAT = {
    "choices": [{"message": {"content": "Paris"}, "logprobs": {"content": [{"logprob": -0.5}]}}],
    "usage": {
        "prompt_tokens": 100,
        "completion_tokens": 30,
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 10},
    },
}
RESPONSES = {
    "output": [
        {"type": "reasoning", "content": [{"text": "Hmm."}]},
        {"type": "message", "content": [{"text": "Paris", "logprobs": [{"logprob": -0.5}]}]},
    ],
    "usage": {
        "input_tokens": 100,
        "output_tokens": 30,
        "input_tokens_details": {"cached_tokens": 60},
        "output_tokens_details": {"reasoning_tokens": 10},
    },
}
ANTHROPIC = {
    "content": [{"type": "text", "text": "Paris"}],
    "usage": {
        "input_tokens": 40,
        "output_tokens": 30,
        "cache_read_input_tokens": 60,
        "output_tokens_details": {"thinking_tokens": 10},
    },
}


def gemini(candidates_tokens):
    logprobs = {"chosenCandidates": [{"logProbability": -0.5}]}
    return {
        "candidates": [{"content": {"parts": [{"text": "Paris"}]}, "logprobsResult": logprobs}],
        "usageMetadata": {
            "promptTokenCount": 90,
            "toolUsePromptTokenCount": 10,
            "cachedContentTokenCount": 60,
            "candidatesTokenCount": candidates_tokens,
            "thoughtsTokenCount": 10,
            "totalTokenCount": 130,
        },
    }


@pytest.mark.parametrize(
    "response",
    [CHAT, ChatCompletion.construct(**CHAT), RESPONSES, ANTHROPIC, gemini(20), gemini(30)],
)
def test_one_call_reads_the_same_from_every_provider(response):
    fields = read(response)
    assert fields["result"] == "Paris"
    assert {name: count for name, count in fields["usage"].items() if count} == USAGE
    assert fields.get("logprobs") == (None if response is ANTHROPIC else [-0.5])


def test_anything_else_is_the_answer_itself():
    assert read({"city": "Paris"}) == {"result": {"city": "Paris"}}
