import type * as wire from "../wire.js";

/** The gateway's calls. Each one rejects with a `FleetwardError`, and at once if `signal` aborts. */
export interface Transport {
  emit(request: wire.EmitRequest, signal: AbortSignal): Promise<wire.EmitResponse>;
  observe(request: wire.EmitRequest, signal: AbortSignal): Promise<wire.ObserveResponse>;
  check(request: wire.CheckRequest, signal: AbortSignal): Promise<wire.CheckResponse>;
  learn(event: wire.Event, signal: AbortSignal): Promise<wire.LearnResponse>;
  recall(request: wire.RecallRequest, signal: AbortSignal): Promise<wire.RecallResponse>;
  awaitHold(request: wire.AwaitHoldRequest, signal: AbortSignal): Promise<wire.Hold>;
  acknowledge(request: wire.AcknowledgeRequest, signal: AbortSignal): Promise<unknown>;
  watch(listener: WatchListener): WatchStream;
  /** Drops the connection, and the calls on it. The next call makes a new one. */
  disconnect(): void;
}

export interface WatchListener {
  hear(answer: wire.WatchResponse): void;
  /** Whether a run is at work, so that the process is not idle. */
  isBusy(): boolean;
  signal: AbortSignal;
}

/** It must not keep an idle process alive. */
export interface WatchStream {
  send(request: wire.WatchRequest): void;
  /** Rejects with why the stream ended. */
  ended: Promise<never>;
}
