import { gateway, wrapLanguageModel, type LanguageModel } from "ai";

import type { Measurements } from "../events.js";
import type { Permit } from "../permit.js";
import type { Run } from "../run.js";
import { Answer } from "./answer.js";
import type { CallOptions, Model, StreamPart, StreamResult } from "./types.js";

/** For a budget's estimate. The response settles it. */
const CHARACTERS_PER_TOKEN = 4;

export interface ModelGuardOptions {
  /** Gives the model that a reroute names. By default, the one of that name at the same provider. */
  reroute?: (name: string) => LanguageModel;
  /** Scores an answer from 0 (worst) to 1 (best), for the drift detector. */
  quality?: (text: string) => number | undefined;
}

interface Cleared {
  run: Run;
  permit: Permit;
  model: Model;
  params: CallOptions;
}

export function guardModel(
  runOf: () => Run,
  given: LanguageModel,
  { reroute, quality }: ModelGuardOptions,
): Model {
  const usual = resolve(given);

  async function clear(asked: CallOptions): Promise<Cleared> {
    const run = runOf();
    const permit = await run.check(
      {
        model: usual.modelId,
        // The rest names one of the provider's APIs, as in `openai.chat`.
        provider: usual.provider.split(".")[0],
        args: JSON.parse(withoutFiles(asked.prompt.slice(-1))),
        usage: estimate(asked),
      },
      { signal: asked.abortSignal },
    );
    const model = permit.model === usual.modelId ? usual : rerouted(run, permit);
    const steers = permit.steers.map((text) => ({
      role: "user" as const,
      content: [{ type: "text" as const, text }],
    }));
    return { run, permit, model, params: { ...asked, prompt: [...asked.prompt, ...steers] } };
  }

  function rerouted(run: Run, permit: Permit): Model {
    const other = reroute ? reroute(permit.model) : sibling(given, permit.model);
    if (other) return resolve(other);
    run.warn(`cannot reroute to \`${permit.model}\`; give \`guard\` a \`reroute\` function`);
    permit.model = usual.modelId;
    return usual;
  }

  function report({ run, permit }: Cleared, answer: Answer): void {
    if (answer.failure) return permit.failed(answer.failure.error, answer.measurements);
    const measurements: Measurements = answer.measurements;
    try {
      measurements.quality = quality?.(answer.text);
    } catch (error) {
      run.warn(`an answer cannot be scored: ${String(error)}`);
    }
    permit.takeSteers();
    permit.succeeded(answer.content, measurements);
  }

  return wrapLanguageModel({
    model: usual,
    middleware: {
      async wrapGenerate({ params: asked }) {
        const cleared = await clear(asked);
        const { run, permit, model, params } = cleared;
        return run.perform(permit, asked.abortSignal, async (abortSignal) => {
          const result = await model.doGenerate({ ...params, abortSignal });
          report(cleared, Answer.of(result));
          return result;
        });
      },
      async wrapStream({ params: asked }) {
        const cleared = await clear(asked);
        return relay(cleared, (answer) => report(cleared, answer));
      },
    },
  });
}

/**
 * Passes on a streamed answer. It is read at the model's pace, so the call is recorded and let go
 * of even if the caller stops reading. What waits here is at most one answer.
 */
function relay(
  { run, permit, model, params }: Cleared,
  report: (answer: Answer) => void,
): Promise<StreamResult> {
  return new Promise((resolve, reject) => {
    const cancellation = new AbortController();
    const caller = params.abortSignal;
    const cancel = () => cancellation.abort(caller?.reason);
    if (caller?.aborted) cancel();
    caller?.addEventListener("abort", cancel);

    let output: ReadableStreamDefaultController<StreamPart> | undefined;
    const stream = new ReadableStream<StreamPart>({
      start: (controller) => void (output = controller),
      cancel(reason) {
        output = undefined;
        cancellation.abort(reason);
      },
    });

    run
      .perform(permit, cancellation.signal, async (abortSignal) => {
        const result = await model.doStream({ ...params, abortSignal });
        resolve({ ...result, stream });
        const answer = new Answer();
        const write = (part: StreamPart) => {
          answer.add(part);
          // Tools may start on the last part, and their checks must follow the response.
          if (part.type === "finish") report(answer);
          output?.enqueue(part);
        };
        await result.stream.pipeTo(new WritableStream({ write }), { signal: abortSignal });
        report(answer);
      })
      .then(
        () => output?.close(),
        (error: unknown) => {
          reject(error);
          output?.error(error);
        },
      )
      .finally(() => caller?.removeEventListener("abort", cancel));
  });
}

function resolve(given: LanguageModel): Model {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const model = typeof given === "string" ? provider.languageModel(given) : given;
  return wrapLanguageModel({ model, middleware: [] });
}

/**
 * A model does not name the provider that made it. The AI SDK's own providers make each one from a
 * `modelId` and a `config`, so one like it can be made. A wrapped model would ignore its new name.
 */
function sibling(model: LanguageModel, modelId: string): LanguageModel | undefined {
  if (typeof model === "string") return modelId;
  if (!Object.hasOwn(model, "config") || model.constructor.length !== 2) return undefined;
  const { config } = model as unknown as { config: unknown };
  return Reflect.construct(model.constructor, [modelId, config]) as LanguageModel;
}

function estimate({ prompt, tools, maxOutputTokens }: CallOptions): Measurements["usage"] {
  const characters = withoutFiles([prompt, tools]).length;
  return { inputTokens: characters / CHARACTERS_PER_TOKEN, outputTokens: maxOutputTokens };
}

/** As JSON. A file's size says little about its tokens. */
function withoutFiles(messages: unknown[]): string {
  return JSON.stringify(messages, (_, value: unknown) => {
    if (typeof value === "bigint") return String(value);
    const isFile = typeof value === "object" && value && "mediaType" in value && "data" in value;
    return isFile ? { file: value.mediaType } : value;
  });
}
