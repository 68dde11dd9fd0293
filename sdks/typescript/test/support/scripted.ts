import { simulateReadableStream } from "ai";
import { MockLanguageModelV4 } from "ai/test";

type Options = Parameters<MockLanguageModelV4["doGenerate"]>[0];
type Generated = Awaited<ReturnType<MockLanguageModelV4["doGenerate"]>>;
type Streamed = Awaited<ReturnType<MockLanguageModelV4["doStream"]>>;
export type Part = Streamed["stream"] extends ReadableStream<infer It> ? It : never;

/** Text to say, or tools to call with their inputs. */
export type Move = string | [tool: string, input: object][];

export type Scripted = MockLanguageModelV4 & { calls: Options[] };

/** A model that makes the move that `script` gives for each of its calls, counted from 0. */
export function scripted(
  script: (call: number, options: Options) => Move | Promise<Move>,
  modelId = "main-model",
): Scripted {
  const calls: Options[] = [];
  async function doGenerate(options: Options): Promise<Generated> {
    const call = calls.push(options) - 1;
    const move = await script(call, options);
    return {
      content:
        typeof move === "string"
          ? [{ type: "text", text: move }]
          : move.map(([toolName, input], index) => ({
              type: "tool-call",
              toolCallId: `call-${call}-${index}`,
              toolName,
              input: JSON.stringify(input),
            })),
      finishReason: { unified: typeof move === "string" ? "stop" : "tool-calls", raw: undefined },
      usage: {
        inputTokens: { total: 120, noCache: 100, cacheRead: 20, cacheWrite: 0 },
        outputTokens: { total: 9, text: 7, reasoning: 2 },
      },
      warnings: [],
    };
  }
  async function doStream(options: Options): Promise<Streamed> {
    const { content, finishReason, usage } = await doGenerate(options);
    const chunks = content.flatMap((part): Part[] =>
      part.type === "text"
        ? [
            { type: "text-start", id: "text" },
            { type: "text-delta", id: "text", delta: part.text },
            { type: "text-end", id: "text" },
          ]
        : [part as Part],
    );
    chunks.push({ type: "finish", finishReason, usage });
    return { stream: simulateReadableStream({ chunks }) };
  }
  return Object.assign(new MockLanguageModelV4({ modelId, doGenerate, doStream }), { calls });
}
