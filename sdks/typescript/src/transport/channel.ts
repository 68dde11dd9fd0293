// gRPC calls on Node's own HTTP/2. `@grpc/grpc-js` keeps the process alive while any call is open,
// and the watch on the kill switch is always open.

import { connect, constants } from "node:http2";
import type { ClientHttp2Session, IncomingHttpHeaders } from "node:http2";

import type { Connection } from "../connection.js";
import { asFailure, errorFromCode, type FleetwardError } from "../errors.js";
import { GatewayDefinition } from "../generated/fleetward/v1/gateway.js";
import { frame, GRPC_CONTENT_TYPE, Status, Unframer, type Codec } from "./framing.js";

/** In megabytes. Node refuses new streams while more than this waits to be written. */
const SESSION_MEMORY = 256;

export interface Method<Request, Response> {
  name: string;
  requestType: Codec<Request>;
  requestStream: boolean;
  responseType: Codec<Response>;
}

export interface Call<Request> {
  send(request: Request): void;
  /** Rejects with why the call ended. */
  ended: Promise<never>;
}

export class Channel {
  readonly #connection: Connection;
  #session: ClientHttp2Session | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  unary<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    signal: AbortSignal,
  ): Promise<Response> {
    return new Promise((resolve, reject) => {
      const call = this.open(method, resolve, signal);
      call.ended.catch(reject);
      call.send(request);
    });
  }

  open<Request, Response>(
    method: Method<Request, Response>,
    hear: (response: Response) => void,
    signal?: AbortSignal,
  ): Call<Request> {
    signal?.throwIfAborted();
    const stream = this.#connected().request({
      ":method": "POST",
      ":path": `/${GatewayDefinition.fullName}/${method.name}`,
      "content-type": GRPC_CONTENT_TYPE,
      te: "trailers",
      authorization: this.#connection.authorization,
    });
    const ended = new Promise<never>((_, reject) => {
      const end = (cause: unknown) => {
        signal?.removeEventListener("abort", abort);
        reject(asFailure(cause));
        stream.close(constants.NGHTTP2_CANCEL);
      };
      const abort = () => end(signal?.reason);
      const unframer = new Unframer();
      let status: IncomingHttpHeaders = {};
      let wasOpen = false;
      const finish = () => {
        const failure = failureOf(status);
        end(wasOpen ? this.#connection.endOfStream(failure) : failure);
      };
      signal?.addEventListener("abort", abort);
      stream
        .on("response", (headers) => (status = headers))
        .on("trailers", (trailers: IncomingHttpHeaders) => {
          // A call that is refused outright has its status in its headers.
          [status, wasOpen] = [trailers, true];
        })
        .on("data", (chunk: Buffer) => {
          try {
            for (const message of unframer.push(chunk)) hear(method.responseType.decode(message));
          } catch (error) {
            end(error);
          }
        })
        .on("error", end)
        .on("end", finish)
        .on("close", finish);
    });
    return {
      ended,
      send(request) {
        if (stream.writable) stream.write(frame(method.requestType, request));
        if (!method.requestStream) stream.end();
      },
    };
  }

  disconnect(): void {
    this.#session?.destroy();
  }

  #connected(): ClientHttp2Session {
    if (!this.#session || this.#session.closed || this.#session.destroyed) {
      this.#session = connect(this.#connection.url.origin, {
        maxSessionMemory: SESSION_MEMORY,
        ...this.#connection.certificates(),
      });
      // Each stream reports the session's failure as its own.
      this.#session.on("error", () => undefined).unref();
    }
    return this.#session;
  }
}

function failureOf(status: IncomingHttpHeaders): FleetwardError {
  const reason = decode(String(status["grpc-message"] ?? "the call ended with no answer"));
  const code = status["fleetward-code"];
  if (typeof code === "string") return errorFromCode(code, reason);
  switch (status["grpc-status"]) {
    case Status.unauthenticated:
    case Status.permissionDenied:
      return errorFromCode("unauthenticated", reason);
    case Status.invalidArgument:
    case Status.outOfRange:
      return errorFromCode("invalid", reason);
    default:
      return asFailure(reason);
  }
}

function decode(message: string): string {
  try {
    return decodeURIComponent(message);
  } catch {
    return message;
  }
}
