import assert from "node:assert/strict";
import { test } from "node:test";

import { readResponse } from "fleetward";

import { assertIncludes } from "./support/site.js";

const usage = { inputTokens: 100, outputTokens: 30, cacheReadTokens: 60, reasoningTokens: 10 };
const logprobs = [{ logprob: -0.5 }];
const gemini = (candidatesTokenCount: number) => ({
  candidates: [{ logprobsResult: { chosenCandidates: [{ logProbability: -0.5 }] } }],
  usageMetadata: {
    promptTokenCount: 90,
    toolUsePromptTokenCount: 10,
    cachedContentTokenCount: 60,
    candidatesTokenCount,
    thoughtsTokenCount: 10,
    totalTokenCount: 130,
  },
});

const responses = {
  "OpenAI Chat": {
    choices: [{ message: { content: "Paris" }, logprobs: { content: logprobs } }],
    usage: {
      prompt_tokens: 100,
      completion_tokens: 30,
      prompt_tokens_details: { cached_tokens: 60 },
      completion_tokens_details: { reasoning_tokens: 10 },
    },
  },
  "OpenAI Responses": {
    object: "response",
    output: [{ type: "reasoning" }, { content: [{ text: "Paris", logprobs }] }],
    usage: {
      input_tokens: 100,
      output_tokens: 30,
      input_tokens_details: { cached_tokens: 60 },
      output_tokens_details: { reasoning_tokens: 10 },
    },
  },
  "Gemini, with thoughts apart": gemini(20),
  "Gemini, with thoughts among the candidates": gemini(30),
};

for (const [name, response] of Object.entries(responses)) {
  test(`reads ${name}`, () => assertIncludes(readResponse(response), { usage, logprobs: [-0.5] }));
}

test("adds Anthropic's cached tokens to its input", () => {
  const counts = {
    input_tokens: 15,
    cache_read_input_tokens: 60,
    cache_creation_input_tokens: 25,
    output_tokens: 30,
    output_tokens_details: { thinking_tokens: 10 },
  };
  assertIncludes(readResponse({ type: "message", usage: counts }), { usage });
});

test("records anything else as it is", () => {
  for (const result of ["Paris", null, { text: "Paris" }]) {
    assert.deepEqual(readResponse(result), { result });
  }
});
