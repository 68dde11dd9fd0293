import { asFailure, UnavailableError } from "../errors.js";
import { instanceName } from "../host.js";
import type { Acknowledgement, Identity, Restriction } from "../wire.js";
import type { Link } from "./link.js";
import { Backoff, pause, Watchable, withDeadline } from "./timing.js";

/** Beyond this, runs still stop but do not say so. */
const MOST_OWED = 100_000;
const PER_REQUEST = 1_000;
const PATIENCE = 10_000;

/** Tells the operator who has stopped. */
export class Acknowledger extends Watchable {
  readonly #link: Link;
  readonly #owed: Acknowledgement[] = [];
  readonly #instance = instanceName();

  constructor(link: Link) {
    super();
    this.#link = link;
  }

  owe({ agent, run }: Identity, order: Restriction): void {
    if (this.#owed.length === MOST_OWED) return;
    this.#owed.push({ restriction: order.id, agent, run, instance: this.#instance });
    // One kill stops many runs at once, and they go in one request.
    if (this.#owed.length === 1) queueMicrotask(() => void this.#run());
  }

  drain(signal: AbortSignal): Promise<void> {
    return this.until(() => this.#owed.length === 0, signal);
  }

  async #run(): Promise<void> {
    const { transport, settings, closed } = this.#link;
    const backoff = new Backoff();
    while (this.#owed.length > 0 && !closed.aborted) {
      const acknowledgements = this.#owed.slice(0, PER_REQUEST);
      try {
        await withDeadline(
          PATIENCE,
          (signal) => transport.acknowledge({ acknowledgements }, signal),
          { background: true, signal: closed },
        );
      } catch (cause) {
        const failure = asFailure(cause);
        if (failure instanceof UnavailableError) {
          await pause(backoff.next());
          continue;
        }
        settings.onWarning(`the plane refused to hear that runs have stopped: ${failure.message}`);
      }
      this.#owed.splice(0, acknowledgements.length);
      backoff.reset();
    }
    this.changed();
  }
}
