import {
  asFailure,
  errorFromRejection,
  errorFromVerdict,
  InvalidError,
  UnauthorizedError,
  UnavailableError,
  type FleetwardError,
} from "../errors.js";
import { jsonOrExcuse } from "../events.js";
import type * as wire from "../wire.js";
import { Entry, MOST_EVENT_BYTES } from "./entry.js";
import type { Link } from "./link.js";
import { isStop, type Standing } from "./standing.js";
import { withDeadline } from "./timing.js";

/** The run may go ahead. */
export interface Clearance {
  restrictions: wire.Restriction[];
  unrecorded: boolean;
  detectorsBehind: boolean;
}

/** The life of one call that waits its turn, whether the plane answers or not. */
export class Question {
  readonly #link: Link;
  readonly #standing: Standing;
  readonly #entry: Entry;
  /** The run's events before this place came first, and must not be overtaken. */
  readonly #after: number;

  constructor(link: Link, standing: Standing, event: wire.Event) {
    this.#link = link;
    this.#standing = standing;
    this.#entry = new Entry(link.newId(), standing.source, event);
    this.#after = link.outbox.end;
  }

  async check(): Promise<Clearance> {
    const entry = this.#entry;
    // A tool call cannot be judged in part, but a long prompt is no reason to refuse a model call.
    if (!entry.event.tool) entry.shrinkToFit();
    if (entry.bytes > MOST_EVENT_BYTES) {
      throw new InvalidError("too_large", `a call can be at most ${MOST_EVENT_BYTES} bytes`);
    }
    const release = this.#link.standings.attend(this.#standing);
    let answer: wire.CheckResponse | undefined;
    try {
      let clearance: Clearance;
      try {
        answer = await this.#inTime((signal) => this.#sendCheck(signal));
        clearance = await this.#follow(answer);
      } catch (failure) {
        if (answer || asFailure(failure).code !== "unavailable") throw failure;
        clearance = this.#outageRule(asFailure(failure));
      }
      if (clearance.unrecorded) this.#link.buffer(entry);
      return clearance;
    } catch (failure) {
      this.#recordRefusal(asFailure(failure), answer);
      throw failure;
    } finally {
      release();
    }
  }

  async observe(): Promise<Clearance> {
    const entry = this.#entry;
    entry.shrinkToFit();
    entry.claimGap();
    const release = this.#link.standings.attend(this.#standing);
    try {
      return await this.#inTime((signal) => this.#sendObservation(signal)).then(
        ({ restrictions = [], detectorsBehind = false }) =>
          this.#reconcile({ restrictions, detectorsBehind, unrecorded: false }),
        (cause: unknown) => {
          const failure = asFailure(cause);
          if (failure instanceof InvalidError) {
            this.#link.outbox.lose(entry.source, entry.droppedBefore);
          } else {
            this.#link.buffer(entry);
          }
          if (failure instanceof UnavailableError) return this.#onWhatIsKnown();
          throw failure;
        },
      );
    } finally {
      release();
    }
  }

  async learn(): Promise<wire.LearnResponse> {
    const entry = this.#entry;
    entry.shrinkToFit();
    try {
      return await this.#inTime(async (signal) => {
        await this.#sendEarlier(signal);
        entry.claimGap();
        return this.#link.transport.learn(entry.outgoing(), signal);
      });
    } catch (failure) {
      // The run has read the evidence, whatever is wrong with the claims.
      if (failure instanceof InvalidError) entry.event.claims = undefined;
      this.#link.buffer(entry);
      throw failure;
    }
  }

  recall(request: wire.RecallRequest): Promise<wire.RecallResponse> {
    return this.#inTime(async (signal) => {
      await this.#sendEarlier(signal);
      return this.#link.transport.recall(request, signal);
    });
  }

  async #sendCheck(signal: AbortSignal, mayRetry = true): Promise<wire.CheckResponse> {
    const carried = await this.#carried(signal);
    // Only now, since the plane may have rejected an event that went first.
    this.#entry.claimGap();
    const request = { event: this.#entry.outgoing(), pending: carried.map((it) => it.outgoing()) };
    try {
      const answer = await this.#link.transport.check(request, signal);
      if (isRecorded(answer)) this.#delivered(carried, answer.rejected ?? []);
      return answer;
    } catch (failure) {
      // Connections end whenever a gateway is replaced. That alone is no outage.
      if (!mayRetry || signal.aborted || asFailure(failure).code !== "unavailable") throw failure;
      return this.#sendCheck(signal, false);
    }
  }

  async #sendObservation(signal: AbortSignal): Promise<wire.ObserveResponse> {
    const carried = await this.#carried(signal);
    const events = [...carried, this.#entry].map((it) => it.outgoing());
    const answer = await this.#link.transport.observe({ events }, signal);
    const rejected = answer.emitted?.rejected ?? [];
    this.#delivered(carried, rejected);
    const own = rejected.find(({ index }) => index === carried.length);
    if (own) throw errorFromRejection(own);
    return answer;
  }

  /** The run's earlier events. If they are too many to carry, the emitter goes first. */
  async #carried(signal: AbortSignal): Promise<Entry[]> {
    const carried = this.#link.outbox.carriedBy(this.#entry.source, this.#after);
    if (!carried) await this.#sendEarlier(signal);
    return carried ?? [];
  }

  #sendEarlier(signal: AbortSignal): Promise<void> {
    return this.#link.emitter.drain(this.#after, signal, ({ code }) => code !== "rate_limited");
  }

  #delivered(carried: Entry[], rejected: wire.Rejection[]): void {
    const { outbox, emitter, watcher } = this.#link;
    outbox.settleCarried(carried, rejected);
    emitter.changed();
    watcher.planeAnswered();
  }

  async #follow(answer: wire.CheckResponse): Promise<Clearance> {
    const { restrictions = [], detectorsBehind = false } = answer;
    const refusal = errorFromVerdict(answer);
    if (!refusal) {
      return this.#reconcile({ restrictions, detectorsBehind, unrecorded: !isRecorded(answer) });
    }
    this.#link.standings.learn(this.#standing, restrictions);
    throw refusal;
  }

  /**
   * The plane's answer and the watch stream can disagree, when one has overtaken the other. A stop
   * from either holds until a fresh word on the watch stream ends it.
   */
  async #reconcile(clearance: Clearance): Promise<Clearance> {
    const standing = this.#standing;
    this.#link.standings.learn(standing, clearance.restrictions);
    if (standing.stop && !clearance.restrictions.some(isStop)) {
      this.#link.standings.doubt(standing);
      await this.#link.confirmation(standing);
    }
    const { stop } = standing;
    if (stop) throw stop;
    return clearance;
  }

  #outageRule(failure: FleetwardError): Clearance {
    const clearance = this.#onWhatIsKnown();
    const { tool, readOnly, hold } = this.#entry.event;
    const { outage } = this.#standing;
    const isHarmless = readOnly === true || tool === undefined;
    const permitted =
      outage === "OUTAGE_RULE_ALLOW" || (outage !== "OUTAGE_RULE_DENY" && isHarmless);
    // Only the plane knows whether a person has said yes.
    if (!permitted || hold) throw failure;
    return clearance;
  }

  #onWhatIsKnown(): Clearance {
    const { stop, rejection, restrictions } = this.#standing;
    const refusal = stop ?? rejection ?? this.#link.watcher.badToken;
    if (refusal) throw refusal;
    const now = new Date();
    const inForce = restrictions.filter(({ expiresAt }) => !expiresAt || now < expiresAt);
    return { restrictions: inForce, unrecorded: true, detectorsBehind: true };
  }

  /** Buffers a note of a refusal that the plane's record lacks. */
  #recordRefusal(refusal: FleetwardError, answer: wire.CheckResponse | undefined): void {
    const { source, event, droppedBefore } = this.#entry;
    const recorded = answer !== undefined && isRecorded(answer);
    if (recorded && answer.verdict !== "VERDICT_ALLOW") return;
    if (!recorded) source.gap += droppedBefore;
    const turnedAway = refusal instanceof InvalidError || refusal instanceof UnauthorizedError;
    // The plane would reject the note as it rejected the call.
    if (turnedAway || refusal.code === "rate_limited") return;
    // The call was never made, so it must not count as a step or a failure.
    const result = jsonOrExcuse({ refused_by_sdk: refusal.message });
    this.#link.emit(source, { ...event, kind: "EVENT_KIND_CUSTOM", result });
  }

  async #inTime<Answer>(ask: (signal: AbortSignal) => Promise<Answer>): Promise<Answer> {
    this.#link.closed.throwIfAborted();
    return withDeadline(this.#link.settings.checkTimeout, ask);
  }
}

/** A check that is turned away at the door gets no decision, and its pending events are not taken. */
function isRecorded({ unrecorded, decision }: wire.CheckResponse): boolean {
  return !unrecorded && !!decision;
}
