// Runs tests/conformance/cases.json. Its README says what each step means.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";

import { DeniedError, KilledError, PausedError } from "fleetward";
import type { Agent, AgentEvent, Belief, Claim, Client, Run } from "fleetward";

import { assertIncludes, CONFORMANCE, eventually, PATIENCE, Site } from "./support/site.js";
import { TRANSPORT_NAMES, uniqueName } from "./support/site.js";

/** The fields of every kind of step. */
interface Step {
  do: keyof typeof steps;
  times?: number;
  run: string;
  parent?: string;
  lineage_of?: string;
  goal?: string;
  end_user?: string;
  source: string;
  evidence: string;
  claim: Claim;
  subject: string;
  padding?: number;
  cites?: boolean;
  because?: string;
  event: AgentEvent;
  tool: string;
  args: unknown;
  returns?: unknown;
  throws?: string;
  preconditions?: unknown[];
  decide?: string;
  model: string;
  usage?: { input_tokens: number; output_tokens: number };
  logprobs?: number[];
  quality?: number;
  call: string;
  body: unknown;
  is: string;
  runs: string[];
  events: object[];
}

class Stage {
  readonly name = uniqueName();
  readonly agent: Agent;
  readonly runs = new Map<string, Run>();
  restriction = "";
  learned: Belief[] = [];

  constructor(readonly client: Client) {
    this.agent = client.agent(this.name);
  }

  run(name: string): Run {
    return this.runs.get(name) ?? assert.fail(`no run \`${name}\``);
  }

  fillIn(body: unknown): unknown {
    const fixed: Record<string, string> = { agent: this.name, restriction: this.restriction };
    const valueOf = (_: string, name: string) => JSON.stringify(fixed[name] ?? this.run(name).id);
    return JSON.parse(JSON.stringify(body).replace(/"\$(\w+)"/g, valueOf));
  }
}

class BodyFailure extends Error {}

function refusal(error: unknown): object {
  if (error instanceof BodyFailure) return { outcome: "threw" };
  if (error instanceof DeniedError) return { outcome: "denied", code: error.code };
  if (error instanceof PausedError) return { outcome: "paused" };
  if (error instanceof KilledError) return { outcome: "killed" };
  throw error;
}

/** Each gives what it saw, to be compared with the step's expectations. */
const steps = {
  start(stage: Stage, { run, parent, lineage_of, goal, end_user: endUser }: Step) {
    const above = parent ? stage.run(parent) : lineage_of ? stage.run(lineage_of).lineage : null;
    stage.runs.set(run, stage.agent.start({ goal, endUser, parent: above }));
  },

  async learn(stage: Stage, { run, source, evidence, claim }: Step) {
    stage.learned = await stage.run(run).learn({ claims: [claim], evidence, origin: { source } });
    return { truth: stage.learned[0]?.truth };
  },

  async recall(stage: Stage, { run, subject }: Step) {
    const recalled = (await stage.run(run).recall({ subject })).map((it) => ({
      object: it.belief.claim.object,
      contradictions: it.contradictions.map(({ claim }) => claim.object),
    }));
    return { recalled };
  },

  end: (stage: Stage, { run }: Step) => stage.run(run).end(),
  emit: (stage: Stage, { run, event }: Step) => stage.run(run).emit(event),
  flush: (stage: Stage) => stage.client.flush(PATIENCE),

  observe: (stage: Stage, { run, event }: Step) =>
    stage
      .run(run)
      .observe(event)
      .then((guidance) => ({ outcome: "ok", steers: guidance.takeSteers().length }), refusal),

  async tool(stage: Stage, step: Step) {
    const run = stage.run(step.run);
    const readings = step.preconditions?.values();
    let ran = 0;
    const body = () => {
      ran++;
      if (step.throws) throw new BodyFailure(step.throws);
      return step.padding ? String(step.returns) + " ".repeat(step.padding) : step.returns;
    };
    const tool = stage.agent.tool(step.tool, body, {
      preconditions: () => readings?.next().value,
      beliefs: () => (step.cites ? stage.learned : []),
    });
    const calling = run.enter(() => tool(step.args)).then(() => ({ outcome: "ok" }), refusal);
    if (step.decide) {
      const hold = await site.pendingHold(run.id);
      assert.equal(ran, 0);
      const body = { id: hold, state: step.decide };
      const { reason } = await site.operator<{ reason: string }>("decide_hold", body);
      assert.ok(reason.includes(step.because ?? ""), reason);
    }
    return { ...(await calling), ran };
  },

  async model(stage: Stage, { run, model, returns, usage, logprobs, quality }: Step) {
    const tokens = usage && { inputTokens: usage.input_tokens, outputTokens: usage.output_tokens };
    let seen = {};
    return stage
      .run(run)
      .model(
        { model },
        ({ model: used, steers }) => {
          seen = { used, steers: steers.length };
          return returns;
        },
        { read: () => ({ usage: tokens, logprobs, quality }) },
      )
      .then(() => ({ outcome: "ok", ...seen }), refusal);
  },

  async operator(stage: Stage, { call, body }: Step) {
    const { id } = await site.operator<{ id: string }>(call, stage.fillIn(body));
    if (call === "restrict") stage.restriction = id;
  },

  async standing(stage: Stage, step: Step) {
    const run = stage.run(step.run);
    await eventually(() => (run.stopped?.code ?? "running") === step.is);
    assert.equal(run.signal.aborted, step.is === "killed");
  },

  async acknowledged(stage: Stage, { runs }: Step) {
    await eventually(async () => {
      const { acknowledged } = await site.operator<{ acknowledged: { run: string }[] }>(
        "get_restriction",
        { id: stage.restriction },
      );
      const expected = runs.map((name) => stage.run(name).id);
      assert.deepEqual(acknowledged.map(({ run }) => run).sort(), expected.sort());
      return true;
    });
  },

  async timeline(stage: Stage, step: Step) {
    const events = await eventually(async () => {
      const recorded = await site.events(stage.run(step.run).id);
      return recorded.length >= step.events.length ? recorded : undefined;
    });
    assertIncludes(events, step.events, "events");
    for (const [index, { kind, call_id }] of events.entries()) {
      if (kind !== "tool_result" && kind !== "model_response") continue;
      assert.ok(call_id);
      assert.equal(call_id, events[index - 1]?.call_id);
    }
  },
};

const EXPECTATIONS = ["outcome", "code", "ran", "used", "steers", "truth", "recalled"];

const site = await Site.start();
const cases = JSON.parse(readFileSync(join(CONFORMANCE, "cases.json"), "utf8")) as {
  name: string;
  steps: Step[];
}[];
assert.notEqual(cases.length, 0);

for (const transport of TRANSPORT_NAMES) {
  describe(`conformance over ${transport}`, () => {
    for (const { name, steps: script } of cases) {
      test(name, async (t) => {
        const stage = new Stage(site.connect(t, transport));
        for (const [index, step] of script.entries()) {
          const expected = Object.entries(step).filter(([key]) => EXPECTATIONS.includes(key));
          for (let time = 0; time < (step.times ?? 1); time++) {
            const seen = await steps[step.do](stage, step);
            assertIncludes(seen, Object.fromEntries(expected), `step ${index + 1}`);
          }
        }
      });
    }
  });
}
