// The official client sees through the proxy what it sees without it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";

import { door, serve } from "./support/http.js";
import { BINARY, DENY_WIPES, HOLD_REFUNDS } from "./support/plane.js";
import { eventually, listening, ofKind, startPlane, textOf } from "./support/plane.js";
import { STATELESS, statelessServer } from "./support/stateless.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const reference = (name) => here(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const MANUAL = readFileSync(here("../../docs/mcp-proxy.md"), "utf8");
const example = (language, index) => MANUAL.split(`\`\`\`${language}\n`)[index + 1].split("```")[0];

const plane = await startPlane({ policy: { rules: [HOLD_REFUNDS, DENY_WIPES] } });

const stdio = (command, args, more) =>
  new StdioClientTransport({ command, args, env: plane.env, stderr: "ignore", ...more });
const http = (url, headers) =>
  new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
const direct = (...server) => stdio(process.execPath, server);
const wrapped = (agent, ...server) =>
  stdio(BINARY, ["mcp", "--agent", agent, "--", process.execPath, ...server]);
const bridged = (agent, url) => stdio(BINARY, ["mcp", "--agent", agent, "--upstream", url]);
const listened = async (t, agent, url) =>
  http((await door(t, plane, url)).url, {
    authorization: `Bearer ${plane.token}`,
    "x-fleetward-agent": agent,
  });

async function visit(transport, mode, tour) {
  const options = { capabilities: { sampling: {}, elicitation: {} }, versionNegotiation: { mode } };
  const client = new Client({ name: "test", version: "1" }, options);
  client.setRequestHandler("sampling/createMessage", () => ({
    model: "none",
    role: "assistant",
    content: { type: "text", text: "sampled" },
  }));
  client.setRequestHandler("elicitation/create", () => ({
    action: "accept",
    content: { why: "broken" },
  }));
  await client.connect(transport);
  try {
    const use = (name, args = {}, more = {}) => client.callTool({ name, arguments: args }, more);
    return await tour(client, use);
  } finally {
    await client.close();
  }
}

async function everything(client, use) {
  const progress = [];
  const logs = [];
  client.setNotificationHandler("notifications/message", (it) => logs.push(it));
  const tools = await eventually(async () => {
    const { tools } = await client.listTools();
    assert.ok(tools.some((tool) => tool.name === "trigger-sampling-request"));
    return tools;
  });
  const resources = await client.listResources();
  const { uri } = resources.resources[0];
  const onprogress = (it) => progress.push(it);
  const seen = {
    server: [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()],
    tools,
    resources,
    templates: await client.listResourceTemplates(),
    resource: await client.readResource({ uri }),
    missing: await client.readResource({ uri: "demo://none" }).catch(String),
    prompts: await client.listPrompts(),
    prompt: await client.getPrompt({ name: "args-prompt", arguments: { city: "Köln" } }),
    completion: await client.complete({
      ref: { type: "ref/prompt", name: "completable-prompt" },
      argument: { name: "department", value: "E" },
    }),
    ping: await client.ping(),
    calls: [
      await use("echo", { message: 'a "line"\nof 世界 \u2028 😀' }),
      await use("get-sum", { a: 2, b: 40 }),
      await use("get-tiny-image"),
      await use("get-annotated-message", { messageType: "error", includeImage: true }),
      await use("get-resource-links", { count: 2 }),
      await use("get-structured-content", { location: "Chicago" }),
      await use("trigger-sampling-request", { prompt: "hello" }),
      await use("trigger-long-running-operation", { duration: 0.4, steps: 2 }, { onprogress }),
      await use("no-such-tool"),
    ],
    // The client drops a notification that it reads together with the response.
    progress: progress[0],
  };
  assert.match(textOf(seen.calls[6]), /sampled/);
  assert.deepEqual(seen.progress, { progress: 1, total: 2 });
  // This log belongs to no request, so over HTTP it needs a stream of its own.
  await client.subscribeResource({ uri });
  await eventually(() => assert.notEqual(logs.length, 0));
  await client.unsubscribeResource({ uri });
  return seen;
}

async function recordedEverything(agent) {
  const results = await plane.events(agent, 9, ofKind("tool_result"));
  assert.equal(results[1].result, "The sum of 2 and 40 is 42.");
  assert.deepEqual(Object.keys(results[5].result), ["conditions", "humidity", "temperature"]);
  assert.equal(results.filter((it) => it.ok).length, 8);
  assert.ok(results.every((it) => !it.output_violation));
  assert.equal((await plane.cli("runs", "--agent", agent)).runs.length, 1);
  const [resource] = await plane.events(agent, 1, ofKind("observation"));
  assert.match(resource.result[0].uri, /^demo:/);
}

test("the everything server, on stdio", async () => {
  const server = reference("everything");
  const bare = await visit(direct(server), "auto", everything);
  assert.deepEqual(await visit(wrapped("all", server), "auto", everything), bare);
  await recordedEverything("all");
  await plane.events("all", 1, ofKind("run_ended"));
});

test("the everything server, over HTTP with sessions", async (t) => {
  const sessions = new Map();
  const url = await serve(t, async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      const { server, cleanup } = createServer();
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
        onsessionclosed: (id) => sessions.delete(id),
      });
      t.after(() => cleanup(transport.sessionId));
      await server.connect(transport);
    }
    await transport.handleRequest(request, response);
  });
  const bare = await visit(http(url), "auto", everything);
  assert.deepEqual(await visit(bridged("bridged", url), "auto", everything), bare);
  await eventually(() => assert.equal(sessions.size, 1));
  assert.deepEqual(await visit(await listened(t, "listened", url), "auto", everything), bare);
  await recordedEverything("bridged");
  await recordedEverything("listened");
});

test("the filesystem server", async () => {
  const folder = join(realpathSync(plane.folder), "files");
  const path = join(folder, "notes/a.txt");
  const tour = async (client, use) => [
    await client.listTools(),
    await use("list_allowed_directories"),
    await use("create_directory", { path: dirname(path) }),
    await use("write_file", { path, content: "one\r\ntwo é\n".repeat(20_000) + "end" }),
    await use("edit_file", { path, edits: [{ oldText: "end", newText: "three" }] }),
    await use("read_text_file", { path }),
    await use("move_file", { source: path, destination: join(folder, "b.txt") }),
    await use("search_files", { path: folder, pattern: "*.txt" }),
    await use("directory_tree", { path: folder }),
    await use("read_text_file", { path }),
  ];
  const seen = [];
  for (const start of [direct, (...server) => wrapped("files", ...server)]) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder);
    seen.push(await visit(start(reference("filesystem"), folder), "legacy", tour));
  }
  assert.deepEqual(seen[1], seen[0]);
  const results = await plane.events("files", 9, ofKind("tool_result"));
  assert.equal(results.filter((it) => it.ok).length, 8);
  assert.match(results[8].result, /ENOENT/);
});

for (const way of ["wrapped", "bridged", "listened"]) {
  test(`the stateless revision, ${way}`, async (t) => {
    const agent = `stateless-${way}`;
    const url = await serve(t, toNodeHandler(createMcpHandler(statelessServer)));
    const tour = async (client, use) => [
      client.getDiscoverResult(),
      await client.listTools(),
      await use("stock", { region: " Köln " }),
      await use("refund", { order: 7 }),
    ];
    const mode = { pin: "2026-07-28" };
    const bare = await visit(way === "wrapped" ? direct(STATELESS) : http(url), mode, tour);
    assert.equal(textOf(bare[3]), "refunded 7: broken");

    const ways = {
      wrapped: () => wrapped(agent, STATELESS),
      bridged: () => bridged(agent, url),
      listened: () => listened(t, agent, url),
    };
    const guarded = visit(await ways[way](), mode, async (client, use) => {
      const refused = await use("wipe");
      assert.equal(refused.isError, true);
      assert.match(textOf(refused), /wipes.* did not run/);
      return tour(client, use);
    });
    // The refund is asked for twice, the second time with an answer. It is one call all the same.
    const approve = async () => plane.run("approvals", "approve", await plane.pendingHold(agent));
    assert.deepEqual((await Promise.all([guarded, approve()]))[0], bare);
    await plane.events(agent, 2, ofKind("tool_result"));
  });
}

test("the manual's examples", async (t) => {
  const url = await serve(t, toNodeHandler(createMcpHandler(statelessServer)));
  const env = { ...plane.env, TICKETS_AUTH: "Bearer theirs", npm_config_offline: "true" };
  env.PATH = `${dirname(BINARY)}:${env.PATH}`;
  const names = async (client) => (await client.listTools()).tools.map((tool) => tool.name);
  const local = (text) =>
    text.replace("https://tickets.example/mcp", url).replace(":7430", ":0").trim();

  const { command, args } = JSON.parse(example("json", 0)).mcpServers.files;
  const files = await visit(stdio(command, args, { env, cwd: here(".") }), "legacy", names);
  assert.ok(files.includes("read_text_file"));
  const remote = stdio("sh", ["-c", `exec ${local(example("sh", 0))}`], { env });
  assert.deepEqual(await visit(remote, "auto", names), ["stock", "wipe", "refund"]);
  const shared = await listening(t, local(example("sh", 1)).split(" ").slice(1), env);
  const caller = http(shared.url, { "x-fleetward-token": plane.token });
  assert.deepEqual(await visit(caller, "auto", names), ["stock", "wipe", "refund"]);
});
