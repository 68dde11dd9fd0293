// Reading what happened: runs, decisions, exports, and agents' text in all of them.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { PHONE, Plane, press, sees } from "./harness.js";

const plane = await Plane.start();

/** The same tool, with something new each time. */
function healthy(who, step) {
  const name = [...String(step)].map((digit) => "bcdfghjklm"[digit] + "o").join("");
  const [args, result] = [{ customer: name }, `${name} has paid in full`];
  return { ...who, kind: "tool_result", tool: "lookup", args, result, cost_micros: 1000 };
}

async function download(page, name) {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name }).click(),
  ]);
  return readFile(await file.path(), "utf8");
}

test("a long run opens at its end, numbered as its findings are, and pages back", async (t) => {
  const who = { agent: "clerk", run: "long" };
  await plane.observe(Array.from({ length: 650 }, (_, step) => healthy(who, step)));
  await plane.observe([{ agent: "helper", run: "errand", parent: "long", kind: "run_started" }]);
  const { findings } = await plane.escalate(who);
  const page = await plane.visit(t);
  await page.getByRole("searchbox").fill("long");
  await page.keyboard.press("Enter");
  await page.locator(".rows").getByRole("link", { name: "clerk long" }).click();

  const steps = async (within) =>
    (await page.locator(`${within} summary .step`).allInnerTexts()).map(Number);
  await sees(page, "Child run errand");
  await sees(page, "Cost over time");
  await sees(page, "repeats 651");
  assert.equal((await steps("#timeline")).at(-1), 670);
  const marked = await steps(".evidence");
  assert.deepEqual(
    findings.flatMap((it) => it.evidence).filter((step) => !marked.includes(step)),
    [],
  );
  assert.match(await page.locator(".note.finding").first().innerText(), /Finding\s+loop/);

  await press(page, "Earlier");
  assert.deepEqual([(await steps("#timeline"))[0], (await steps("#timeline")).at(-1)], [271, 470]);
  await press(page, "Start");
  assert.equal((await steps("#timeline"))[0], 1);
  await page.locator("#interventions a").first().click();
  await page.locator(".sought .note.gate").getByRole("link", { name: "Proof" }).click();
  await sees(page, "The signature holds");
  assert.ok(JSON.parse(await download(page, "Download the proof")).header.signature);
});

test("history is filtered, paged and exported whole", async (t) => {
  const page = await plane.visit(t);
  for (let from = 0; from < 1050; from += 50) {
    const check = (_, at) => plane.mayAct({ agent: "busy", run: `r${from + at}` });
    await Promise.all(Array.from({ length: 50 }, check));
  }
  await plane.observe([]);
  await press(page, "Decisions");
  await page.getByLabel("Agent").fill("busy");
  await press(page, "Filter");
  await sees(page, "No decision matches");
  await page.getByLabel("Verdict").selectOption("allow");
  await page.getByLabel("From").fill("2020-01-01T00:00");
  await press(page, "Filter");

  const shown = () =>
    page.locator("#decisions li").evaluateAll((rows) => rows.map((row) => row.id));
  const newest = await shown();
  await press(page, "Older");
  const ids = (await download(page, "Export JSON"))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).id);
  assert.deepEqual([ids.length, new Set(ids).size], [1050, 1050]);
  assert.deepEqual([...newest, ...(await shown())], ids.slice(0, 200));
  assert.equal((await download(page, "Export CSV")).trim().split("\r\n").length, 1051);
});

test("markup, escapes and formulas stay text on every page and in the export", async (t) => {
  const text = `=1+1<img id=planted src=x>"'</pre>\u001b[2J\u202e/?#`;
  const spelt = String.raw`=1+1<img id=planted src=x>"'</pre>\u{1b}[2J\u{202e}/?#`;
  const who = {
    agent: text,
    run: "..",
    version: text,
    labels: { [text.slice(1)]: text },
    goal: text,
  };
  const command = `git push --force origin main # ${text}`;
  const { hold } = await plane.check({ ...who, tool: "bash", args: { command, [text]: 1 } });
  const { id, restriction } = await plane.escalate(who, {
    tool: text,
    args: { text },
    result: text,
  });

  const page = await plane.visit(t, plane.admin, PHONE);
  const inspect = async () => {
    await sees(page, spelt);
    assert.equal(await page.locator("#planted").count(), 0, page.url());
    const html = await page.content();
    assert.ok(!html.includes("\u001b") && !html.includes("\u202e"), page.url());
    assert.ok(
      await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
      page.url(),
    );
  };
  for (const path of [
    "/",
    "/inbox",
    "/decisions",
    "/kill",
    `/holds/${hold}`,
    `/restrictions/${restriction}`,
    `/escalations/${id}`,
  ]) {
    await page.goto(path);
    await inspect();
  }
  for (const name of ["Whole timeline", "Proof", spelt, "Kill agent…"]) {
    await press(page, name);
    await inspect();
  }
  await page.getByLabel("Reason").fill("@SUM(1)");
  await press(page, "Kill");
  await inspect();
  assert.equal(await plane.mayAct({ agent: text, run: "another" }), "killed");

  await press(page, "Decisions");
  const sheet = await download(page, "Export CSV");
  assert.ok(sheet.includes(`,"'${spelt.replaceAll('"', '""')}",`));
  assert.ok(sheet.includes(`,"'@SUM(1)",`));
  assert.ok(!sheet.includes("\u001b") && !sheet.includes(`,"=`));
});
