// Times the SDK beside a bare gRPC call, against a private plane from FLEETWARD_BIN.

import { closeSync, fdatasyncSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";

import { Client as GrpcClient, credentials, Metadata } from "@grpc/grpc-js";
import { startPlane, type Client } from "fleetward";
import { connect as connectByFetch } from "fleetward/fetch";

import { CheckRequest, CheckResponse, EmitRequest, EmitResponse } from "#generated/gateway.js";

const WARM_UP = 300;
const CHECKS = 1_000;
const BURSTS = 40;
const EVENTS_PER_BURST = 500;
const PATIENCE = 60_000;

const plane = await startPlane();
const settings = { url: plane.url, token: plane.token, checkTimeout: PATIENCE };
const [overGrpc, overFetch] = [plane.connect(settings), connectByFetch(settings)];
const grpc = new GrpcClient(new URL(plane.url).host, credentials.createInsecure(), {
  "grpc.enable_http_proxy": 0,
});

function bare<Request>(
  method: string,
  requestType: { encode(request: Request): { finish(): Uint8Array } },
  responseType: { decode(bytes: Uint8Array): unknown },
): (request: Request) => Promise<unknown> {
  const metadata = new Metadata();
  metadata.set("authorization", `Bearer ${plane.token}`);
  return (request) =>
    new Promise((resolve, reject) => {
      grpc.makeUnaryRequest(
        `/fleetward.v1.Gateway/${method}`,
        (message: Request) => Buffer.from(requestType.encode(message).finish()),
        (bytes) => responseType.decode(bytes),
        request,
        metadata,
        (error, answer) => (error ? reject(error) : resolve(answer)),
      );
    });
}

function median(samples: number[]): number {
  return samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? Number.NaN;
}

/** In microseconds. The cases take turns, so that all meet the same load. */
async function medians<Name extends string>(cases: Record<Name, (order: number) => unknown>) {
  const timed = Object.entries<(order: number) => unknown>(cases).map(([name, call]) => ({
    name,
    call,
    samples: [] as number[],
  }));
  for (let order = 0; order < WARM_UP + CHECKS; order++) {
    for (const { call, samples } of timed) {
      const started = performance.now();
      await call(order);
      if (order >= WARM_UP) samples.push((performance.now() - started) * 1000);
    }
  }
  const pairs = timed.map(({ name, samples }) => [name, median(samples)]);
  return Object.fromEntries(pairs) as Record<Name, number>;
}

function checksOf(client: Client): (order: number) => Promise<unknown> {
  const run = client.agent("bench").start();
  return (order) => run.check({ tool: "lookup", args: { order } });
}

/** The caller's time for one event of about 270 bytes, in microseconds. */
async function timeEmit(client: Client): Promise<number> {
  const run = client.agent("bench").start();
  const samples = [];
  for (let burst = 0; burst < BURSTS; burst++) {
    const started = performance.now();
    for (let order = 0; order < EVENTS_PER_BURST; order++) {
      const result = { order, status: "paid", note: "n".repeat(180) };
      run.emit({ kind: "custom", tool: "lookup", args: { burst, order }, result });
    }
    samples.push(((performance.now() - started) * 1000) / EVENTS_PER_BURST);
    await client.flush(PATIENCE);
  }
  return median(samples);
}

const bareEmit = bare<EmitRequest>("Emit", EmitRequest, EmitResponse);
const bareCheck = bare<CheckRequest>("Check", CheckRequest, CheckResponse);
const call = { agent: "bench", run: "bare", lineage: {}, tool: "lookup" };
const file = openSync(join(plane.data, "commit"), "w");
const page = Buffer.alloc(4096);

const took = await medians({
  empty: () => bareEmit({}),
  commit: () => (writeSync(file, page, 0, page.length, 0), fdatasyncSync(file)),
  bare: (order) => bareCheck({ event: { ...call, args: { text: JSON.stringify({ order }) } } }),
  grpc: checksOf(overGrpc),
  fetch: checksOf(overFetch),
});
const emit = await timeEmit(overGrpc);

const row = (name: string, micros: number, note = "") =>
  console.log(`${name.padEnd(34)}${micros.toFixed(1).padStart(8)} µs  ${note}`);
const ratios = (micros: number) =>
  `${(micros / took.bare).toFixed(2)} x bare Check, ` +
  `${(micros / (took.empty + took.commit)).toFixed(2)} x (empty call + synced write)`;
row("empty call, @grpc/grpc-js", took.empty);
row("synced write of 4 KiB", took.commit);
row("bare Check, @grpc/grpc-js", took.bare, "the call, the policy and the server's commit");
row("run.check over gRPC", took.grpc, `${ratios(took.grpc)}; target 1.5`);
row("run.check over fetch", took.fetch, ratios(took.fetch));
row("run.emit", emit, "target 20 µs");

closeSync(file);
grpc.close();
await Promise.all([overGrpc.close(PATIENCE), overFetch.close(PATIENCE)]);
await plane.stop();
