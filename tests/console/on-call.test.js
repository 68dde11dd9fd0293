// What someone who has been paged does.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { PHONE, Plane, eventually, press, sees, serve, signIn } from "./harness.js";

const deliveries = [];
const receiver = await serve(async (request, reply) => {
  deliveries.push(await json(request));
  reply.end();
});
const delivered = (type) => eventually(() => deliveries.find((it) => it.type === type)?.data);

const plane = await Plane.start(
  (url) => ({
    budgets: { daily: { dollars: 1, per: "day", match: { agent: "spender" } } },
    notifications: {
      console_url: url,
      receivers: { ops: { webhook: { url: receiver, signing_key: { env: "SIGNING_KEY" } } } },
      routes: [{ match: { agent: "research", kinds: ["escalation"] }, to: ["ops"] }],
      group_wait: "100ms",
      group_interval: "100ms",
    },
  }),
  { SIGNING_KEY: `whsec_${randomBytes(32).toString("base64")}` },
);
const FORCE_PUSH = { tool: "bash", args: { command: "git push --force origin main" } };

test("a notification's link leads, on a phone, to a resolved escalation", async (t) => {
  const who = { agent: "research", run: "churn/q3" };
  const { id } = await plane.escalate(who);
  const { link } = await delivered("notification.triggered");
  const page = await plane.visit(t, null, PHONE);
  await page.goto(link);
  await signIn(page, await plane.token("night-shift", "operator"));

  assert.equal(page.url(), link);
  await sees(page, "making no progress");
  await sees(page, "The run is paused");
  await page.locator(".evidence summary").first().click();
  assert.match(await page.locator("details[open] .detail").innerText(), /account\s+4471/);
  assert.ok(await page.getByRole("button", { name: "Roll back" }).isDisabled());
  assert.equal(await plane.mayAct(who), "paused");

  await page.getByLabel("Note").fill("the ledger was being restored");
  await press(page, "False alarm");
  await sees(page, "Resolved: false alarm");
  const { escalation } = await plane.call("get_escalation", { id });
  assert.deepEqual(
    [escalation.resolution, escalation.resolved_by, escalation.note],
    ["false_alarm", "night-shift", "the ledger was being restored"],
  );
  assert.equal(await plane.mayAct(who), "allow");
  assert.equal((await delivered("notification.resolved")).kind, "escalation");
  await press(page, "Detectors");
  await sees(page, "1 false alarm");
});

test("a real fault is kept paused or resumed, as the button says", async (t) => {
  const page = await plane.visit(t);
  for (const [button, then] of [
    ["Keep paused", "paused"],
    ["Resume", "allow"],
  ]) {
    const who = { agent: "ledger", run: then };
    await page.goto(`/escalations/${(await plane.escalate(who)).id}`);
    await press(page, button);
    await sees(page, "Resolved: real fault");
    assert.equal(await plane.mayAct(who), then);
  }
});

test("a hold appears without a reload, and its approval runs one call", async (t) => {
  const page = await plane.visit(t);
  await page.goto("/inbox");
  const call = { agent: "release", run: "v2", ...FORCE_PUSH };
  const { verdict, hold } = await plane.check(call);
  assert.equal(verdict, "hold");
  await page.locator("#Holds a").click();

  assert.equal(await page.locator("#arguments pre").innerText(), call.args.command);
  await press(page, "Approve");
  await sees(page, "Decided by local-admin");
  assert.equal((await plane.check({ ...call, hold })).verdict, "allow");
  assert.equal((await plane.check({ ...call, hold })).verdict, "deny");
});

test("a denied hold stays denied, and a second answer is told so", async (t) => {
  const call = { agent: "release", run: "v3", ...FORCE_PUSH };
  const { hold } = await plane.check(call);
  const [first, second] = [
    await plane.visit(t),
    await plane.visit(t, plane.admin, { javaScriptEnabled: false }),
  ];
  for (const page of [first, second]) await page.goto(`/holds/${hold}`);
  await press(first, "Deny");
  await press(second, "Approve");
  await sees(second, "has already decided it");
  assert.equal((await plane.check({ ...call, hold })).code, "rejected");
});

test("a refresh keeps what is typed, focused and opened", async (t) => {
  const page = await plane.visit(t);
  await page.goto(`/escalations/${(await plane.escalate({ agent: "typist", run: "t1" })).id}`);
  await page.locator(".timeline summary").first().click();
  await page.getByLabel("Note").pressSequentially("1 half");
  await plane.call("restrict", { measure: "pause", scope: { agent: "other" }, reason: "a drill" });
  await sees(page, "Paused: agent other");
  await page.keyboard.type(" done");
  assert.equal(await page.getByLabel("Note").inputValue(), "1 half done");
  assert.equal(await page.locator(".timeline details[open]").count(), 1);

  await page.context().setOffline(true);
  await sees(page, "Out of touch");
});

test("an agent is killed and released by keyboard, with its reach and acknowledgements", async (t) => {
  const runs = [
    { agent: "billing", run: "b1" },
    { agent: "billing", run: "b2" },
    { agent: "mailer", run: "m1", parent: "b1" },
    { agent: "mailer", run: "m2" },
  ];
  for (const who of runs) await plane.observe([{ ...who, kind: "run_started" }]);
  const page = await plane.visit(t);
  const type = (...keys) =>
    Promise.all([page.waitForEvent("load"), ...keys.map((key) => page.keyboard.press(key))]);
  await type("!");
  await page.getByLabel("Agent").fill(" billing ");
  await type("Enter");
  await sees(page, "3 live runs of 2 agents");
  assert.equal(await plane.mayAct(runs[0]), "allow");
  await page.getByLabel("Reason").fill("charging twice");
  await page.keyboard.press("Tab");
  await type("Enter");

  const answers = () => Promise.all(runs.map((who) => plane.mayAct(who)));
  assert.deepEqual(await answers(), ["killed", "killed", "killed", "allow"]);
  await sees(page, "Not acknowledged 3");
  const restriction = page.url().split("/").pop();
  await plane.call("acknowledge", {
    acknowledgements: [{ ...runs[0], restriction, instance: "pod-7" }],
  });
  await sees(page, "Not acknowledged 2");
  assert.match(await page.locator("#acknowledged").innerText(), /billing\s+b1\s+pod-7/);

  await type("3");
  await page.getByRole("link", { name: "Killed: agent billing" }).click();
  await press(page, "Release");
  await sees(page, "Released by local-admin");
  assert.deepEqual(await answers(), Array(4).fill("allow"));
});

test("a scope that is empty or misspelt stops nobody", async (t) => {
  const page = await plane.visit(t);
  await page.goto("/kill");
  await press(page, "Stop these runs…");
  await sees(page, "The scope is empty");
  assert.equal((await page.goto("/kill?agent=billing&rnu=b1")).status(), 400);
});

test("a spent budget is raised", async (t) => {
  const who = { agent: "spender", run: "s1" };
  await plane.observe([{ ...who, kind: "model_response", model: "big", cost_micros: 1_200_000 }]);
  const page = await plane.visit(t);
  await press(page, "Budgets");
  await sees(page, "$1.20 of $1.00");
  await sees(page, "Exhausted");
  await page.getByText("Raise for a while").click();
  await page.getByLabel("More dollars").fill("2.5");
  await page.getByLabel("Reason").fill("month end");
  await press(page, "Raise");
  await sees(page, "$1.20 of $3.50");
});
