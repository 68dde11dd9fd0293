import { once } from "node:events";
import { createServer } from "node:http";

import { listening } from "./plane.js";

// The address of a server on loopback, which lasts as long as the test.
export async function serve(t, handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

// A proxy that listens. It has no token of its own.
export function door(t, plane, upstream, flags = [], env = {}) {
  const words = ["mcp", "--listen", "127.0.0.1:0", "--upstream", upstream, ...flags];
  return listening(t, words, { FLEETWARD_URL: plane.env.FLEETWARD_URL, ...env });
}
