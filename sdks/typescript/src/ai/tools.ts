import type { InferToolInput, ToolExecutionOptions, ToolSet } from "ai";

import { toolCall, type ToolOptions } from "../agent.js";
import type { ToolCall } from "../events.js";
import type { CheckOptions, Run } from "../run.js";

export type ToolGuardOptions<Tools extends ToolSet> = {
  [Name in keyof Tools]?: ToolOptions<InferToolInput<Tools[Name]>>;
};

type Execution = ToolExecutionOptions<unknown>;
type Execute = (input: unknown, execution: Execution) => unknown;
type Start = (abortSignal: AbortSignal) => unknown;

/** The calls of one step are given the same list of messages. */
const turns = new WeakMap<object, string>();

/** A refusal is thrown in the tool's place, and the AI SDK tells the model its reason. */
export function guardTools<Tools extends ToolSet>(
  runOf: () => Run,
  tools: Tools,
  options: ToolGuardOptions<Tools>,
): Tools {
  const guarded = Object.entries(tools).map(([name, tool]) => {
    const original = tool.execute as Execute | undefined;
    if (!original) return [name, tool];
    const own = (options[name] ?? {}) as ToolOptions<unknown>;
    const carryOut = isGenerator(original) ? streamOutputs : giveOutput;
    const execute: Execute = (input, execution) =>
      carryOut(
        runOf(),
        { ...toolCall(name, input, own), turn: turnOf(execution) },
        (abortSignal) => original.call(tool, input, { ...execution, abortSignal }),
        { ...own, signal: execution.abortSignal },
      );
    return [name, { ...tool, execute }];
  });
  return Object.fromEntries(guarded) as Tools;
}

function giveOutput(run: Run, call: ToolCall, start: Start, options: CheckOptions): unknown {
  return run.tool(call, ({ signal }) => lastOutput(start(signal)), options);
}

/** Passes on a tool's preliminary outputs. One that the reader has not taken gives way to the next. */
async function* streamOutputs(run: Run, call: ToolCall, start: Start, options: CheckOptions) {
  let offer: (output: unknown) => void = () => undefined;
  const nextOffer = () =>
    new Promise<{ output: unknown }>((resolve) => (offer = (output) => resolve({ output })));
  let offered = nextOffer();
  let latest: unknown;
  const finished = run.tool(
    call,
    ({ signal }) =>
      lastOutput(start(signal), (output) => {
        signal.throwIfAborted();
        offer((latest = output));
      }),
    options,
  );
  const ended = finished.then(() => undefined);
  while (await Promise.race([offered, ended])) {
    offered = nextOffer();
    yield latest;
  }
}

async function lastOutput(outputs: unknown, each?: (output: unknown) => void): Promise<unknown> {
  if (!(typeof outputs === "object" && outputs && Symbol.asyncIterator in outputs)) return outputs;
  let last: unknown;
  for await (last of outputs as AsyncIterable<unknown>) each?.(last);
  return last;
}

function isGenerator(execute: Execute): boolean {
  return execute.constructor.name === "AsyncGeneratorFunction";
}

function turnOf({ messages }: Partial<Execution>): string | undefined {
  if (messages && !turns.has(messages)) turns.set(messages, crypto.randomUUID());
  return messages && turns.get(messages);
}
