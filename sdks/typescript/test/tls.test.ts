import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { connect, serveRemediator, type RemediateRequest } from "fleetward";

import { execute, runScript } from "./support/node.js";
import { configFile, emptyFolder, eventually, PACKAGE, Site } from "./support/site.js";
import { TRANSPORT_NAMES, uniqueName } from "./support/site.js";

const folder = emptyFolder();
await execute(join(PACKAGE, "../../tests/certificates.sh"), [folder], {});
const files = (name: string) => ({
  ca: join(folder, "ca.pem"),
  cert: join(folder, `${name}.pem`),
  key: join(folder, `${name}.key`),
});
const [server, tls] = [files("server"), files("client")];

const site = await Site.start({
  args: ["--tls-cert", server.cert, "--tls-key", server.key, "--tls-client-ca", server.ca],
});
after(() => site.crash());
const environment = {
  ...site.environment,
  FLEETWARD_CA: tls.ca,
  FLEETWARD_CLIENT_CERT: tls.cert,
  FLEETWARD_CLIENT_KEY: tls.key,
};

async function operate(line: string): Promise<string> {
  const binary = process.env.FLEETWARD_BIN ?? "fleetward";
  const { status, stdout, stderr } = await execute(binary, line.split(" "), { env: environment });
  assert.equal(status, 0, stderr);
  return stdout;
}

for (const transport of TRANSPORT_NAMES) {
  test(`${transport}: a renewed token is taken up, and a kill still arrives`, async (t) => {
    const [agent, tokenFile] = [uniqueName(), join(emptyFolder(), "token")];
    const create = (age: string) =>
      operate(`tokens create ${age}-${agent} --role agent --agent ${agent}`);
    writeFileSync(tokenFile, await create("old"));
    const run = site
      .connect(t, transport, { token: undefined as never, tokenFile, tls })
      .agent(agent)
      .start();
    await run.check({ tool: "send_note", args: {} });

    writeFileSync(tokenFile, `\uFEFF${await create("new")}\r\n`);
    await operate(`tokens revoke old-${agent}`);
    assert.equal((await run.check({ tool: "send_note", args: {} })).unrecorded, false);

    await operate(`kill --agent ${agent} --reason test`);
    await eventually(() => run.signal.aborted);
  });
}

test("the environment leads to the plane, also for the events left at exit", async () => {
  const agent = uniqueName();
  const script = `
    import { connect } from "fleetward";
    connect({ exitTimeout: 60000 }).agent("${agent}").start();
    process.exit(0);`;
  const FLEETWARD_TOKEN_FILE = join(site.plane.data, "agent.token");
  const env = { ...environment, FLEETWARD_DATA: emptyFolder(), FLEETWARD_TOKEN_FILE };
  assert.deepEqual(await runScript(script, env), { status: 0, stdout: "", stderr: "" });
  await eventually(async () => (await operate(`runs --agent ${agent} --json`)).includes(agent));
});

test("certificates that cannot work are refused at once", () => {
  assert.throws(() => connect({ url: "127.0.0.1:1", token: "a", tls }), /must start with https/);
  const wrong = { url: site.plane.url, token: "a", tls: { ca: tls.key } };
  assert.throws(() => connect(wrong), /holds no CERTIFICATE/);
});

test("a remediator serves the plane over TLS", async (t) => {
  const remedies: RemediateRequest[] = [];
  const remediate = (request: RemediateRequest) => `remedy ${remedies.push(request)}`;
  const remediator = await serveRemediator({ port: 0, tls: server, remediate });
  const certificates = Object.entries(tls).map(([name, file]) => `--remediator-${name}=${file}`);
  const caller = await Site.start({
    config: configFile("defaults: { remediator: jobs }"),
    args: ["--remediator", `jobs=${remediator.url}`, ...certificates],
  });
  t.after(() => caller.crash().then(() => remediator.close()));

  const run = caller.connect(t, "grpc").agent("billing").start();
  for (let attempt = 0; attempt < 4; attempt++) {
    run.emit({ kind: "tool_result", tool: "unlock", args: {}, result: "locked", ok: false });
  }
  assert.equal((await eventually(() => remedies[0])).subject?.run, run.id);
});
