import assert from "node:assert/strict";
import { describe, test, type TestContext } from "node:test";

import { createOpenAI } from "@ai-sdk/openai";
import { generateText, isStepCount, streamText, tool, ToolLoopAgent } from "ai";
import type { LanguageModel, ToolSet } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { KilledError, PausedError, type Run } from "fleetward";
import { guard } from "fleetward/ai";
import { z } from "zod";

import { scripted, type Part, type Scripted } from "./support/scripted.js";
import { assertIncludes, kinds, latch, ofKind, Site, uniqueName } from "./support/site.js";

const site = await Site.start();
const task = { prompt: "Refund order 7", stopWhen: isStepCount(30) };

interface Guarded {
  model: LanguageModel;
  tools?: ToolSet;
}

const ways = {
  generateText: async (guarded: Guarded) => (await generateText({ ...guarded, ...task })).text,
  async streamText(guarded: Guarded) {
    let text = "";
    for await (const part of streamText({ ...guarded, ...task, onError: () => undefined }).stream) {
      if (part.type === "error") throw part.error;
      if (part.type === "text-delta") text += part.text;
    }
    return text;
  },
};

function startRun(t: TestContext): Run {
  return site.connect(t, "grpc").agent(uniqueName()).start();
}

/** A tool that does nothing but count its calls. */
function counted(body: (signal?: AbortSignal) => unknown = () => "done") {
  const calls: unknown[] = [];
  const it = tool({
    inputSchema: z.looseObject({}),
    execute: (input, { abortSignal }) => (calls.push(input), body(abortSignal)),
  });
  return [it, calls] as const;
}

function lastMessages({ calls }: Scripted): string[] {
  return calls.map(({ prompt }) => JSON.stringify(prompt.at(-1)));
}

async function lowerQuality(run: Run): Promise<void> {
  for (const city of ["Paris", "Lima", "Oslo", "Cairo", "Quito", "Hanoi", "Accra", "Tokyo"]) {
    const model = scripted(() => city);
    await ways.generateText(guard(run, { model }, { quality: () => 0.1 }));
  }
}

for (const [name, ask] of Object.entries(ways)) {
  describe(name, () => {
    test("records each step, and joins results to their calls", async (t) => {
      const agent = site.connect(t, "grpc").agent(uniqueName());
      const [lookup] = counted(() => "paid");
      const both = [7, 8].map((order): [string, object] => ["lookup", { order }]);
      const model = scripted((call) => (call === 0 ? both : "Both are paid."));
      const guarded = guard(agent, { model, tools: { lookup } });
      const [text, id] = await agent.run(async (run) => [await ask(guarded), run.id] as const);
      assert.equal(text, "Both are paid.");

      const record = await site.record(id);
      const ids = (kind: string) => ofKind(record, kind).map(({ call_id }) => call_id);
      assert.deepEqual(kinds(record).slice(0, 3), ["run_started", "model_call", "model_response"]);
      assert.deepEqual(ids("model_response"), ids("model_call"));
      assert.deepEqual(ids("tool_result").sort(), ids("tool_call").sort());
      const [first, second] = ofKind(record, "tool_call");
      assert.ok(first?.turn && first.turn === second?.turn);
      const usage = { input_tokens: 120, output_tokens: 9, cache_read_tokens: 20 };
      assertIncludes(ofKind(record, "model_response"), [{ usage }, { usage, result: text }]);
    });

    test("a loop is steered and then stopped", async (t) => {
      const [unlock, calls] = counted(() => Promise.reject(new Error("order 7 is locked")));
      const model = scripted(() => [["unlock", { order: 7 }]]);
      await assert.rejects(ask(guard(startRun(t), { model, tools: { unlock } })), PausedError);
      const steered = lastMessages(model).map((it) => it.includes("Try a different approach"));
      assert.deepEqual(steered, [false, false, false, false, true, false, false]);
      assert.equal(calls.length, 7);
    });

    test("a dangerous tool never runs, and the model is told why", async (t) => {
      const [bash, calls] = counted();
      const model = scripted((call) => (call ? "I cannot." : [["bash", { command: "rm -rf /" }]]));
      assert.equal(await ask(guard(startRun(t), { model, tools: { bash } })), "I cannot.");
      assert.deepEqual(calls, []);
      assert.match(lastMessages(model)[1] ?? "", /error-text/);
    });

    test("an approved hold runs once", async (t) => {
      const run = startRun(t);
      const [refund, calls] = counted();
      const model = scripted((call) => (call ? "Refunded." : [["refund", { order: 7 }]]));
      let readings = 0;
      const options = { tools: { refund: { preconditions: () => (readings++, "paid") } } };
      const asking = ask(guard(run, { model, tools: { refund } }, options));
      const hold = await site.pendingHold(run.id);
      assert.equal(calls.length, 0);
      await site.decide(hold, "approved");
      assert.equal(await asking, "Refunded.");
      assert.deepEqual([calls, readings], [[{ order: 7 }], 2]);
    });

    for (const stuck of ["model", "tool"]) {
      test(`a kill ends a run whose ${stuck} is in flight`, async (t) => {
        const run = startRun(t);
        const started = latch();
        let signal: AbortSignal | undefined;
        const hang = (given?: AbortSignal) => {
          signal = given;
          started.open();
          return new Promise<never>(() => undefined);
        };
        const [lookup] = counted(hang);
        const model = scripted((_, { abortSignal }) =>
          stuck === "model" ? hang(abortSignal) : [["lookup", {}]],
        );
        const ended = assert.rejects(ask(guard(run, { model, tools: { lookup } })), KilledError);
        await started.opened;
        await Promise.all([site.order("kill", { run: run.id }), ended]);
        assert.deepEqual([signal?.aborted, model.calls.length], [true, 1]);
      });
    }

    test("poor answers are rerouted", async (t) => {
      const run = startRun(t);
      await lowerQuality(run);
      const reroute = (id: string) => scripted(() => `from ${id}`, id);
      const text = await ask(guard(run, { model: scripted(() => "Rome") }, { reroute }));
      assert.equal(text, "from fallback-model");
    });
  });
}

test("a kill cuts an answer that is being streamed", async (t) => {
  const run = startRun(t);
  const cancelled = latch();
  const stream = new ReadableStream<Part>({
    start(controller) {
      controller.enqueue({ type: "text-start", id: "text" });
      controller.enqueue({ type: "text-delta", id: "text", delta: "Once upon" });
    },
    cancel: cancelled.open,
  });
  const model = new MockLanguageModelV4({ doStream: { stream } });
  const result = streamText({ ...guard(run, { model }), ...task, onError: () => undefined });
  await assert.rejects(async () => {
    for await (const part of result.stream) {
      if (part.type === "text-delta") await site.order("kill", { run: run.id });
      if (part.type === "error") throw part.error;
    }
  }, KilledError);
  await cancelled.opened;
});

test("a real provider is rerouted by name, and its logprobs are scored", async (t) => {
  const run = startRun(t);
  await lowerQuality(run);
  const openai = createOpenAI({
    apiKey: "unused",
    async fetch(_, request) {
      const { model } = JSON.parse(request?.body as string) as { model: string };
      const message = { role: "assistant", content: `from ${model}` };
      const content = Array(5).fill({ token: "a", logprob: 0, top_logprobs: [] }) as unknown[];
      return Response.json({ choices: [{ index: 0, message, logprobs: { content } }] });
    },
  });
  const text = await ways.generateText(guard(run, { model: openai.chat("main-model") }));
  assert.equal(text, "from fallback-model");
  run.end();
  const response = ofKind(await site.record(run.id), "model_response").at(-1);
  assertIncludes(response, { provider: "openai", model: "fallback-model", quality: 1 });
});

test("a reroute that cannot be followed is reported, and the record names the real model", async (t) => {
  const warnings: string[] = [];
  const client = site.connect(t, "grpc", { onWarning: (warning) => warnings.push(warning) });
  const run = client.agent(uniqueName()).start();
  await lowerQuality(run);
  assert.equal(await ways.generateText(guard(run, { model: scripted(() => "Rome") })), "Rome");
  assert.match(warnings.join(), /cannot reroute to `fallback-model`/);
  run.end();
  assert.equal(ofKind(await site.record(run.id), "model_response").at(-1)?.model, "main-model");
});

test("ToolLoopAgent passes on a tool's preliminary outputs, and records the last", async (t) => {
  const run = startRun(t);
  const shown = latch();
  const lookup = tool({
    inputSchema: z.object({}),
    async *execute() {
      yield "searching";
      await shown.opened;
      yield "paid";
    },
  });
  const model = scripted((call) => (call ? "It is paid." : [["lookup", {}]]));
  const agent = new ToolLoopAgent(guard(run, { model, tools: { lookup } }));
  const outputs = [];
  for await (const part of (await agent.stream({ prompt: task.prompt })).stream) {
    if (part.type !== "tool-result") continue;
    outputs.push(part.output);
    shown.open();
  }
  assert.deepEqual(outputs, ["searching", "paid", "paid"]);
  run.end();
  assertIncludes(ofKind(await site.record(run.id), "tool_result"), [{ result: "paid" }]);
});
