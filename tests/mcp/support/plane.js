// A real plane for the tests of one file, and proxies that report to it.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

export const BINARY = process.env.FLEETWARD_BIN;
// Only a failing test waits this long.
const PATIENCE = 60_000;

export const HOLD_REFUNDS = { name: "refunds", when: 'tool == "refund"', then: "hold" };
export const DENY_WIPES = { name: "wipes", when: 'tool == "wipe"', then: "deny" };

export async function startPlane(config = {}, t = { after }) {
  const folder = mkdtempSync(join(tmpdir(), "fleetward-mcp-"));
  writeFileSync(join(folder, "config.yaml"), JSON.stringify(config));
  const admin = { PATH: process.env.PATH, FLEETWARD_DATA: folder };
  const serve = ["serve", "--listen", "127.0.0.1:0", "--config", join(folder, "config.yaml")];
  const { child, url } = await listening(t, serve, admin);
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  admin.FLEETWARD_URL = url;
  const token = readFileSync(join(folder, "agent.token"), "utf8").trim();

  const run = async (...words) => (await promisify(execFile)(BINARY, words, { env: admin })).stdout;
  const cli = async (...words) => JSON.parse(await run(...words, "--json"));
  const timeline = async (agent) => {
    const { runs } = await cli("runs", "--agent", agent);
    const all = await Promise.all(runs.map((it) => run("timeline", it.identity.run, "--json")));
    return all.flatMap((lines) => lines.trim().split("\n")).map((line) => JSON.parse(line));
  };
  return {
    child,
    folder,
    token,
    // An agent's token and no more.
    env: { PATH: process.env.PATH, FLEETWARD_URL: url, FLEETWARD_TOKEN: token },
    run,
    cli,
    timeline,
    kill: (...scope) => run("kill", ...scope, "--reason", "enough", "--wait", "0"),
    // The agent's events that pass `wanted`, once there are `count` of them.
    events: (agent, count, wanted) =>
      eventually(async () => {
        const events = (await timeline(agent)).map((it) => it.event).filter(Boolean);
        assert.equal(events.filter(wanted).length, count);
        return events.filter(wanted);
      }),
    pendingHold: (agent) =>
      eventually(async () => {
        const { holds } = await cli("approvals", "--agent", agent);
        assert.equal(holds.length, 1);
        return holds[0].id;
      }),
    async post(call, body) {
      const headers = { authorization: `Bearer ${token}` };
      const request = { method: "POST", headers, body: JSON.stringify(body) };
      return (await fetch(`${url}/v1/${call}`, request)).json();
    },
  };
}

export async function listening(t, words, env) {
  const stdio = ["ignore", "pipe", "ignore"];
  const child = spawn(BINARY, [...words, "--json"], { env, stdio });
  t.after(() => child.kill("SIGKILL"));
  const [line] = await once(createInterface(child.stdout), "line");
  return { child, url: JSON.parse(line).url };
}

export const ofKind = (kind) => (event) => event.kind === kind;
export const textOf = (result) => result.content.map((block) => block.text).join("\n");

export async function eventually(look) {
  const deadline = Date.now() + PATIENCE;
  for (;;) {
    try {
      return await look();
    } catch (error) {
      if (!(error instanceof assert.AssertionError) || Date.now() > deadline) throw error;
      await setTimeout(30);
    }
  }
}
