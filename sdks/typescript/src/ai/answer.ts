import type { Measurements } from "../events.js";
import { numbers } from "../responses.js";
import type { GenerateResult, StreamPart } from "./types.js";

/** What is recorded of a model's answer, whether it came whole or in parts. */
export class Answer {
  text = "";
  failure: { error: unknown } | undefined;
  measurements: Measurements = {};
  readonly #calls: { tool: string; input: string }[] = [];

  static of(result: GenerateResult): Answer {
    const answer = new Answer();
    for (const part of result.content) {
      if (part.type === "text") answer.text += part.text;
      if (part.type === "tool-call") answer.add(part);
    }
    answer.add({ ...result, type: "finish" });
    return answer;
  }

  /** With no ids, which would make every answer look new. */
  get content(): unknown {
    return this.#calls.length === 0 ? this.text : { text: this.text, calls: this.#calls };
  }

  add(part: StreamPart): void {
    if (part.type === "text-delta") this.text += part.delta;
    if (part.type === "tool-call") this.#calls.push({ tool: part.toolName, input: part.input });
    if (part.type === "error") this.failure = part;
    if (part.type === "finish") {
      const { inputTokens, outputTokens } = part.usage;
      const logprobs = Object.values(part.providerMetadata ?? {}).map((it): unknown => it.logprobs);
      this.measurements = {
        logprobs: numbers(logprobs.flat(2), "logprob"),
        usage: {
          inputTokens: inputTokens.total,
          outputTokens: outputTokens.total,
          cacheReadTokens: inputTokens.cacheRead,
          cacheWriteTokens: inputTokens.cacheWrite,
          reasoningTokens: outputTokens.reasoning,
        },
      };
    }
  }
}
