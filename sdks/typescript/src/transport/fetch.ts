import type { Connection } from "../connection.js";
import {
  asFailure,
  errorFromCode,
  errorFromRejection,
  noAnswer,
  UnavailableError,
} from "../errors.js";
import type * as wire from "../wire.js";
import { FetchWatch } from "./fetch-watch.js";
import { fetchWithCertificates } from "./https.js";
import { fromJson, toJson } from "./json.js";
import type { Transport, WatchListener, WatchStream } from "./transport.js";

/** Some events were rejected. The body is an ordinary answer, and says which. */
const PARTLY_REJECTED = 422;

export class FetchTransport implements Transport {
  readonly #connection: Connection;
  readonly #calls = new Set<AbortController>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  emit(request: wire.EmitRequest, signal: AbortSignal): Promise<wire.EmitResponse> {
    return this.#call("emit", request, signal);
  }

  observe(request: wire.EmitRequest, signal: AbortSignal): Promise<wire.ObserveResponse> {
    return this.#call("observe", request, signal);
  }

  /** Over HTTP a check carries no events, so they go first. */
  async check(request: wire.CheckRequest, signal: AbortSignal): Promise<wire.CheckResponse> {
    const { event = {}, pending: events = [] } = request;
    const { rejected = [] } = events.length > 0 ? await this.emit({ events }, signal) : {};
    const overtaken = rejected.map(errorFromRejection).find((it) => it instanceof UnavailableError);
    if (overtaken) throw overtaken;
    // The verdict must take account of what was lost just now, though the next event reports it too.
    const call = { ...event, droppedBefore: (event.droppedBefore ?? 0) + rejected.length };
    return { ...(await this.#call<wire.CheckResponse>("check", call, signal)), rejected };
  }

  learn(event: wire.Event, signal: AbortSignal): Promise<wire.LearnResponse> {
    return this.#call("learn", event, signal);
  }

  recall(request: wire.RecallRequest, signal: AbortSignal): Promise<wire.RecallResponse> {
    return this.#call("recall", request, signal);
  }

  async awaitHold(request: wire.AwaitHoldRequest, signal: AbortSignal): Promise<wire.Hold> {
    const { state = "" } = await this.#call<{ state?: string }>("await_hold", request, signal);
    return { state: `HOLD_STATE_${state.toUpperCase()}` as wire.HoldState };
  }

  acknowledge(request: wire.AcknowledgeRequest, signal: AbortSignal): Promise<unknown> {
    return this.#call("acknowledge", request, signal);
  }

  watch(listener: WatchListener): WatchStream {
    return new FetchWatch(
      this.#connection,
      (request, signal) => this.#post("watch", request, signal),
      listener,
    );
  }

  disconnect(): void {
    for (const call of this.#calls) call.abort(noAnswer());
  }

  async #call<Answer>(name: string, request: object, signal: AbortSignal): Promise<Answer> {
    signal.throwIfAborted();
    const call = new AbortController();
    const abort = () => call.abort(signal.reason);
    signal.addEventListener("abort", abort);
    this.#calls.add(call);
    try {
      const response = await this.#post(name, request, call.signal);
      return fromJson(await response.json()) as Answer;
    } catch (cause) {
      throw asFailure(cause);
    } finally {
      this.#calls.delete(call);
      signal.removeEventListener("abort", abort);
    }
  }

  async #post(name: string, request: object, signal: AbortSignal): Promise<Response> {
    const url = this.#connection.endpoint(name);
    const post = {
      method: "POST",
      headers: {
        authorization: this.#connection.authorization,
        "content-type": "application/json",
      },
      body: toJson(request),
      signal,
    };
    const response = await (this.#connection.hasCertificates
      ? fetchWithCertificates(url, post, this.#connection.certificates())
      : fetch(url, { ...post, redirect: "manual" }));
    if (response.ok || response.status === PARTLY_REJECTED) return response;
    const { code, reason = "" } = (await response.json().catch(() => ({}))) as wire.Rejection;
    if (code) throw errorFromCode(code, reason);
    // A proxy answered in the plane's place.
    const status = `HTTP status ${response.status}`;
    throw [401, 403].includes(response.status)
      ? errorFromCode("unauthenticated", status)
      : asFailure(status);
  }
}
