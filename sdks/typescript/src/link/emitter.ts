import { asFailure, InvalidError, type FleetwardError } from "../errors.js";
import type { Entry } from "./entry.js";
import type { Link } from "./link.js";
import { batches } from "./outbox.js";
import { Alarm, Backoff, Watchable, withDeadline } from "./timing.js";

/** A check often follows an event at once and carries it, which saves sending it twice. */
const LINGER = 2;
const PATIENCE = 10_000;

/**
 * Empties the outbox into the plane. One batch at a time keeps the order when events have to be
 * sent again. It changes after every attempt.
 */
export class Emitter extends Watchable {
  /** Why the last attempt failed. */
  failure: FleetwardError | undefined;
  readonly #link: Link;
  readonly #hurry = new Alarm();
  #running = false;

  constructor(link: Link) {
    super();
    this.#link = link;
  }

  wake(): void {
    if (!this.#running) void this.#run();
  }

  /** Waits until the events before `end` are delivered, or an attempt fails in a `hopeless` way. */
  async drain(
    end: number,
    signal: AbortSignal,
    hopeless: (failure: FleetwardError) => boolean = () => false,
  ): Promise<void> {
    const earlier = this.failure;
    const isDone = () => !this.#link.outbox.holdsAnyBefore(end);
    const hasFailed = () => !!this.failure && this.failure !== earlier && hopeless(this.failure);
    this.#hurry.ring();
    await this.until(() => isDone() || hasFailed(), signal);
    if (!isDone()) throw asFailure(this.failure);
  }

  async #run(): Promise<void> {
    const { outbox, settings, closed } = this.#link;
    const backoff = new Backoff();
    this.#running = true;
    await this.#hurry.wait(LINGER);
    for (;;) {
      const [batch] = batches(outbox.entries);
      if (!batch || closed.aborted) break;
      this.failure = await this.#send(batch);
      this.changed();
      if (this.failure) {
        if (backoff.isFresh)
          settings.onWarning(`keeping events for later: ${this.failure.message}`);
        await this.#hurry.wait(backoff.next());
      } else {
        backoff.reset();
      }
    }
    this.#running = false;
  }

  async #send(batch: Entry[]): Promise<FleetwardError | undefined> {
    const { outbox, transport, closed } = this.#link;
    const events = batch.map((entry) => entry.outgoing());
    outbox.inFlightBefore = (batch.at(-1)?.place ?? 0) + 1;
    try {
      const { rejected = [] } = await withDeadline(
        PATIENCE,
        (signal) => transport.emit({ events }, signal),
        { background: true, signal: closed },
      );
      return outbox.settle(batch, rejected);
    } catch (failure) {
      if (!(failure instanceof InvalidError)) return asFailure(failure);
      // Sending it again would fail again, and hold up everything behind it.
      const { code, message: reason } = failure;
      return outbox.settle(
        batch,
        batch.map((_, index) => ({ index, code, reason })),
      );
    } finally {
      outbox.inFlightBefore = 0;
    }
  }
}
