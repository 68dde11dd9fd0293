import { once } from "node:events";
import { createSecureServer, createServer } from "node:http2";
import type { Http2Server, Http2Session, ServerHttp2Stream } from "node:http2";
import type { AddressInfo } from "node:net";

import { messageOf } from "./errors.js";
import { RemediateRequest, RemediateResponse } from "./generated/fleetward/v1/remediator.js";
import { readCertificates, type TlsFiles } from "./tls.js";
import { frame, GRPC_CONTENT_TYPE, Status, Unframer } from "./transport/framing.js";

export type { RemediateRequest };

const REMEMBERED_REMEDIES = 10_000;
const LONGEST_REASON = 1_000;

/** Returns a note of what it did, for the record. If it throws, the plane tries again. */
type Handler = (request: RemediateRequest) => string | PromiseLike<string>;

export interface RemediatorOptions {
  /** 0 takes a free one. */
  port: number;
  /** Loopback by default. Without a `ca` in `tls`, let only the plane reach it. */
  host?: string;
  /** With a `ca`, only a plane with a certificate from it can call. */
  tls?: TlsFiles;
  remediate: Handler;
  /** Called when a remedy is lifted. */
  undo?: Handler;
}

export interface RemediatorServer {
  url: string;
  close(): Promise<void>;
}

/**
 * Serves `Remediator`. A recent remedy that is delivered again gets its first answer. Across
 * restarts and replicas, use the request's `idempotencyKey`.
 */
export async function serveRemediator(options: RemediatorOptions): Promise<RemediatorServer> {
  const { port, host = "127.0.0.1", tls, remediate, undo } = options;
  const handlers = new Map([
    ["/fleetward.v1.Remediator/Remediate", oncePerKey(remediate)],
    ["/fleetward.v1.Remediator/Undo", undo && oncePerKey(undo)],
  ]);
  const sessions = new Set<Http2Session>();
  const server: Http2Server = tls
    ? createSecureServer({ ...readCertificates(tls), requestCert: Boolean(tls.ca) })
    : createServer();
  server
    .on("session", (session) => {
      sessions.add(session.on("close", () => sessions.delete(session)));
    })
    .on("stream", (stream: ServerHttp2Stream, headers) => {
      // The plane gave up on this call, and will make it again.
      stream.on("error", () => undefined);
      const handler = handlers.get(headers[":path"] ?? "");
      if (!handler) return refuse(stream, Status.unimplemented, "no such method");
      answer(stream, handler).catch((error: unknown) => {
        refuse(stream, Status.internal, messageOf(error));
      });
    });
  await once(server.listen(port, host), "listening");
  const bound = server.address() as AddressInfo;
  return {
    url: `${tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${bound.port}`,
    async close() {
      for (const session of sessions) session.close();
      server.close();
      await once(server, "close");
    },
  };
}

async function answer(stream: ServerHttp2Stream, handler: Handler): Promise<void> {
  const unframer = new Unframer();
  let message: Uint8Array | undefined;
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    [message] = unframer.push(chunk as Buffer);
    if (message) break;
  }
  const request = RemediateRequest.decode(message ?? new Uint8Array());
  if (!request.idempotencyKey) {
    return refuse(stream, Status.invalidArgument, "`idempotency_key` must not be empty");
  }
  const response = frame(RemediateResponse, { note: await handler(request) });
  stream.respond({ "content-type": GRPC_CONTENT_TYPE }, { waitForTrailers: true });
  stream.once("wantTrailers", () => stream.sendTrailers({ "grpc-status": Status.ok }));
  stream.resume().end(response);
}

function refuse(stream: ServerHttp2Stream, status: string, reason: string): void {
  if (stream.destroyed || stream.closed || stream.headersSent) return;
  const message = encodeURIComponent(reason.slice(0, LONGEST_REASON).toWellFormed());
  stream.respond(
    { "content-type": GRPC_CONTENT_TYPE, "grpc-status": status, "grpc-message": message },
    { endStream: true },
  );
  stream.resume();
}

function oncePerKey(handler: Handler): Handler {
  const notes = new Map<string | undefined, Promise<string>>();
  return (request) => {
    const key = request.idempotencyKey;
    let note = notes.get(key);
    if (!note) {
      note = Promise.resolve(request).then(handler);
      note.catch(() => notes.delete(key));
      notes.set(key, note);
      if (notes.size > REMEMBERED_REMEDIES) notes.delete(notes.keys().next().value);
    }
    return note;
  };
}
