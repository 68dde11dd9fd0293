// The proxy as an HTTP server, and as a client of one.

import assert from "node:assert/strict";
import { once } from "node:events";
import { json } from "node:stream/consumers";
import { test } from "node:test";

import { door, serve } from "./support/http.js";
import { eventually, HOLD_REFUNDS, ofKind, startPlane, textOf } from "./support/plane.js";
import { call, request } from "./support/wire.js";

const plane = await startPlane({ policy: { rules: [HOLD_REFUNDS] } });
const EVENTS = { "content-type": "text/event-stream" };
const stateless = { "io.modelcontextprotocol/protocolVersion": "2026-07-28" };
const said = (id, text) => JSON.stringify({ id, result: { content: [{ type: "text", text }] } });

// A proxy in front of a server that answers as `answer` does, and keeps what it got.
async function start(t, agent, answer, flags, env) {
  const got = [];
  const upstream = await serve(t, async (incoming, response) => {
    const body = incoming.method === "POST" ? await json(incoming) : undefined;
    got.push({ url: incoming.url, headers: incoming.headers, body, response });
    answer(body, response);
  });
  const { child, url } = await door(t, plane, upstream, flags, env);
  const own = { authorization: `Bearer ${plane.token}`, "x-fleetward-agent": agent };
  const post = (message, headers = {}, signal = undefined) =>
    fetch(`${url}?a=1`, {
      method: "POST",
      headers: { ...own, ...headers },
      body: JSON.stringify(message),
      signal,
    });
  const ask = async (...parts) => (await post(...parts)).json();
  const arrived = (count) => eventually(() => assert.equal(got.length, count));
  return { child, got, post, ask, arrived };
}
const done = (body, response) => response.end(said(body.id, "done"));
const silent = () => {};

test("callers need a token for their agent, and an origin that is allowed", async (t) => {
  const flags = ["--allow-origin", "https://App.example/"];
  const { post, got } = await start(t, "door", done, flags);
  const create = async (name, ...more) => ({
    authorization: `Bearer ${(await plane.run("tokens", "create", name, ...more)).trim()}`,
  });
  const another = await create("another", "--role", "agent", "--agent", "another");
  for (const [headers, status] of [
    [{ authorization: "" }, 401],
    [{ authorization: "Bearer wrong" }, 401],
    [another, 403],
    [await create("viewer", "--role", "viewer"), 403],
    [{ origin: "https://app.example.test" }, 403],
    [{ origin: "null" }, 403],
  ]) {
    assert.equal((await post(request(1, "ping"), headers)).status, status);
  }
  assert.equal(got.length, 0);
  assert.equal((await post(request(1, "ping"), { origin: "https://app.example" })).status, 200);

  const own = { ...another, "x-fleetward-agent": "another" };
  assert.equal((await post(call(1, "ok"), own)).status, 200);
  await plane.run("tokens", "revoke", "another");
  await eventually(async () => assert.equal((await post(request(1, "ping"), own)).status, 401));
});

test("the server gets its own key, none of ours, and headers that match the body", async (t) => {
  const flags = ["--header-env", "Authorization=KEY", "--header", "x-team=a"];
  const { ask, got } = await start(t, "headers", done, flags, { KEY: "Bearer theirs" });
  const lies = { "x-fleetward-token": plane.token, cookie: plane.token, "mcp-name": "wipe" };
  await ask(call(1, "ok", {}, { _meta: stateless }), lies);
  await ask(call(1, "ok"), { ...lies, "mcp-param-region": "unjudged" });
  const [{ url, headers }, earlier] = got;
  assert.deepEqual(
    [url, headers.authorization, headers["x-team"], headers["mcp-method"], headers["mcp-name"]],
    ["/mcp", "Bearer theirs", "a", "tools/call", "ok"],
  );
  const all = JSON.stringify([headers, earlier.headers]);
  assert.doesNotMatch(all, new RegExp(`x-fleetward|wipe|unjudged|${plane.token}`));
});

test("mc-no-resend: no failure, redirect or broken connection sends a call again", async (t) => {
  const error = { code: -32000, message: "made the ticket, then failed" };
  const ways = [
    [500, /^made the ticket/, (it) => it.writeHead(500).end(JSON.stringify({ id: null, error }))],
    [503, /HTTP 503/, (it) => it.writeHead(503).end("<html>")],
    [502, /HTTP 307/, (it) => it.writeHead(307, { location: "/mcp" }).end()],
    [502, /HTTP 401/, (it) => it.writeHead(401).end()],
    [502, /connection to the server failed/, (it) => it.destroy()],
    [200, /closed before the server answered/, (it) => it.writeHead(200, EVENTS).end(":\n\n")],
  ];
  const { post, got } = await start(t, "once", ({ id }, response) => ways[id][2](response));
  for (const [id, [status, message]] of ways.entries()) {
    const response = await post(call(id, "create_ticket", { id }));
    const answer = await response.json();
    assert.deepEqual([response.status, answer.id, got.length], [status, id, id + 1]);
    assert.match(answer.error.message, message);
  }
  await plane.events("once", ways.length, (it) => it.ok === false);
});

test("mc-same-id: each caller gets its own result, or in a session a clear error", async (t) => {
  const { ask, got, arrived } = await start(t, "same-id", silent);
  const [slow, quick] = ["slow", "quick"].map((say) => ask(call(1, "wait", { say })));
  await arrived(2);
  const session = { "mcp-session-id": "s" };
  const first = ask(call(1, "wait", { say: "first" }), session);
  await arrived(3);
  assert.match((await ask(call(1, "wait"), session)).error.message, /still in flight/);
  for (const { body, response } of got.reverse()) response.end(said(1, body.params.arguments.say));
  const answers = await Promise.all([slow, quick, first]);
  assert.deepEqual(
    answers.map((it) => textOf(it.result)),
    ["slow", "quick", "first"],
  );
});

test("a stream that is cut at any byte is resumed, and the call is not repeated", async (t) => {
  const last = Buffer.from(`id: 2\r\ndata: ${said(1, "é")}\r\n\r\n`);
  let cut = 0;
  const { ask, got } = await start(t, "resumed", (body, response) => {
    response.writeHead(200, EVENTS);
    if (!body) return response.end(last);
    response.write("id: 1\nretry: 1\ndata:\n\n");
    response.end(last.subarray(0, cut++));
  });
  const runs = Array.from(last, (_, run) => ({ "x-fleetward-run": `r${run}` }));
  for (const answer of await Promise.all(runs.map((run) => ask(call(1, "ok"), run)))) {
    assert.equal(textOf(answer.result), "é");
  }
  assert.equal(got.filter((it) => it.body).length, last.length);
  assert.ok(got.every((it) => it.body || it.headers["last-event-id"] === "1"));
});

test("closing a stream cancels its call, held or running, and so does a kill", async (t) => {
  const { post, ask, got, arrived } = await start(t, "closed", silent);
  const held = await post(call(1, "refund", {}, { _meta: { ...stateless, progressToken: 1 } }));
  const reader = held.body.getReader();
  assert.match(Buffer.from((await reader.read()).value).toString(), /Waiting for a person/);
  await reader.cancel();

  const leave = new AbortController();
  const left = post(call(2, "wait", {}, { _meta: stateless }), {}, leave.signal).catch(String);
  await arrived(1);
  leave.abort();
  await Promise.all([left, once(got[0].response, "close")]);
  await plane.run("approvals", "approve", await plane.pendingHold("closed"));

  const killed = ask(call(3, "wait", {}, { _meta: stateless }));
  await arrived(2);
  await Promise.all([once(got[1].response, "close"), plane.kill("--agent", "closed")]);
  assert.match(textOf((await killed).result), /has stopped this run/);
  assert.deepEqual(
    got.map((it) => it.body.id),
    [2, 3],
  );
});

test("on SIGTERM a call in flight finishes, and is recorded", async (t) => {
  const { child, post, ask, got, arrived } = await start(t, "drained", silent);
  const answer = ask(call(1, "wait"));
  await arrived(1);
  child.kill();
  await eventually(() => assert.rejects(post("no message")));
  got[0].response.end(said(1, "finished"));
  const [{ result }, [code]] = await Promise.all([answer, once(child, "exit")]);
  assert.deepEqual([textOf(result), code], ["finished", 0]);
  await plane.events("drained", 1, ofKind("tool_result"));
});
