// Getting the last events out of a process that is ending.

import type { Connection } from "./connection.js";
import { nodeProcess } from "./host.js";
import type { Link } from "./link/link.js";
import { batches } from "./link/outbox.js";
import { toJson } from "./transport/json.js";

/** Posts what `postBeforeExit` writes to it. Its input holds the token, which arguments would show. */
const COURIER = `
  const { url, options, bodies } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
  const { request } = require(url.startsWith("https:") ? "node:https" : "node:http");
  (async () => {
    for (const body of bodies) {
      const answer = await new Promise((resolve) => request(url, options, resolve).end(body));
      if (answer.resume().statusCode !== 200) process.exitCode = 1;
    }
    process.exit();
  })();`;

interface Farewell {
  connection: Connection;
  /** The events before this place have had their last chance. */
  triedBefore: number;
}

const open = new Map<Link, Farewell>();

/** Returns a function that calls it off. */
export function flushOnExit(link: Link, connection: Connection): () => void {
  if (open.size === 0) {
    // First, so that a private plane is still there.
    nodeProcess?.on("beforeExit", onIdle).prependListener("exit", onExit);
  }
  open.set(link, { connection, triedBefore: 0 });
  return () => {
    open.delete(link);
    if (open.size === 0) nodeProcess?.off("beforeExit", onIdle).off("exit", onExit);
  };
}

function* unfinished(): Generator<[Link, Connection]> {
  for (const [link, farewell] of open) {
    link.endRuns();
    if (farewell.triedBefore < link.outbox.end) {
      farewell.triedBefore = link.outbox.end;
      yield [link, farewell.connection];
    }
  }
}

function onIdle(): void {
  for (const [link] of unfinished()) void link.flushOrWarn();
}

/** After `process.exit` or an uncaught error no I/O can finish here, so a child process does it. */
function onExit(): void {
  for (const [link, connection] of unfinished()) {
    const unsent = link.outbox.countBefore(link.outbox.end);
    if (unsent > 0 && !postBeforeExit(link, connection)) {
      link.settings.onWarning(`exiting with up to ${unsent} events unsent`);
    }
  }
}

function postBeforeExit({ outbox, settings }: Link, connection: Connection): boolean {
  // In a packaged program, `execPath` would start the agent again.
  if (!nodeProcess || !/(^|[/\\])node(js)?(\.exe)?$/.test(nodeProcess.execPath)) return false;
  const bodies = Array.from(batches(outbox.entries), (batch) =>
    toJson({ events: batch.map((entry) => entry.outgoing()) }),
  );
  const headers = { authorization: connection.authorization };
  const options = { method: "POST", headers, ...connection.certificates() };
  const { status } = nodeProcess
    .getBuiltinModule("node:child_process")
    .spawnSync(nodeProcess.execPath, ["--eval", COURIER], {
      input: JSON.stringify({ url: connection.endpoint("emit"), options, bodies }),
      env: { ...nodeProcess.env, NODE_OPTIONS: "" },
      stdio: ["pipe", "ignore", "ignore"],
      timeout: Math.ceil(settings.exitTimeout),
    });
  return status === 0;
}
