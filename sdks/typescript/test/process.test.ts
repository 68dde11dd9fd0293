import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { describe, test } from "node:test";

import { connect, startPlane } from "fleetward";

import { runScript } from "./support/node.js";
import { configFile, eventually, kinds, PATIENCE, Site, uniqueName } from "./support/site.js";

const site = await Site.start();

for (const entry of ["fleetward", "fleetward/fetch"]) {
  const start = (id: string, exitTimeout = PATIENCE) => `
    import { connect } from "${entry}";
    const client = connect({ exitTimeout: ${exitTimeout}, checkTimeout: ${PATIENCE} });
    const run = client.agent("script").start({ id: "${id}" });`;

  describe(`a process that uses ${entry}`, () => {
    const endings = [
      ["runs out of work", "", 0],
      ["calls exit", "process.exit(3)", 3],
      ["throws", "throw new Error('a bug')", 1],
    ] as const;
    for (const [how, ending, expected] of endings) {
      test(`flushes and exits when it ${how}`, async () => {
        const id = uniqueName();
        const work = `(await run.check({ tool: "lookup" })).succeeded("paid");`;
        const { status, stderr } = await runScript(start(id) + work + ending, site.environment);
        assert.equal(status, expected, stderr);
        const whole = ["run_started", "tool_call", "tool_result", "run_ended"];
        assert.deepEqual(kinds(await site.record(id)), whole);
      });
    }

    test("stays alive while it waits for an approval", async () => {
      const id = uniqueName();
      const work = `console.log(await run.tool({ tool: "refund" }, () => "refunded"));`;
      const running = runScript(start(id) + work, site.environment);
      await site.decide(await site.pendingHold(id), "approved");
      assert.deepEqual(await running, { status: 0, stdout: "refunded\n", stderr: "" });
    });

    test("exits with a warning when the plane is down", async () => {
      const down = await Site.start();
      await down.crash();
      const { status, stderr } = await runScript(start("lost", 100), down.environment);
      assert.equal(status, 0);
      assert.match(stderr, /2 events are unsent/);
    });

    test("exits when the plane hangs", async () => {
      const hung = await Site.start();
      process.kill(hung.plane.pid, "SIGSTOP");
      const source = `import { connect } from "${entry}";
        connect({ exitTimeout: 100, heartbeatTimeout: 500 }).agent("script").start();`;
      const { status, stderr } = await runScript(source, hung.environment);
      assert.equal(status, 0);
      assert.match(stderr, /2 events are unsent/);
    });

    test("has recorded an invocation by the time it returns", async () => {
      const id = uniqueName();
      const work = `await client.flushing(() => run.end())(); process.kill(process.pid, "SIGKILL");`;
      assert.equal((await runScript(start(id) + work, site.environment)).status, "SIGKILL");
      assert.deepEqual(kinds(await site.record(id)), ["run_started", "run_ended"]);
    });
  });
}

describe("a private plane", () => {
  test("goes with its process, after the last events", async () => {
    const { status, stdout, stderr } = await runScript(
      `import { startPlane } from "fleetward";
       const plane = await startPlane();
       plane.connect({ exitTimeout: ${PATIENCE} }).agent("script").start();
       console.log(JSON.stringify(plane));`,
      { ...process.env, FLEETWARD_CONFIG: "meant-for-another-plane.yaml" },
    );
    assert.deepEqual({ status, stderr }, { status: 0, stderr: "" });
    const { url, data } = JSON.parse(stdout) as { url: string; data: string };
    await eventually(() => assert.rejects(fetch(`${url}/healthz`)).then(() => true));
    assert.equal(existsSync(data), false);
  });

  test("says why it cannot start", async () => {
    await assert.rejects(startPlane({ binary: "./missing" }), /set FLEETWARD_BIN/);
    await assert.rejects(startPlane({ config: configFile("polcy: {}") }), /polcy/);
  });
});

test("a stored token goes only to this machine", (t) => {
  const { env } = process;
  process.env = { ...env, FLEETWARD_TOKEN: "" };
  t.after(() => (process.env = env));
  const { data } = site.plane;
  for (const url of ["plane.example:1", "127.0.0.1.example:1", "http://localhost@plane.example"]) {
    assert.throws(() => connect({ url, data }), /no token for/);
  }
  for (const url of ["", "ftp://localhost", "two words"]) {
    assert.throws(() => connect({ url, data }), /not an address/);
  }
});
