// A server that runs nothing. It writes down each line that it gets, and answers as it is told.

import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const write = (line) => process.stdout.write(`${line}\n`);
const send = (message) => write(JSON.stringify({ jsonrpc: "2.0", ...message }));
const text = (value) => ({ content: [{ type: "text", text: value }] });
const waiting = [];

const tools = {
  wait: (id, { say }) => waiting.push({ id, result: text(say) }),
  answer: (id, answer) => send({ id, ...answer }),
  verbatim: (id, { line }) => write(line),
  env: (id) => send({ id, result: text(JSON.stringify(process.env)) }),
  flood: (id) => send({ id, result: text("x".repeat(33 << 20)) }),
  exit: () => process.exit(3),
};

write("a banner, which is no message");
for await (const line of createInterface(process.stdin)) {
  appendFileSync(process.env.LOG, `${line}\n`);
  const { id, method, params } = JSON.parse(line);
  if (method === "release") {
    waiting.splice(0).forEach(send);
  } else if (method === "changed") {
    send({ method: "notifications/tools/list_changed" });
  } else if (id === undefined) {
    continue;
  } else if (method === "tools/list") {
    send({ id, result: { tools: params.tools } });
  } else if (method === "tools/call" && params.name in tools) {
    tools[params.name](id, params.arguments);
  } else {
    send({ id, result: text("done") });
  }
}
