import { nodeProcess } from "../host.js";
import type { Certificates } from "../tls.js";

interface Post {
  method: string;
  headers: Record<string, string>;
  body: string;
  signal: AbortSignal;
}

/** `fetch` takes no certificates. They come from files, so this runtime has Node's modules. */
export function fetchWithCertificates(
  url: string,
  { body, ...options }: Post,
  certificates: Certificates,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    if (!nodeProcess) throw new Error("this runtime cannot use certificates");
    const { Readable } = nodeProcess.getBuiltinModule("node:stream");
    nodeProcess
      .getBuiltinModule("node:https")
      .request(url, { ...options, ...certificates })
      .on("response", (answer) => {
        const stream = Readable.toWeb(answer) as ReadableStream<Uint8Array>;
        // A promise of its own, since a status that can have no body makes `Response` throw.
        resolve(
          Promise.resolve().then(() => new Response(stream, { status: answer.statusCode ?? 0 })),
        );
      })
      .on("error", reject)
      .end(body);
  });
}
