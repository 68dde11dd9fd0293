// Who gets in, and what a page may do.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Plane, press, sees, serve, signIn } from "./harness.js";

const plane = await Plane.start();
const KILL_ALL = "/kill?fleet=true";
const ORDER = { measure: "kill", reason: "a drill" };

const orders = async () => (await plane.call("list_restrictions", {})).restrictions;

test("the printed link signs in once, and an empty fleet says how to connect", async (t) => {
  assert.ok(!plane.link.includes(plane.admin));
  const [first, second] = [await plane.visit(t, null), await plane.visit(t, null)];
  for (const page of [first, second]) await page.goto(plane.link);
  await press(first, "Sign in");
  await sees(first, "Connect your first agent");
  await press(second, "Sign in");
  await sees(second, "has been used");

  const [cookie] = await first.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite], [true, "Lax"]);
  assert.ok(!cookie.value.includes(plane.admin));

  const example = await first.locator("pre").first().innerText();
  assert.ok(example.startsWith(`curl ${plane.url}/v1/check `));
  await plane.check(JSON.parse(example.match(/'(.+)'/)[1]));
  await first.getByRole("link", { name: "billing" }).waitFor();
});

test("a wrong token and an agent's token are turned away", async (t) => {
  const page = await plane.visit(t, "fw_wrong");
  await sees(page, "unknown or has been revoked");
  await signIn(page, plane.agent);
  await sees(page, "this needs viewer");
  assert.deepEqual(await page.context().cookies(), []);
});

test("a viewer is offered no buttons, and cannot act without them", async (t) => {
  const page = await plane.visit(t, await plane.token("auditor", "viewer"));
  await page.goto(KILL_ALL);
  await sees(page, "may only view");
  const post = async (form) =>
    (await fetch("", { method: "POST", body: new URLSearchParams(form) })).status;
  assert.equal(await page.evaluate(post, ORDER), 403);
  assert.deepEqual(await orders(), []);
});

test("a session ends with its token, and with signing out", async (t) => {
  const leaver = await plane.visit(t, await plane.token("leaver", "operator"));
  await plane.call("revoke_token", { name: "leaver" });
  await sees(leaver, "Sign in to Fleetward");

  const page = await plane.visit(t);
  const cookies = await page.context().cookies();
  await press(page, "Sign out");
  await page.context().addCookies(cookies);
  await page.goto("/inbox");
  await sees(page, "Sign in to Fleetward");
});

test("another origin's form is refused, with a session or a proxy's header", async (t) => {
  const fields = Object.entries(ORDER).map(
    ([name, value]) => `<input name=${name} value="${value}">`,
  );
  const form = `<form method=post action="${plane.url}${KILL_ALL}">${fields}<button>Go</button></form>`;
  const site = await serve((_, reply) => reply.setHeader("content-type", "text/html").end(form));

  const proxied = { extraHTTPHeaders: { authorization: `Bearer ${plane.admin}` } };
  for (const page of [await plane.visit(t), await plane.visit(t, null, proxied)]) {
    await page.goto(KILL_ALL);
    await sees(page, "Stop the fleet?");
    await page.goto(site);
    await press(page, "Go");
    await sees(page, "did not come from the console");
  }
  assert.deepEqual(await orders(), []);
});

test("without Sec-Fetch-Site the origin decides, and HTTPS makes the cookie secure", async () => {
  const enter = (headers) =>
    fetch(`${plane.url}/sign-in`, {
      method: "POST",
      headers,
      redirect: "manual",
      body: new URLSearchParams({ token: plane.admin }),
    });
  assert.equal((await enter({})).status, 403);
  assert.equal((await enter({ origin: "http://other.test" })).status, 403);
  assert.doesNotMatch((await enter({ origin: plane.url })).headers.get("set-cookie"), /Secure/);
  const { headers } = await enter({
    origin: "https://plane.test",
    "x-forwarded-host": "plane.test",
  });
  assert.match(headers.get("set-cookie"), /; Secure/);
  assert.match(
    headers.get("content-security-policy"),
    /^default-src 'none'.*frame-ancestors 'none'$/,
  );
});
