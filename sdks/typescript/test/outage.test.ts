import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { KilledError, UnavailableError } from "fleetward";

import { assertIncludes, configFile, eventually, ofKind, PATIENCE } from "./support/site.js";
import { Site, TRANSPORT_NAMES } from "./support/site.js";

const lookup = { tool: "lookup", readOnly: true };

for (const transport of TRANSPORT_NAMES) {
  describe(`outages over ${transport}`, () => {
    test("a plane that is killed and restarted gets every event once, in order", async (t) => {
      const site = await Site.start();
      const client = site.connect(t, transport);
      const run = client.agent("billing").start();
      let emitted = 0;
      const emit = (count: number) => {
        while (count-- > 0) run.emit({ kind: "custom", result: emitted++ });
      };

      emit(50);
      await client.flush(PATIENCE);
      const working = setInterval(() => emitted < 1_000 && emit(5), 1);
      t.after(() => clearInterval(working));
      await eventually(() => emitted >= 200);
      await site.crash();
      emit(100);
      await assert.rejects(client.flush(50), /events are unsent/);
      await site.restart();
      clearInterval(working);

      assert.equal((await run.check({ tool: "write_note" })).unrecorded, false);
      run.end();
      const results = ofKind(await site.record(run.id), "custom").map(({ result }) => result);
      assert.deepEqual(results, [...Array(emitted).keys()]);

      const other = client.agent("billing").start();
      await site.order("kill", { agent: "billing" });
      await eventually(() => other.signal.aborted);
    });

    test("what could not be learned is still recorded", async (t) => {
      const site = await Site.start();
      const run = site.connect(t, transport).agent("billing").start();
      const learn = (evidence: string, object: string) =>
        run.learn({
          claims: [{ subject: "Acme", relation: "bank", object }],
          evidence,
          origin: { source: "inbox" },
        });
      await assert.rejects(learn("first", ""), /a claim needs/);
      await site.crash();
      await assert.rejects(learn("second", "Southbank"), UnavailableError);
      await assert.rejects(run.recall(), UnavailableError);
      await site.restart();
      run.end();
      const results = ofKind(await site.record(run.id), "observation").map(({ result }) => result);
      assert.deepEqual(results, ["first", "second"]);
    });

    test("reads and model calls go on, the rest wait, and all is recorded later", async (t) => {
      const site = await Site.start();
      const run = site.connect(t, transport).agent("billing").start();
      await site.crash();
      assert.ok((await run.check(lookup)).unrecorded);
      assert.ok((await run.check({ model: "main-model" })).unrecorded);
      await assert.rejects(run.check({ tool: "write_note" }), UnavailableError);
      await assert.rejects(run.check({ ...lookup, hold: "hold-1" }), UnavailableError);
      run.end();
      await site.restart();
      assertIncludes(await site.record(run.id), [
        { kind: "run_started" },
        { kind: "tool_call", tool: "lookup" },
        { kind: "model_call" },
        { kind: "custom", tool: "write_note" },
        { kind: "custom", tool: "lookup" },
        { kind: "run_ended" },
      ]);
    });

    test("a kill and the outage rule last heard stay in force, for new runs too", async (t) => {
      const site = await Site.start({ config: configFile("defaults: { outage: deny }") });
      const client = site.connect(t, transport);
      const [strict, doomed] = [client.agent("strict"), client.agent("doomed")];
      await site.order("kill", { agent: "doomed" });
      await eventually(() => {
        const run = doomed.start();
        run.end();
        return run.stopped;
      });
      await site.crash();
      await assert.rejects(doomed.start().check(lookup), KilledError);
      await assert.rejects(strict.start().check(lookup), UnavailableError);
    });

    test("a full buffer is reported as a gap", async (t) => {
      const site = await Site.start();
      const client = site.connect(t, transport, { bufferEvents: 3 });
      const run = client.agent("billing").start();
      for (let row = 0; row < 10; row++) run.emit({ kind: "custom", result: row });
      run.end();
      assertIncludes(await site.record(run.id), [
        { kind: "run_started" },
        { result: 0 },
        { result: 1 },
        { kind: "run_ended", dropped_before: 8 },
      ]);
      assert.equal(client.droppedEvents, 8);
    });

    test("a hung plane is an outage, and a long silence stops runs until it ends", async (t) => {
      const site = await Site.start();
      const hasty = site.connect(t, transport, { checkTimeout: 200 }).agent("billing").start();
      const settings = { heartbeatTimeout: 1_500, silenceLimit: 2_000 };
      const run = site.connect(t, transport, settings).agent("billing").start();
      const { signal } = run;

      process.kill(site.plane.pid, "SIGSTOP");
      assert.ok((await hasty.check(lookup)).unrecorded);
      await eventually(() => signal.aborted);
      assertIncludes(signal.reason, { name: "KilledError", code: "out_of_touch" });
      process.kill(site.plane.pid, "SIGCONT");
      await eventually(() => !run.signal.aborted);
      await eventually(() => run.check({ tool: "write_note" }));
    });

    test("the wait for an approval outlasts a restart", async (t) => {
      const site = await Site.start();
      const run = site.connect(t, transport).agent("billing").start();
      let onHold!: () => void;
      const held = new Promise<void>((resolve) => (onHold = resolve));
      const refunding = run.tool({ tool: "refund" }, () => "refunded", { onHold });
      await held;
      await site.crash();
      await site.restart();
      await site.decide(await site.pendingHold(run.id), "approved");
      assert.equal(await refunding, "refunded");
    });
  });
}

test("a process that was frozen past the silence limit is not stopped", async (t) => {
  const site = await Site.start();
  await site.crash();
  const run = site.connect(t, "grpc", { silenceLimit: 1_000 }).agent("billing").start();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_200);
  await new Promise((resolve) => setTimeout(resolve));
  assert.equal(run.stopped, undefined);
});
