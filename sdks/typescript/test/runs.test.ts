import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { currentRun, HeldError, InvalidError, KilledError, UnauthorizedError } from "fleetward";
import type { AgentEvent, Lineage } from "fleetward";

import { assertIncludes, configFile, eventually, kinds, latch, ofKind } from "./support/site.js";
import { PATIENCE, Site, TRANSPORT_NAMES, uniqueName } from "./support/site.js";

const site = await Site.start();
const refund = { tool: "refund", args: { order: 7 } };

for (const transport of TRANSPORT_NAMES) {
  describe(`runs over ${transport}`, () => {
    test("a run within a run is its child, and concurrent ones stay apart", async (t) => {
      const client = site.connect(t, transport);
      const planner = client.agent(uniqueName(), { version: "1.4", labels: { teamName: "pay" } });
      const coder = client.agent(uniqueName());
      const lookup = coder.tool("lookup", (order: number, { run }) => ({ order, run: run.id }));
      const delegate = (order: number) =>
        planner.run({ endUser: `user-${order}` }, async (parent) => ({
          parent: parent.id,
          ...(await coder.run(() => lookup(order))),
        }));

      for (const { parent, run, order } of await Promise.all([delegate(1), delegate(2)])) {
        const ancestors = [{ run: parent, version: "1.4", labels: { teamName: "pay" } }];
        const [, call] = await site.record(run);
        assertIncludes(call, { args: order, end_user: `user-${order}`, lineage: { ancestors } });
      }
      assert.equal(currentRun(), undefined);
    });

    test("an agent's kill binds its tools within another agent's run", async (t) => {
      const client = site.connect(t, transport);
      const coder = uniqueName();
      const lookup = client.agent(coder).tool("lookup", (_: object, { run }) => run.id);
      const guest = await client.agent(uniqueName()).run(async (run) => {
        const id = await lookup({});
        await site.order("kill", { agent: coder });
        await assert.rejects(lookup({}), KilledError);
        await run.check({ tool: "lookup" });
        return id;
      });
      assertIncludes((await site.record(guest))[0], { agent: coder });
    });

    test("a tool does not run with arguments that changed during its check", async (t) => {
      const agent = site.connect(t, transport).agent(uniqueName());
      const archive = agent.tool<Set<number>, never>("archive", () => assert.fail("it ran"));
      const orders = new Set([7]);
      const calling = archive(orders);
      orders.add(8);
      await assert.rejects(calling, InvalidError);
    });

    test("maps and sets are recorded, so a pager is no loop", async (t) => {
      const agent = site.connect(t, transport).agent(uniqueName());
      let page = 0;
      const next = agent.tool<object, unknown>("next_page", () => new Map([["page", page++]]));
      const id = await agent.run(async (run) => {
        await next({ tags: new Set([1n]), byId: new Map([[7, "paid"]]) });
        while (page < 20) await next({});
        return run.id;
      });
      const [, call, result] = await site.record(id);
      assertIncludes(call, { args: { tags: ["1"], byId: [[7, "paid"]] } });
      assertIncludes(result, { result: { page: 0 } });
    });

    test("a kill follows a lineage into another client", async (t) => {
      const parent = site.connect(t, transport).agent(uniqueName()).start();
      const lineage = JSON.parse(JSON.stringify(parent.lineage)) as Lineage;
      const child = site.connect(t, transport).agent(uniqueName()).start({ parent: lineage });
      const { signal } = child;
      await site.order("kill", { run: parent.id });
      await eventually(() => signal.aborted);
      assert.ok(signal.reason instanceof KilledError);
    });

    test("a kill aborts a tool, whose real outcome is still recorded", async (t) => {
      const client = site.connect(t, transport);
      const run = client.agent(uniqueName()).start();
      const [started, finish] = [latch(), latch()];
      const calling = run.tool({ tool: "lookup" }, async ({ signal }) => {
        started.open();
        await finish.opened;
        return { aborted: signal.aborted };
      });
      await started.opened;
      await Promise.all([
        site.order("kill", { run: run.id }),
        assert.rejects(calling, KilledError),
      ]);
      finish.open();
      const result = await eventually(async () => (await site.events(run.id))[2]);
      assertIncludes(result, { kind: "tool_result", ok: true, result: { aborted: true } });
    });

    test("work that outlives its run still hears a kill", async (t) => {
      const agent = site.connect(t, transport).agent(uniqueName());
      const run = await agent.run((run) => run);
      const working = run.untilKilled(() => latch().opened);
      await Promise.all([
        site.order("kill", { run: run.id }),
        assert.rejects(working, KilledError),
      ]);
    });

    test("a paused run can wait to be resumed", async (t) => {
      const run = site.connect(t, transport).agent(uniqueName()).start();
      const pause = await site.order("pause", { run: run.id });
      await assert.rejects(run.check({ tool: "lookup" }), { name: "PausedError" });
      await Promise.all([run.resumed(), site.lift(pause)]);
      assert.equal((await run.check({ tool: "lookup" })).unrecorded, false);
    });

    test("a kill ends the wait for an approval", async (t) => {
      const run = site.connect(t, transport).agent(uniqueName()).start();
      const refused = assert.rejects(run.check(refund), KilledError);
      await site.pendingHold(run.id);
      await Promise.all([site.order("kill", { run: run.id }), refused]);
    });

    test("a hold can be left and come back to, once", async (t) => {
      const run = site.connect(t, transport).agent(uniqueName()).start();
      const held = await run.check(refund, { waitForApproval: false }).catch((it: unknown) => it);
      assert.ok(held instanceof HeldError && held.deadline instanceof Date);
      await site.decide(held.hold, "approved");
      await run.check({ ...refund, hold: held.hold });
      await assert.rejects(run.check({ ...refund, hold: held.hold }), { code: "approval_used" });
    });

    test("a hold that nobody answers expires", async (t) => {
      const rules = `rules: [{ name: refunds, when: 'tool == "refund"', then: hold }]`;
      const config = configFile(`policy: { ${rules}, holds: { deadline: 1s } }`);
      const hasty = await Site.start({ config });
      const run = hasty.connect(t, transport).agent(uniqueName()).start();
      await assert.rejects(run.check(refund), { name: "DeniedError", code: "expired" });
    });

    test("a contract reaches the plane", async (t) => {
      const run = site.connect(t, transport).agent(uniqueName()).start();
      const contract = { trustLevel: 5, blastRadius: "external" } as const;
      await assert.rejects(run.check({ tool: "lookup", contract }), { name: "DeniedError" });
      run.end();
      const [, call] = await site.record(run.id);
      assertIncludes(call, { contract: { trust_level: 5, blast_radius: "external" } });
    });

    test("emit takes anything, and one bad event spoils no other", async (t) => {
      const client = site.connect(t, transport);
      const run = client.agent(uniqueName()).start({ goal: "half an emoji \ud83d" });
      const circular: Record<string, unknown> = {};
      circular.self = circular;
      const mutable = { rows: 1 };
      const events = [
        { kind: "custom", result: circular },
        { kind: "custom", result: { id: 2n ** 70n } },
        { kind: "custom", result: "x".repeat(4 << 20) },
        { kind: "custom", result: mutable, durationMs: -1.5, usage: { inputTokens: NaN } },
        undefined,
        { kind: "custom", tool: "x".repeat(300) },
      ];
      for (const event of events) run.emit(event as AgentEvent);
      mutable.rows = 2;
      await client.flush(PATIENCE);
      run.end();

      const record = await site.record(run.id);
      const [excuse, big, large, copied] = ofKind(record, "custom").map(({ result }) => result);
      assert.match(String(excuse), /not JSON/);
      assert.deepEqual([big, copied], [{ id: String(2n ** 70n) }, { rows: 1 }]);
      assert.match(String(large), /4194306 bytes not sent/);
      assert.equal(record.at(-1)?.dropped_before, 2);
      assert.equal(client.droppedEvents, 2);
    });

    test("a tool call that cannot be judged whole is refused", async (t) => {
      const run = site.connect(t, transport).agent(uniqueName()).start();
      const large = "x".repeat(4 << 20);
      const unreadable = { toJSON: () => assert.fail("unreadable") };
      await assert.rejects(run.check({ tool: "write", args: large }), InvalidError);
      await assert.rejects(run.check({ tool: "write", args: unreadable }), InvalidError);
      assert.equal((await run.check({ model: "main-model", args: large })).unrecorded, false);
    });

    test("a check does not overtake more events than it can carry", async (t) => {
      const run = site.connect(t, transport).agent(uniqueName()).start();
      for (let row = 0; row < 300; row++) run.emit({ kind: "custom", result: row });
      await run.check({ tool: "lookup" });
      run.end();
      assert.deepEqual(kinds(await site.record(run.id)).slice(301), ["tool_call", "run_ended"]);
    });

    test("a wrong token is an error, not an outage", async (t) => {
      const run = site.connect(t, transport, { token: "wrong" }).agent(uniqueName()).start();
      await assert.rejects(run.check({ model: "main-model" }), UnauthorizedError);
    });

    test("closing ends the runs, and nothing goes on afterwards", async (t) => {
      const client = site.connect(t, transport);
      const run = client.agent(uniqueName()).currentRun;
      await client.close(PATIENCE);
      assert.deepEqual(kinds(await site.record(run.id)), ["run_started", "run_ended"]);
      await assert.rejects(run.check({ model: "main-model" }), { code: "out_of_touch" });
    });
  });
}
