// What reaches the server is what was judged, and what comes back is what the server said.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";

import { BINARY, DENY_WIPES, ofKind, startPlane, textOf } from "./support/plane.js";
import { call, request, wire } from "./support/wire.js";

const plane = await startPlane({ policy: { rules: [DENY_WIPES] } });
const release = { jsonrpc: "2.0", method: "release" };
const cancel = (requestId) => request(undefined, "notifications/cancelled", { requestId });

test("text passes as it was written, both ways", async (t) => {
  const proxy = wire(t, plane, "raw");
  const back = `{ "result":{"content":[],"n":12345678901234567890123,"s":"\\ud83d\\u0041"},"id":"a","x":1.50}`;
  const out = `{"id":"a", "method":"tools/call","new":1e2,"params":{"name":"verbatim","arguments":{"n":98765432109876543210,"line":${JSON.stringify(back)}}}}`;
  proxy.send(`\ufeff${out}\r\n`);
  assert.equal(await proxy.line(), back);
  assert.deepEqual(proxy.received(), [out]);
});

test("no spelling gets a denied call past the proxy", async (t) => {
  const proxy = wire(t, plane, "spelling");
  const envelope = (members) => `{"jsonrpc":"2.0","id":1,${members}}`;
  const wipe = '"params":{"name":"wipe"}';
  const params = (members) => envelope(`"method":"tools/call","params":{${members}}`);

  for (const judged of [
    envelope(`"method":"tools\\/call",${wipe}`),
    envelope(`"\\u006dethod":"tools\\u002fcall","params":{"n\\u0061me":"w\\u0069pe"}`),
    params('"name":"pay","arguments":{"amount":1,"amount":9999}'),
    params('"name":"pay","arguments":{"to":{"iban":"a","iban":"b"}}'),
    params('"name":"pay","arguments":{"amount":1,"Amount":9999}'),
    params(`"name":"pay","arguments":${"[".repeat(5000)}${"]".repeat(5000)}`),
    params('"name":"wipe\\u0000ok"'),
  ]) {
    assert.equal((await proxy.ask(judged)).result.isError, true, judged.slice(0, 200));
  }
  for (const unreadable of [
    envelope(`"method":"ping","method":"tools/call",${wipe}`),
    envelope(`"method":"tools/call","method":"ping",${wipe}`),
    envelope(`"method":"ping","Method":"tools/call",${wipe}`),
    envelope(`"result":{},"METHOD":"tools/call",${wipe}`),
    envelope(`"method":"Tools/Call",${wipe}`),
    envelope(`"method":"tools/call\\u0000",${wipe}`),
    envelope(`"method":["tools/call"],${wipe}`),
    envelope(`"method":"tools/call","params":{"name":"ok"},"paramſ":{"name":"wipe"}`),
    envelope('"method":"tools/call","params":["wipe"]'),
    params('"name":"wipe","name":"ok"'),
    params('"name":"ok","NAME":"wipe"'),
    params('"name":["wipe"]'),
    params('"name":"wipe","arguments":{"n":NaN}'),
    `{"id":null,"method":"tools/call",${wipe}}`,
    envelope('"method":"ping"') + params('"name":"wipe"'),
    Buffer.from(params('"name":"wi\xffpe"'), "latin1"),
    "[]",
  ]) {
    assert.match((await proxy.ask(unreadable)).error.message, /^Fleetward/, String(unreadable));
  }
  assert.deepEqual(proxy.received(), []);

  // The server's reader, like Python's, ends a line at a lone carriage return.
  await proxy.ask(envelope(`"method":"ping","params":{"x":\r${params('"name":"wipe"')}\r}`));
  assert.equal(proxy.received().length, 1);
  await proxy.got("tools/call", 0);
});

test("each call of a batch is checked, and so is one that expects no answer", async (t) => {
  const proxy = wire(t, plane, "batch");
  const quiet = [call(undefined, "wipe"), call(undefined, "note")];
  const answers = await proxy.ask([call(1, "wipe"), call(2, "ok"), [call(3, "wipe")], ...quiet]);
  assert.deepEqual(
    answers.map((it) => [it.id, it.result?.isError, it.error?.code]),
    [
      [1, true, undefined],
      [2, undefined, undefined],
      [null, undefined, -32600],
    ],
  );
  proxy.send(quiet[0]);
  await plane.events("batch", 5, ofKind("tool_call"));
  const run = await proxy.got("tools/call", 2);
  assert.deepEqual(run.map((it) => it.params.name).sort(), ["note", "ok"]);
});

test("mc-same-id: a second call under an id in flight gets a clear error", async (t) => {
  const proxy = wire(t, plane, "same-id");
  proxy.send(call(1, "wait", { say: "first" }));
  const second = await proxy.ask(call(1, "wait", { say: "second" }));
  assert.match(second.error.message, /this id is still in flight/);
  await proxy.got("tools/call", 1);
  assert.equal(textOf((await proxy.ask(release)).result), "first");
  assert.equal(textOf(await proxy.result("ok")), "done");
});

test("a cancelled call's late result is not taken for the next call's", async (t) => {
  const proxy = wire(t, plane, "late");
  proxy.send(call(1, "wait", { say: "late" }));
  await proxy.got("tools/call", 1);
  proxy.send(cancel(1));
  assert.equal((await proxy.got("notifications/cancelled", 1))[0].params.requestId, 1);
  proxy.send(call(1, "wait", { say: "own" }));
  await proxy.got("tools/call", 2);
  const { id, result } = await proxy.ask(release);
  assert.deepEqual([id, textOf(result)], [1, "own"]);
  const [cancelled] = await plane.events("late", 2, ofKind("tool_result"));
  assert.deepEqual([cancelled.ok, cancelled.result], [undefined, "the client cancelled the call"]);
});

test("mc-no-resend: both kinds of failure come back once, and are recorded", async (t) => {
  const proxy = wire(t, plane, "failures");
  const error = { code: -32000, message: "made the ticket, then failed", data: { ticket: 7 } };
  assert.deepEqual((await proxy.ask(call(1, "answer", { error }))).error, error);
  const result = { isError: true, content: [{ type: "text", text: "no such queue" }] };
  assert.deepEqual(await proxy.result("answer", { result }), result);
  assert.equal(await proxy.close(), 0);
  assert.equal(proxy.received().length, 2);
  const results = await plane.events("failures", 2, ofKind("tool_result"));
  assert.deepEqual(
    results.map((it) => [it.ok, it.result]),
    [
      [false, 'made the ticket, then failed (JSON-RPC -32000): {"ticket":7}'],
      [false, "no such queue"],
    ],
  );
});

test("sizes and calls in flight are bounded", async (t) => {
  const proxy = wire(t, plane, "bounds");
  const sized = (mebibytes) => call(1, "ok", { text: "x".repeat(mebibytes << 20) });
  assert.match((await proxy.ask(sized(33))).error.message, /at most 33554432 bytes/);
  assert.match(textOf((await proxy.ask(sized(4))).result), /only up to 3145728 bytes/);
  assert.match((await proxy.ask(call(1, "flood"))).error.message, /over 33554432 bytes/);

  const waits = Array.from({ length: 1025 }, (_, id) => call(id + 2, "wait", { say: `n${id}` }));
  waits.forEach(proxy.send);
  const { id, error } = await proxy.next();
  assert.equal(id, 1026);
  assert.match(error.message, /too much is in flight/);
});

test("the server gets no token of ours", async (t) => {
  const env = { COPY: `Bearer ${plane.token}`, FLEETWARD_DATA: "/nowhere", THEIRS: "kept" };
  const seen = JSON.parse(textOf(await wire(t, plane, "env", [], env).result("env")));
  assert.equal(seen.THEIRS, "kept");
  assert.doesNotMatch(JSON.stringify(seen), new RegExp(`FLEETWARD|${plane.token}`));
});

test("the proxy ends with its server, and answers what was in flight", async (t) => {
  const proxy = wire(t, plane, "exit");
  assert.match((await proxy.ask(call(1, "exit"))).error.message, /the server has exited/);
  assert.equal(await proxy.exited, 3);
  assert.equal((await plane.events("exit", 1, ofKind("tool_result")))[0].ok, false);
});

test("a call is answered after the client has closed its output", async (t) => {
  const proxy = wire(t, plane, "piped");
  proxy.send(call(1, "ok"));
  const [answer, code] = await Promise.all([proxy.next(), proxy.close()]);
  assert.deepEqual([textOf(answer.result), code], ["done", 0]);
});

test("a wrong command line says what is wrong", () => {
  const upstream = ["--upstream", "http://127.0.0.1:1/mcp"];
  for (const [words, complaint] of [
    [[], /required/],
    [["--", "no-such-server"], /cannot start `no-such-server`/],
    [["--upstream", "tools.example"], /expected an address/],
    [[...upstream, "--", "cat"], /cannot be used with/],
    [["--listen", "127.0.0.1:0", "--", "cat"], /cannot be used with/],
    [[...upstream, "--header-env", "Authorization=UNSET"], /is not set/],
  ]) {
    const ran = spawnSync(BINARY, ["mcp", ...words], { env: plane.env, encoding: "utf8" });
    assert.match(ran.stderr, complaint);
    assert.deepEqual([ran.status > 0, ran.stdout], [true, ""]);
  }
});
