import assert from "node:assert/strict";
import { test } from "node:test";
import { promisify } from "node:util";

import { Client, credentials, status } from "@grpc/grpc-js";
import { Measure, serveRemediator } from "fleetward";

import { RemediateRequest, RemediateResponse } from "#generated/remediator.js";
import { assertIncludes, configFile, eventually, Site } from "./support/site.js";

test("the plane delivers a remedy until it works, and says when it is lifted", async (t) => {
  const remedies: RemediateRequest[] = [];
  const undone: RemediateRequest[] = [];
  const server = await serveRemediator({
    port: 0,
    remediate(request) {
      if (remedies.push(request) === 1) throw new Error("the scheduler is busy");
      return "stopped the job";
    },
    undo: (request) => `restarted job ${undone.push(request)}`,
  });
  const site = await Site.start({
    config: configFile(`
defaults: { remediator: jobs, gate: { loop: { remedies: [pause] } } }
remediation: { backoff: 10ms }`),
    args: ["--remediator", `jobs=${server.url}`],
  });
  t.after(() => site.crash().then(() => server.close()));

  const run = site.connect(t, "grpc").agent("billing").start();
  for (let attempt = 0; attempt < 7; attempt++) {
    run.emit({ kind: "tool_result", tool: "unlock", args: {}, result: "locked", ok: false });
  }
  const { remedy, subject } = await eventually(() => remedies[1]);
  assertIncludes([remedy, subject], [{ measure: Measure.PAUSE }, { run: run.id }]);
  await site.lift(remedy?.id ?? "");
  assert.equal((await eventually(() => undone[0])).remedy?.id, remedy?.id);
});

test("a remedy that is delivered again gets its first answer", async (t) => {
  let calls = 0;
  const server = await serveRemediator({ port: 0, remediate: () => `call ${++calls}` });
  const client = new Client(new URL(server.url).host, credentials.createInsecure(), {
    "grpc.enable_http_proxy": 0,
  });
  t.after(() => (client.close(), server.close()));
  const call = promisify<string, string, RemediateResponse | undefined>((name, key, done) => {
    client.makeUnaryRequest(
      `/fleetward.v1.Remediator/${name}`,
      (request: RemediateRequest) => Buffer.from(RemediateRequest.encode(request).finish()),
      (bytes) => RemediateResponse.decode(bytes),
      { idempotencyKey: key },
      done,
    );
  });

  const answers = await Promise.all([call("Remediate", "a"), call("Remediate", "a")]);
  assert.deepEqual(answers, [{ note: "call 1" }, { note: "call 1" }]);
  assert.deepEqual(await call("Remediate", "b"), { note: "call 2" });
  await assert.rejects(call("Remediate", ""), { code: status.INVALID_ARGUMENT });
  await assert.rejects(call("Undo", "a"), { code: status.UNIMPLEMENTED });
});
