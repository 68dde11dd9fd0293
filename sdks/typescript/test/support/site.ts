import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { connect, startPlane } from "fleetward";
import type { Client, ClientOptions, Plane, PlaneOptions } from "fleetward";
import { connect as connectByFetch } from "fleetward/fetch";

/** Long enough for a busy machine. Only a failing test waits this long. */
export const PATIENCE = 60_000;

export const TRANSPORTS = { grpc: connect, fetch: connectByFetch };
export type TransportName = keyof typeof TRANSPORTS;
export const TRANSPORT_NAMES = Object.keys(TRANSPORTS) as TransportName[];

export const PACKAGE = fileURLToPath(new URL("../../..", import.meta.url));
export const CONFORMANCE = join(PACKAGE, "../../tests/conformance");

/** An event as the operator's JSON API gives it. */
export type Recorded = Record<string, unknown> & { kind: string };

/** Retries `condition` until it neither throws nor gives something falsy. */
export async function eventually<Value>(condition: () => Value | Promise<Value>) {
  const deadline = performance.now() + PATIENCE;
  for (;;) {
    try {
      const value = await condition();
      assert.ok(value, `still not true: ${String(condition)}`);
      return value;
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await setTimeout(20);
  }
}

const scratch = mkdtempSync(join(tmpdir(), "fleetward-test-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));

export function emptyFolder(): string {
  return mkdtempSync(join(scratch, "it-"));
}

export function configFile(yaml: string): string {
  const path = join(emptyFolder(), "plane.yaml");
  writeFileSync(path, `limits: { detector_wait: 60s }\n${yaml}`);
  return path;
}

export function uniqueName(): string {
  return `agent-${randomUUID().slice(0, 8)}`;
}

/** A real plane, and its operator. */
export class Site {
  private constructor(
    public plane: Plane,
    private readonly options: PlaneOptions,
  ) {}

  static async start(given: PlaneOptions = {}): Promise<Site> {
    const options = { config: join(CONFORMANCE, "plane.yaml"), data: emptyFolder(), ...given };
    return new Site(await startPlane(options), options);
  }

  /** With SIGKILL. */
  crash(): Promise<void> {
    return this.plane.stop();
  }

  async restart(): Promise<void> {
    const port = Number(new URL(this.plane.url).port);
    this.plane = await eventually(() => startPlane({ ...this.options, port }));
  }

  connect(t: TestContext, transport: TransportName, options: ClientOptions = {}): Client {
    const client = TRANSPORTS[transport]({
      url: this.plane.url,
      token: this.plane.token,
      checkTimeout: PATIENCE,
      heartbeatTimeout: PATIENCE,
      onWarning: () => undefined,
      ...options,
    });
    t.after(() => client.close(0).catch(() => undefined));
    return client;
  }

  /** What a process needs to find this plane by itself. */
  get environment(): NodeJS.ProcessEnv {
    const { url, data } = this.plane;
    return { ...process.env, FLEETWARD_URL: url, FLEETWARD_DATA: data, FLEETWARD_TOKEN: "" };
  }

  async operator<Answer>(call: string, body: unknown): Promise<Answer> {
    const response = await fetch(`${this.plane.url}/v1/${call}`, {
      method: "POST",
      headers: { authorization: `Bearer ${this.plane.adminToken}`, connection: "close" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    assert.equal(response.status, 200, `${call}: ${text}`);
    return JSON.parse(text) as Answer;
  }

  /** Gives the restriction's id. */
  async order(measure: "kill" | "pause", scope: object): Promise<string> {
    const body = { measure, scope, reason: "a test" };
    return (await this.operator<{ id: string }>("restrict", body)).id;
  }

  async lift(restriction: string): Promise<void> {
    await this.operator("resume", { restriction, reason: "a test" });
  }

  pendingHold(run: string): Promise<string> {
    return eventually(async () => {
      const { holds } = await this.operator<{ holds: { id: string }[] }>("list_holds", { run });
      return holds[0]?.id;
    });
  }

  async decide(id: string, state: string): Promise<void> {
    await this.operator("decide_hold", { id, state });
  }

  async events(run: string): Promise<Recorded[]> {
    const request = { run, limit: 10_000 };
    const { entries } = await this.operator<{ entries: { event?: Recorded }[] }>(
      "timeline",
      request,
    );
    return entries.flatMap(({ event }) => event ?? []);
  }

  /** The whole record of a run, once its end is in it. */
  record(run: string): Promise<Recorded[]> {
    return eventually(async () => {
      const events = await this.events(run);
      return events.some(({ kind }) => kind === "run_ended") ? events : undefined;
    });
  }
}

export function kinds(events: Recorded[]): string[] {
  return events.map(({ kind }) => kind);
}

export function ofKind(events: Recorded[], wanted: string): Recorded[] {
  return events.filter(({ kind }) => kind === wanted);
}

/** Asserts that `actual` has the fields of `expected`, at any depth. */
export function assertIncludes(actual: unknown, expected: unknown, path = "value"): void {
  if (typeof expected !== "object" || expected === null) {
    return assert.equal(actual, expected, `${path} is ${JSON.stringify(actual)}`);
  }
  if (Array.isArray(expected)) assertIncludes((actual as unknown[]).length, expected.length, path);
  for (const [key, value] of Object.entries(expected)) {
    assertIncludes((actual as Record<string, unknown> | null)?.[key], value, `${path}.${key}`);
  }
}

/** A promise that something else fulfils. */
export function latch(): { opened: Promise<void>; open: () => void } {
  let open!: () => void;
  return { opened: new Promise<void>((resolve) => (open = resolve)), open };
}
