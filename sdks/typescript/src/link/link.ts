// The client's side of the conversation with the plane. `Outbox` and `Standings` hold the state and
// do no I/O; `Emitter`, `Watcher` and `Acknowledger` each keep one kind of call going.

import { asFailure, KilledError, messageOf, UnavailableError } from "../errors.js";
import type { Settings } from "../settings.js";
import type { Transport } from "../transport/transport.js";
import type * as wire from "../wire.js";
import { Acknowledger } from "./acknowledger.js";
import { Emitter } from "./emitter.js";
import { Entry, type Source } from "./entry.js";
import { Outbox } from "./outbox.js";
import type { Standing } from "./standing.js";
import { Standings } from "./standings.js";
import { abortable, Backoff, pause, withDeadline } from "./timing.js";
import { Watcher } from "./watcher.js";

const HOLD_WAIT = 25_000;

export class Link {
  readonly outbox: Outbox;
  readonly emitter = new Emitter(this);
  readonly watcher = new Watcher(this);
  readonly #acknowledger = new Acknowledger(this);
  readonly standings = new Standings({
    onRequest: () => this.watcher.scheduleRequests(),
    onStop: (run, order) => this.#acknowledger.owe(run, order),
  });
  readonly #closing = new AbortController();
  readonly closed: AbortSignal = this.#closing.signal;
  readonly #openRuns = new Set<Standing>();
  /** Sets this client's ids apart from those of any other that speaks for the same run. */
  readonly #idPrefix = crypto.randomUUID().slice(-17).replace("-", "");
  #lastId = 0;

  constructor(
    readonly transport: Transport,
    readonly settings: Settings,
  ) {
    this.outbox = new Outbox(settings);
    this.watcher.start();
  }

  newId(): string {
    return `${this.#idPrefix}-${++this.#lastId}`;
  }

  emit(source: Source, event: wire.Event): void {
    this.buffer(new Entry(this.newId(), source, event));
  }

  buffer(entry: Entry): void {
    if (this.closed.aborted) return this.outbox.lose(entry.source);
    this.outbox.push(entry);
    this.emitter.wake();
  }

  start(run: Standing, goal: string | undefined): void {
    this.#openRuns.add(run);
    this.standings.follow(run);
    this.emit(run.source, { kind: "EVENT_KIND_RUN_STARTED", goal });
  }

  end(run: Standing, ok?: boolean, result?: wire.Json): void {
    if (!this.#openRuns.delete(run)) return;
    this.emit(run.source, { kind: "EVENT_KIND_RUN_ENDED", ok, result });
    this.standings.unfollow(run);
  }

  endRuns(): void {
    for (const run of this.#openRuns) this.end(run);
  }

  /** Gives the plane a while to say how a run stands. */
  async confirmation(run: Standing): Promise<void> {
    const isSettled = () => run.confirmed || this.closed.aborted;
    const wait = (signal: AbortSignal) => run.until(isSettled, signal);
    await withDeadline(this.settings.checkTimeout, wait).catch(() => undefined);
  }

  /** Waits until a hold is no longer pending, through any outage. */
  async awaitHold(id: string, stop: AbortSignal): Promise<void> {
    const backoff = new Backoff();
    for (;;) {
      try {
        const { state } = await withDeadline(
          HOLD_WAIT + this.settings.checkTimeout,
          (signal) => this.transport.awaitHold({ id, waitMs: HOLD_WAIT }, signal),
          { signal: stop },
        );
        if (state !== "HOLD_STATE_PENDING") return;
      } catch (failure) {
        if (!(asFailure(failure) instanceof UnavailableError)) throw failure;
      }
      await abortable(pause(backoff.next()), stop);
    }
  }

  async flush(timeout: number): Promise<void> {
    const { end } = this.outbox;
    await withDeadline(timeout, async (signal) => {
      await this.emitter.drain(end, signal);
      await this.#acknowledger.drain(signal);
    }).catch(() => undefined);
    if (this.outbox.holdsAnyBefore(end)) {
      const cause = this.emitter.failure;
      const why = cause?.message ?? "Fleetward did not answer in time";
      const reason = `${this.outbox.countBefore(end)} events are unsent: ${why}`;
      throw new UnavailableError("unavailable", reason, { cause });
    }
  }

  async flushOrWarn(): Promise<void> {
    await this.flush(this.settings.exitTimeout).catch((failure: unknown) => {
      this.settings.onWarning(messageOf(failure));
    });
  }

  close(): void {
    this.#closing.abort(new KilledError("out_of_touch", "the Fleetward client is closed"));
    this.standings.fallSilent();
    this.transport.disconnect();
  }
}
