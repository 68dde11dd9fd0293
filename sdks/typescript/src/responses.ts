import type { Measurements } from "./events.js";

/** What is recorded of a model's response. */
export interface Reading extends Measurements {
  result?: unknown;
}

/**
 * Takes the answer, usage and logprobs from a response of OpenAI (Chat or Responses), Anthropic or
 * Gemini. Anything else is recorded as it is.
 */
export function readResponse(response: unknown): Reading {
  if (at(response, "choices")) return openAiChat(response);
  if (at(response, "object") === "response") return openAiResponses(response);
  if (at(response, "type") === "message") return anthropic(response);
  if (at(response, "usageMetadata")) return gemini(response);
  return { result: response };
}

function openAiChat(response: unknown): Reading {
  const tokens = counter(at(response, "usage"));
  return {
    result: at(response, "choices.0.message"),
    logprobs: numbers(at(response, "choices.0.logprobs.content"), "logprob"),
    usage: {
      inputTokens: tokens("prompt_tokens"),
      outputTokens: tokens("completion_tokens"),
      cacheReadTokens: tokens("prompt_tokens_details.cached_tokens"),
      cacheWriteTokens: tokens("prompt_tokens_details.cache_write_tokens"),
      reasoningTokens: tokens("completion_tokens_details.reasoning_tokens"),
    },
  };
}

function openAiResponses(response: unknown): Reading {
  const tokens = counter(at(response, "usage"));
  const output = at(response, "output");
  const parts = list(output).flatMap((item) => list(at(item, "content")));
  return {
    result: output,
    logprobs: parts.flatMap((part) => numbers(at(part, "logprobs"), "logprob")),
    usage: {
      inputTokens: tokens("input_tokens"),
      outputTokens: tokens("output_tokens"),
      cacheReadTokens: tokens("input_tokens_details.cached_tokens"),
      cacheWriteTokens: tokens("input_tokens_details.cache_write_tokens"),
      reasoningTokens: tokens("output_tokens_details.reasoning_tokens"),
    },
  };
}

/** Its `input_tokens` leaves out what the cache read and wrote. */
function anthropic(response: unknown): Reading {
  const tokens = counter(at(response, "usage"));
  const cacheReadTokens = tokens("cache_read_input_tokens");
  const cacheWriteTokens = tokens("cache_creation_input_tokens");
  return {
    result: at(response, "content"),
    usage: {
      inputTokens: tokens("input_tokens") + cacheReadTokens + cacheWriteTokens,
      outputTokens: tokens("output_tokens"),
      cacheReadTokens,
      cacheWriteTokens,
      reasoningTokens: tokens("output_tokens_details.thinking_tokens"),
    },
  };
}

/** Some of its replies count thoughts among the candidates and some do not. The total tells. */
function gemini(response: unknown): Reading {
  const tokens = counter(at(response, "usageMetadata"));
  const inputTokens = tokens("promptTokenCount") + tokens("toolUsePromptTokenCount");
  const [answer, thoughts] = [tokens("candidatesTokenCount"), tokens("thoughtsTokenCount")];
  const candidate = at(response, "candidates.0");
  return {
    result: at(candidate, "content"),
    logprobs: numbers(at(candidate, "logprobsResult.chosenCandidates"), "logProbability"),
    usage: {
      inputTokens,
      outputTokens: inputTokens + answer === tokens("totalTokenCount") ? answer : answer + thoughts,
      cacheReadTokens: tokens("cachedContentTokenCount"),
      reasoningTokens: thoughts,
    },
  };
}

function at(value: unknown, path: string): unknown {
  return path.split(".").reduce((it, key) => (it as Record<string, unknown> | null)?.[key], value);
}

function list(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function numbers(items: unknown, key: string): number[] {
  return list(items)
    .map((item) => at(item, key))
    .filter((value) => typeof value === "number");
}

function counter(usage: unknown): (path: string) => number {
  return (path) => numbers([usage], path)[0] ?? 0;
}
