// A server of revision 2026-07-28, on the official SDK. As a program it speaks on stdio.

import { fileURLToPath } from "node:url";

import { acceptedContent, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

export const STATELESS = fileURLToPath(import.meta.url);
const text = (value) => ({ content: [{ type: "text", text: value }] });

export function statelessServer() {
  const server = new McpServer({ name: "shop", version: "1" });
  const region = z.string().meta({ "x-mcp-header": "Region" });
  server.registerTool("stock", { inputSchema: z.object({ region }) }, (args) => text(args.region));
  server.registerTool("wipe", {}, () => text("nothing was wiped"));
  server.registerTool("refund", { inputSchema: z.object({ order: z.number() }) }, (args, cx) => {
    const requestedSchema = z.object({ why: z.string() });
    const answer = acceptedContent(cx.mcpReq.inputResponses, "why", requestedSchema);
    if (answer) return text(`refunded ${args.order}: ${answer.why}`);
    const why = inputRequired.elicit({ message: "Why?", requestedSchema });
    return inputRequired({ inputRequests: { why } });
  });
  return server;
}

if (process.argv[1] === STATELESS) serveStdio(statelessServer);
