import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import type { Client, ClientOptions } from "./client.js";
import { UnavailableError } from "./errors.js";
import { connect } from "./grpc.js";
import { variable } from "./host.js";

const START_TIMEOUT = 60_000;
const KEPT_LOG_CHARACTERS = 4_000;

export interface PlaneOptions {
  /** `FLEETWARD_BIN` by default, or else `fleetward` on the PATH. */
  binary?: string;
  /** The path of a configuration file. */
  config?: string;
  /** A folder that keeps the record. By default a temporary one, which goes with the plane. */
  data?: string;
  /** More arguments for `fleetward serve`. */
  args?: readonly string[];
  /** A free one by default. */
  port?: number;
}

/** A private plane on loopback. It stops when this process exits. */
export interface Plane {
  url: string;
  /** An agent token. */
  token: string;
  adminToken: string;
  data: string;
  pid: number;
  connect(options?: ClientOptions): Client;
  /** Close its clients first. */
  stop(): Promise<void>;
}

const running = new Set<() => void>();

function stopAll(): void {
  for (const stop of running) stop();
}

/** Starts an embedded plane from the installed binary, for a script or a test. */
export async function startPlane(options: PlaneOptions = {}): Promise<Plane> {
  const { binary = variable("FLEETWARD_BIN") ?? "fleetward", config, port = 0 } = options;
  const data = options.data ?? mkdtempSync(join(tmpdir(), "fleetward-"));
  const adminToken = randomUUID();
  const args = ["serve", "--listen", `127.0.0.1:${port}`, "--data", data, ...(options.args ?? [])];
  const server = spawn(binary, config ? [...args, "--config", config] : args, {
    env: { ...withoutPlaneSettings(process.env), FLEETWARD_ADMIN_TOKEN: adminToken },
  });
  const closed = new Promise((resolve) => server.once("close", resolve));

  // Whatever the plane has acknowledged is on disk, so there is nothing to wait for.
  const kill = () => {
    running.delete(kill);
    if (running.size === 0) process.off("exit", stopAll);
    server.kill("SIGKILL");
    if (options.data === undefined) rmSync(data, { recursive: true, force: true, maxRetries: 5 });
  };
  if (running.size === 0) process.on("exit", stopAll);
  running.add(kill);

  try {
    const url = await listening(server, binary);
    const token = readFileSync(join(data, "agent.token"), "utf8").trim();
    const handles = [server, ...([server.stdin, server.stdout, server.stderr] as Socket[])];
    for (const handle of handles) handle.unref();
    return {
      url,
      token,
      adminToken,
      data,
      pid: server.pid ?? Number.NaN,
      connect: (settings) => connect({ url, token, tls: {}, ...settings }),
      async stop() {
        for (const handle of handles) handle.ref();
        kill();
        await closed;
      },
    };
  } catch (error) {
    kill();
    throw error;
  }
}

/** Settings meant for another plane could make this one join its cluster. */
function withoutPlaneSettings(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(
    Object.entries(environment).filter(([name]) => !name.startsWith("FLEETWARD_")),
  );
}

function listening(server: ChildProcessWithoutNullStreams, binary: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const fail = (why: string) =>
      reject(new UnavailableError("unavailable", `cannot start \`${binary}\`: ${why}`));
    let log = "";
    server.stderr.setEncoding("utf8").on("data", (text: string) => {
      log = (log + text).slice(-KEPT_LOG_CHARACTERS);
    });
    createInterface(server.stdout).on("line", (line) => {
      const url = /listening on (https?:\S+)/.exec(line)?.[1];
      if (url) resolve(url);
    });
    server.on("error", ({ message }) => fail(`${message}; install it, or set FLEETWARD_BIN`));
    server.once("close", () => fail(`it exited\n${log}`));
    setTimeout(() => fail(`it is not listening\n${log}`), START_TIMEOUT).unref();
  });
}
