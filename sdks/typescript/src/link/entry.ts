import { milliseconds, standIn } from "../events.js";
import { byteLength } from "../host.js";
import type * as wire from "../wire.js";

/** Of the plane's 4 MiB for a request, this leaves room for the events that a check carries. */
export const MOST_EVENT_BYTES = 3 << 20;
/** Covers the field names, ids and counters that sending adds to an event. */
const FRAMING_BYTES = 400;
const LOGPROB_BYTES = 25;
const MOST_UTF8_BYTES_PER_UNIT = 3;

/** The run that events come from. Its identity is copied into them only as they are sent. */
export class Source {
  readonly bytes: number;
  /** Its entries in the outbox, oldest first. */
  readonly unsent = new Set<Entry>();
  /** Events that were lost, and that no later event reports yet. */
  gap = 0;

  constructor(
    readonly identity: wire.Identity,
    readonly ancestors: wire.Identity[],
    readonly endUser?: string,
  ) {
    this.bytes = byteLength(JSON.stringify([identity, ancestors, endUser]));
  }
}

/** An event between the agent and the plane. */
export class Entry {
  /** About as many as it takes up in a request, and seldom fewer. */
  bytes: number;
  /** Its place in the order of the whole outbox. */
  place = 0;
  droppedBefore = 0;
  readonly #happenedAt = performance.now();

  constructor(
    readonly id: string,
    readonly source: Source,
    readonly event: wire.Event,
  ) {
    this.bytes = this.#measure();
  }

  /** Makes this the event that reports what its run has lost so far. */
  claimGap(): void {
    this.droppedBefore += this.source.gap;
    this.source.gap = 0;
  }

  /** Replaces content that is too large to send, the largest first. */
  shrinkToFit(): void {
    if (this.bytes <= MOST_EVENT_BYTES) return;
    const { event } = this;
    const fields = ["args", "result"] as const;
    for (const field of fields.toSorted((a, b) => size(event[b]) - size(event[a]))) {
      const text = event[field]?.text;
      if (text === undefined || this.bytes <= MOST_EVENT_BYTES) return;
      // None of it is kept, since a secret cut in two would get past redaction.
      event[field] = standIn(`${byteLength(text)} bytes not sent`, text);
      if (field === "result") event.resultIncomplete = true;
      this.bytes = this.#measure();
    }
  }

  outgoing(): wire.Event {
    const { identity, ancestors, endUser } = this.source;
    return {
      id: this.id,
      ...identity,
      ...this.event,
      lineage: { ancestors },
      endUser,
      bufferedMs: milliseconds(performance.now() - this.#happenedAt),
      droppedBefore: this.droppedBefore,
    };
  }

  #measure(): number {
    const { event } = this;
    let bytes = FRAMING_BYTES + this.source.bytes + (event.logprobs?.length ?? 0) * LOGPROB_BYTES;
    for (const value of Object.values(event)) {
      if (typeof value === "string") bytes += value.length * MOST_UTF8_BYTES_PER_UNIT;
    }
    const { origin, claims, beliefs } = event;
    if (origin ?? claims ?? beliefs) bytes += byteLength(JSON.stringify([origin, claims, beliefs]));
    return bytes + size(event.args) + size(event.result) + size(event.preconditions);
  }
}

function size(json: wire.Json | undefined): number {
  return json?.text ? byteLength(json.text) : 0;
}
