// Installs the tarball as a user would, and runs every example there.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { execute } from "./support/node.js";
import { emptyFolder, PACKAGE, Site } from "./support/site.js";

const SCRIPTED_MODELS = new URL("support/default-provider.js", import.meta.url).href;

const site = await Site.start();
const folder = emptyFolder();
const manual = readFileSync(join(PACKAGE, "../../docs/typescript-sdk.md"), "utf8");
const [first = "", ...others] = Array.from(manual.matchAll(/^```js\n(.*?)^```$/gms), (it) => it[1]);

async function succeed(file: string, args: string[], cwd = folder): Promise<string> {
  const { status, stdout, stderr } = await execute(file, args, { cwd, env: site.environment });
  assert.equal(status, 0, stderr);
  return stdout;
}

function run(source: string): Promise<string> {
  writeFileSync(join(folder, "example.mjs"), source);
  const scripted = source.includes('"fleetward/ai"') ? ["--import", SCRIPTED_MODELS] : [];
  return succeed(process.execPath, [...scripted, "example.mjs"]);
}

test("the tarball installs in an empty folder and runs the manual's first example", async () => {
  const tarball = await succeed(
    "npm",
    ["pack", "--silent", "--ignore-scripts", "--pack-destination", folder],
    PACKAGE,
  );
  writeFileSync(join(folder, "package.json"), "{}");
  const name = tarball.trim().split("\n").at(-1) ?? "";
  await succeed("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", `./${name}`]);
  assert.equal(await run(first), "refunded order 7\n");
});

test("the manual's other examples run", async () => {
  for (const peer of ["ai", "zod"]) {
    symlinkSync(join(PACKAGE, "node_modules", peer), join(folder, "node_modules", peer));
  }
  assert.notEqual(others.length, 0);
  for (const source of others) await run(source ?? "");
});

test("the examples run", async () => {
  const expected: Record<string, RegExp> = {
    "agent.js": /steered: .*paused by gate/s,
    "vercel-ai.js": /Order 7 is paid/,
  };
  for (const name of readdirSync(join(PACKAGE, "examples"))) {
    const output = await run(readFileSync(join(PACKAGE, "examples", name), "utf8"));
    assert.match(output, expected[name] ?? assert.fail(`nothing is expected of ${name}`));
  }
});

test("the installed types compile", async () => {
  const source = `
    import { connect } from "fleetward";
    const half = connect().agent("billing").tool("half", (whole: number) => whole / 2);
    export const result: number = await half(4);
    // @ts-expect-error The tool takes a number.
    await half("four");`;
  writeFileSync(join(folder, "typed.mts"), source);
  const types = ["--typeRoots", join(PACKAGE, "node_modules/@types"), "--types", "node"];
  const tsc = join(PACKAGE, "node_modules/typescript/bin/tsc");
  const language = ["--strict", "--module", "nodenext", "--lib", "es2023", "--skipDefaultLibCheck"];
  const flags = ["--noEmit", ...language, ...types];
  assert.equal(await succeed(process.execPath, [tsc, ...flags, "typed.mts"]), "");
});

test("`fleetward/fetch` needs no gRPC or protobuf code", async () => {
  for (const part of ["@bufbuild", "fleetward/dist/generated"]) {
    rmSync(join(folder, "node_modules", part), { recursive: true });
  }
  assert.equal(await run(first.replace('"fleetward"', '"fleetward/fetch"')), "refunded order 7\n");
});
