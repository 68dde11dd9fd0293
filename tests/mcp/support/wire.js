// A client that can say anything, of a proxy in front of the scripted server.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { BINARY, eventually } from "./plane.js";

const SERVER = fileURLToPath(new URL("scripted.js", import.meta.url));

export const request = (id, method, params) => ({ jsonrpc: "2.0", id, method, params });
export const call = (id, name, args = {}, more = {}) =>
  request(id, "tools/call", { name, arguments: args, ...more });

export function wire(t, plane, agent, flags = [], env = {}) {
  const log = join(plane.folder, randomUUID());
  writeFileSync(log, "");
  const words = ["mcp", "--agent", agent, ...flags, "--", process.execPath, SERVER];
  const options = { env: { ...plane.env, LOG: log, ...env }, stdio: ["pipe", "pipe", "ignore"] };
  const child = spawn(BINARY, words, options);
  const exited = once(child, "exit").then(([code]) => code);
  t.after(() => child.kill() && exited);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

  const send = (message) => {
    const isRaw = typeof message === "string" || Buffer.isBuffer(message);
    child.stdin.write(isRaw ? message : JSON.stringify(message));
    child.stdin.write("\n");
  };
  const line = async () => (await lines.next()).value;
  const next = async () => JSON.parse(await line());
  const ask = (message) => (send(message), next());
  const received = () => readFileSync(log, "utf8").split("\n").slice(0, -1);
  const ofMethod = (method) =>
    received()
      .map((it) => JSON.parse(it))
      .filter((it) => it.method === method);
  return {
    child,
    exited,
    send,
    line,
    next,
    ask,
    received,
    result: async (...parts) => (await ask(call(1, ...parts))).result,
    list: (tools) => ask(request(0, "tools/list", { tools })),
    close: () => (child.stdin.end(), exited),
    // The server's messages of this method, once it has `count` of them.
    got: (method, count) =>
      eventually(() => {
        assert.equal(ofMethod(method).length, count);
        return ofMethod(method);
      }),
  };
}
