import type { Connection } from "../connection.js";
import { GatewayDefinition } from "../generated/fleetward/v1/gateway.js";
import { abortable } from "../link/timing.js";
import type * as wire from "../wire.js";
import { Channel, type Call } from "./channel.js";
import type { Transport, WatchListener, WatchStream } from "./transport.js";

const { methods } = GatewayDefinition;

export class GrpcTransport implements Transport {
  readonly #channel: Channel;
  #checks: CheckStream | undefined;

  constructor(connection: Connection) {
    this.#channel = new Channel(connection);
  }

  emit(request: wire.EmitRequest, signal: AbortSignal): Promise<wire.EmitResponse> {
    return this.#channel.unary(methods.emit, request, signal);
  }

  observe(request: wire.EmitRequest, signal: AbortSignal): Promise<wire.ObserveResponse> {
    return this.#channel.unary(methods.observe, request, signal);
  }

  /** The stream is opened when a check needs it, so the first check after an outage gets through. */
  async check(request: wire.CheckRequest, signal: AbortSignal): Promise<wire.CheckResponse> {
    signal.throwIfAborted();
    if (!this.#checks?.isOpen) this.#checks = new CheckStream(this.#channel);
    return this.#checks.ask(request, signal);
  }

  learn(event: wire.Event, signal: AbortSignal): Promise<wire.LearnResponse> {
    return this.#channel.unary(methods.learn, event, signal);
  }

  recall(request: wire.RecallRequest, signal: AbortSignal): Promise<wire.RecallResponse> {
    return this.#channel.unary(methods.recall, request, signal);
  }

  awaitHold(request: wire.AwaitHoldRequest, signal: AbortSignal): Promise<wire.Hold> {
    return this.#channel.unary(methods.awaitHold, request, signal);
  }

  acknowledge(request: wire.AcknowledgeRequest, signal: AbortSignal): Promise<unknown> {
    return this.#channel.unary(methods.acknowledge, request, signal);
  }

  watch(listener: WatchListener): WatchStream {
    return this.#channel.open(methods.watch, (answer) => listener.hear(answer), listener.signal);
  }

  disconnect(): void {
    this.#channel.disconnect();
  }
}

interface Waiter {
  resolve(answer: wire.CheckResponse): void;
  reject(failure: unknown): void;
}

/** Carries many checks at a time. Their answers come in any order. */
class CheckStream {
  isOpen = true;
  readonly #waiting = new Map<string | undefined, Waiter>();
  readonly #retire = new AbortController();
  readonly #call: Call<wire.CheckRequest>;

  constructor(channel: Channel) {
    const hear = (answer: wire.CheckResponse) => this.#waiting.get(answer.check)?.resolve(answer);
    this.#call = channel.open(methods.checkStream, hear, this.#retire.signal);
    this.#call.ended.catch((failure: unknown) => {
      this.isOpen = false;
      for (const waiter of this.#waiting.values()) waiter.reject(failure);
    });
  }

  async ask(request: wire.CheckRequest, signal: AbortSignal): Promise<wire.CheckResponse> {
    const id = request.event?.id;
    const answer = new Promise<wire.CheckResponse>((resolve, reject) => {
      this.#waiting.set(id, { resolve, reject });
      this.#call.send(request);
    });
    try {
      return await abortable(answer, signal);
    } finally {
      this.#waiting.delete(id);
      // A stream that has let a check time out may be stuck, and its backlog would only grow.
      if (signal.aborted) this.isOpen = false;
      if (!this.isOpen && this.#waiting.size === 0) this.#retire.abort();
    }
  }
}
