import { errorFromRejection, InvalidError, UnavailableError } from "../errors.js";
import type * as wire from "../wire.js";
import { isStop, type Standing } from "./standing.js";

/** No valid identity is this large, and a larger one could break the stream that all runs share. */
const REQUEST_BYTES = 1 << 20;
const REQUEST_RUNS = 1_000;

interface Hooks {
  /** There is something for the watch stream. */
  onRequest(): void;
  onStop(run: wire.Identity, order: wire.Restriction): void;
}

/**
 * The runs that are followed, and what the plane has yet to be asked about them. Anything may stop
 * a run, but only the plane's answer on the watch stream lets it go again.
 */
export class Standings {
  readonly #hooks: Hooks;
  /** With how many reasons there are to follow each. */
  readonly #followed = new Map<Standing, number>();
  readonly #byHandle = new Map<number | undefined, Standing>();
  readonly #toAdd = new Set<Standing>();
  /** The plane could not say for sure. It is asked again on the next heartbeat. */
  readonly #toRetry = new Set<Standing>();
  #toRemove: number[] = [];
  #lastHandle = 0;
  #attended = 0;
  #silent = false;

  constructor(hooks: Hooks) {
    this.#hooks = hooks;
  }

  get isBusy(): boolean {
    return this.#attended > 0;
  }

  /** Until the plane says otherwise, whatever stops its agent or its parent stops the newcomer. */
  follow(standing: Standing): void {
    const reasons = this.#followed.get(standing) ?? 0;
    this.#followed.set(standing, reasons + 1);
    if (reasons > 0) return;
    const { agent, parent, source } = standing;
    parent?.children.add(standing);
    standing.outOfTouch = this.#silent;
    standing.outage ??= agent?.outage;
    standing.rejection ??=
      source.bytes > REQUEST_BYTES
        ? new InvalidError("too_large", "the run's names and labels are too large")
        : agent?.rejection;
    this.doubt(standing);
    this.learn(standing, [...(agent?.stops ?? []), ...(parent?.stops ?? [])]);
  }

  unfollow(standing: Standing): void {
    const reasons = (this.#followed.get(standing) ?? 0) - 1;
    if (reasons > 0) {
      this.#followed.set(standing, reasons);
    } else {
      this.#followed.delete(standing);
      standing.parent?.children.delete(standing);
      this.#unsubscribe(standing);
    }
  }

  /** Follows a run while it is at work, as it may be even after its end. Returns the release. */
  attend(standing: Standing): () => void {
    this.#attended++;
    this.follow(standing);
    return () => {
      this.#attended--;
      this.unfollow(standing);
    };
  }

  /** Adds stops that were heard of in another way. They may have been lifted, so it asks again. */
  learn(standing: Standing, restrictions: wire.Restriction[]): void {
    for (const order of restrictions) {
      if (isStop(order) && !standing.knows(order)) {
        this.doubt(standing);
        this.#restrict(standing, [order, ...standing.restrictions]);
        this.#passDown(standing);
      }
    }
  }

  /** Asks the plane again, and passes over any answer that is already on its way. */
  doubt(standing: Standing): void {
    standing.confirmed = false;
    this.#resubscribe(standing);
  }

  hear({ standings = [] }: wire.WatchResponse): void {
    this.#silent = false;
    if (standings.length === 0) {
      for (const standing of [...this.#toRetry]) this.#resubscribe(standing);
    }
    for (const standing of standings.flatMap((heard) => this.#adopt(heard) ?? [])) {
      this.#passDown(standing);
    }
  }

  /** Stops every run, until the plane has answered for it again. */
  fallSilent(): void {
    this.#silent = true;
    for (const standing of [...this.#followed.keys()]) {
      this.doubt(standing);
      standing.outOfTouch = true;
      standing.changed();
    }
  }

  /** The stream is gone, and its subscriptions with it. What is known stays in force. */
  disconnect(): void {
    for (const standing of this.#followed.keys()) this.#resubscribe(standing);
    this.#toRemove = [];
  }

  /** The messages that bring the watch stream up to date. */
  *takeRequests(): Generator<wire.WatchRequest> {
    while (this.#toAdd.size > 0 || this.#toRemove.length > 0) {
      const add: wire.Watched[] = [];
      let bytes = 0;
      for (const standing of this.#toAdd) {
        if (bytes >= REQUEST_BYTES || add.length === REQUEST_RUNS) break;
        const { identity, ancestors } = standing.source;
        standing.handle = ++this.#lastHandle;
        this.#byHandle.set(standing.handle, standing);
        this.#toAdd.delete(standing);
        bytes += standing.source.bytes;
        add.push({ handle: standing.handle, identity, lineage: { ancestors } });
      }
      yield { add, remove: this.#toRemove.splice(0) };
    }
  }

  #adopt({ handle, rejected, outage, restrictions = [] }: wire.Standing): Standing | undefined {
    const standing = this.#byHandle.get(handle);
    if (!standing) return undefined;
    const rejection = rejected && errorFromRejection(rejected);
    if (rejection instanceof UnavailableError) {
      this.#toRetry.add(standing);
      return undefined;
    }
    standing.rejection = rejection;
    standing.confirmed = true;
    if (!rejection) {
      standing.outage = outage;
      standing.outOfTouch = false;
    }
    this.#restrict(standing, rejection ? standing.restrictions : restrictions);
    return standing;
  }

  /** The one place where restrictions change, so that cancelling and acknowledging always follow. */
  #restrict(standing: Standing, restrictions: wire.Restriction[]): void {
    const fresh = restrictions.filter((order) => isStop(order) && !standing.knows(order));
    standing.restrictions = restrictions;
    standing.changed();
    const { identity } = standing.source;
    if (identity.run && !standing.rejection) {
      for (const order of fresh) this.#hooks.onStop(identity, order);
    }
  }

  /** A child must not outlive its parent's kill just because the stream broke in between. */
  #passDown({ children, stops }: Standing): void {
    if (stops.length > 0) for (const child of [...children]) this.learn(child, stops);
  }

  #resubscribe(standing: Standing): void {
    this.#unsubscribe(standing);
    if (this.#followed.has(standing) && standing.source.bytes <= REQUEST_BYTES) {
      this.#toAdd.add(standing);
      this.#hooks.onRequest();
    }
  }

  #unsubscribe(standing: Standing): void {
    this.#toAdd.delete(standing);
    this.#toRetry.delete(standing);
    if (standing.handle === undefined) return;
    this.#byHandle.delete(standing.handle);
    this.#toRemove.push(standing.handle);
    standing.handle = undefined;
    this.#hooks.onRequest();
  }
}
