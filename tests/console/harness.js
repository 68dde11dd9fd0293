// A real plane and a real browser.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rename, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { chromium } from "playwright-core";

/** Long enough for a loaded machine. Nothing waits this long unless it is broken. */
const PATIENCE_MS = 60_000;

export const PHONE = { viewport: { width: 390, height: 844 } };

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

export class Plane {
  /** It stops when this file's tests are over. `configFor` is given the plane's own address. */
  static async start(configFor = null, environment = {}) {
    const plane = new Plane();
    plane.folder = await mkdtemp(join(tmpdir(), "fleetward-console-"));
    await plane.configure({});
    const args = ["serve", "--listen", "127.0.0.1:0", "--data", plane.folder];
    plane.server = spawn(process.env.FLEETWARD_BIN, [...args, "--config", plane.configFile], {
      env: { FLEETWARD_LOG: "error", ...environment },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const exited = once(plane.server, "exit");
    after(async () => {
      plane.server.kill("SIGKILL");
      await exited;
      await rm(plane.folder, { recursive: true });
    });
    for await (const line of createInterface(plane.server.stdout)) {
      plane.link = line.match(/^Open the console: (\S+)$/)?.[1];
      if (plane.link) break;
    }
    plane.url = new URL(plane.link).origin;
    const secret = async (role) =>
      (await readFile(join(plane.folder, `${role}.token`), "utf8")).trim();
    plane.admin = await secret("admin");
    plane.agent = await secret("agent");
    if (configFor) {
      const version = async () => (await plane.call("status", {})).policy_version;
      const first = await version();
      await plane.configure(configFor(plane.url));
      await eventually(async () => (await version()) !== first);
    }
    return plane;
  }

  get configFile() {
    return join(this.folder, "fleetward.yaml");
  }

  /** Checks wait for the detectors however busy the machine is. */
  async configure(config) {
    const draft = `${this.configFile}.draft`;
    await writeFile(draft, JSON.stringify({ limits: { detector_wait: "60s" }, ...config }));
    await rename(draft, this.configFile);
  }

  async call(name, body, token = this.admin) {
    const response = await fetch(`${this.url}/v1/${name}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    assert.equal(response.status, 200, JSON.stringify(answer));
    return answer;
  }

  async token(name, role) {
    return (await this.call("create_token", { name, role })).secret;
  }

  /** Emits as an agent, and waits until the gate and the recorder have read it. */
  async observe(events) {
    for (let from = 0; from < events.length; from += 1000) {
      await this.call("observe", { events: events.slice(from, from + 1000) }, this.agent);
    }
    await eventually(async () => (await this.call("status", {})).recording_lag === 0);
  }

  check(call) {
    return this.call("check", call, this.agent);
  }

  /** `allow`, or the code of the denial, for a harmless call. */
  async mayAct(who) {
    const answer = await this.check({ ...who, tool: "note", args: { text: "hello" } });
    return answer.code ?? answer.verdict;
  }

  /** Loops until the gate escalates, and returns the escalation. */
  async escalate(who, more = {}) {
    const result = "error: there is no account 4471";
    const step = { ...who, kind: "tool_result", tool: "lookup", args: { account: 4471 }, result };
    await this.observe(Array(20).fill({ ...step, ok: false, ...more }));
    const { escalations } = await this.call("list_escalations", { agent: who.agent });
    return escalations.find(({ run }) => run === who.run);
  }

  /**
   * A browser of its own, signed in with `token` unless that is null. The test fails if a page
   * throws, breaks its content security policy or loads anything from elsewhere.
   */
  async visit(t, token = this.admin, options = {}) {
    const context = await browser.newContext({ baseURL: this.url, ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (it) => /Security Policy/.test(it.text()) && faults.push(it.text()));
    page.on("request", (it) => new URL(it.url()).hostname === "127.0.0.1" || faults.push(it.url()));
    t.after(async () => {
      await context.close();
      assert.deepEqual(faults, []);
    });
    if (token) {
      await page.goto("/sign-in");
      await signIn(page, token);
    }
    return page;
  }
}

/** Serves on loopback until this file's tests are over, and returns the address. */
export async function serve(answer) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  server.unref();
  return `http://127.0.0.1:${server.address().port}`;
}

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
}

/** Presses a button or follows a link, and waits for the page that it leads to. */
export async function press(page, name) {
  const named = (role) => page.getByRole(role, { name, exact: true });
  await Promise.all([page.waitForEvent("load"), named("button").or(named("link")).first().click()]);
}

export function sees(page, text) {
  return page.getByText(text).filter({ visible: true }).first().waitFor();
}

export async function eventually(look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
    const found = await look();
    if (found) return found;
    await new Promise((wake) => setTimeout(wake, 25));
  }
  assert.fail(`this never came true: ${look}`);
}
