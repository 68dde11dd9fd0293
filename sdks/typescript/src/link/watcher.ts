import { asFailure, noAnswer, UnauthorizedError } from "../errors.js";
import type { WatchStream } from "../transport/transport.js";
import type { WatchResponse } from "../wire.js";
import type { Link } from "./link.js";
import { Alarm, Backoff, inBackground } from "./timing.js";

/** Listens to the kill switch, and stops every run if it stays silent. */
export class Watcher {
  /** Set from when the plane refuses the token until it takes it again. */
  badToken: UnauthorizedError | undefined;
  readonly #link: Link;
  readonly #backoff = new Backoff();
  readonly #retry = new Alarm();
  #attempt = new AbortController();
  #stream: WatchStream | undefined;
  #sendScheduled = false;
  /** Milliseconds since the plane last spoke, and since then on this stream. */
  #silence = 0;
  #streamSilence = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  start(): void {
    const { settings, closed } = this.#link;
    // Silence is counted in ticks, not by the clock: a process that was frozen, suspended or
    // blocked was not listening, and must not wake up to find its agents stopped.
    const tick = Math.min(1_000, settings.heartbeatTimeout / 5, settings.silenceLimit / 5);
    const ticker = inBackground(setInterval(() => this.#countSilence(tick), tick));
    closed.addEventListener("abort", () => {
      clearInterval(ticker);
      this.#attempt.abort();
    });
    void this.#keepWatching();
  }

  /** Cuts short the wait to reconnect, because the plane has just answered a call. */
  planeAnswered(): void {
    this.badToken = undefined;
    this.#retry.ring();
  }

  scheduleRequests(): void {
    if (this.#sendScheduled) return;
    this.#sendScheduled = true;
    queueMicrotask(() => {
      this.#sendScheduled = false;
      if (!this.#stream) return;
      for (const request of this.#link.standings.takeRequests()) this.#stream.send(request);
    });
  }

  async #keepWatching(): Promise<void> {
    const { standings, settings, closed } = this.#link;
    const isOpen = () => !closed.aborted;
    while (isOpen()) {
      const failure = await this.#watch().catch(asFailure);
      this.#stream = undefined;
      standings.disconnect();
      if (failure instanceof UnauthorizedError) this.badToken = failure;
      if (isOpen() && this.#backoff.hasFailedOnce) {
        settings.onWarning(`cannot hear the kill switch, trying again: ${failure.message}`);
      }
      await this.#retry.wait(this.#backoff.next());
    }
  }

  async #watch(): Promise<never> {
    const { transport, standings } = this.#link;
    this.#attempt = new AbortController();
    this.#streamSilence = 0;
    this.#stream = transport.watch({
      hear: (answer) => this.#hear(answer),
      isBusy: () => standings.isBusy,
      signal: this.#attempt.signal,
    });
    this.scheduleRequests();
    return this.#stream.ended;
  }

  /** A gateway that is cut off from the kill switch ends the stream, so every answer vouches. */
  #hear(answer: WatchResponse): void {
    this.#silence = this.#streamSilence = 0;
    this.badToken = undefined;
    this.#backoff.reset();
    this.#link.standings.hear(answer);
  }

  #countSilence(tick: number): void {
    const { settings, standings, transport } = this.#link;
    const wasInTouch = this.#silence < settings.silenceLimit;
    this.#silence += tick;
    this.#streamSilence += tick;
    if (wasInTouch && this.#silence >= settings.silenceLimit) {
      settings.onWarning("the kill switch has been silent too long; stopping all runs");
      standings.fallSilent();
    }
    // A live plane speaks every second, so this connection is dead.
    if (this.#stream && this.#streamSilence >= settings.heartbeatTimeout) {
      this.#attempt.abort(noAnswer());
      transport.disconnect();
    }
  }
}
