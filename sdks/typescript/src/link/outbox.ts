import { errorFromRejection, UnavailableError } from "../errors.js";
import type { Settings } from "../settings.js";
import type { Rejection } from "../wire.js";
import { MOST_EVENT_BYTES, type Entry, type Source } from "./entry.js";

const BATCH_EVENTS = 1_000;
const BATCH_BYTES = 1 << 20;
/** A check carries no more than this. Beyond it, the check waits for the emitter. */
const CARRIED_EVENTS = 256;
const CARRIED_BYTES = 1 << 19;
/** The end of a run is its last chance to report a gap, so ends get this much extra room. */
const SPARE_FOR_ENDS = 10_000;

/**
 * The events that the plane has not acknowledged. When it is full it drops the newest, and the
 * next event of the same run says how many.
 */
export class Outbox {
  /** Oldest first. */
  readonly entries = new Set<Entry>();
  /** The place that the next event gets. */
  end = 0;
  dropped = 0;
  /** The emitter is waiting for an answer about the events before this place. */
  inFlightBefore = 0;
  readonly #settings: Settings;
  #bytes = 0;
  #overflowing = false;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  push(entry: Entry): void {
    entry.claimGap();
    entry.shrinkToFit();
    if (entry.bytes > MOST_EVENT_BYTES) {
      this.lose(entry.source, entry.droppedBefore);
      this.#settings.onWarning(`an event of ${entry.bytes} bytes is too large to send`);
    } else if (this.#hasRoomFor(entry)) {
      entry.place = this.end++;
      this.#bytes += entry.bytes;
      this.entries.add(entry);
      entry.source.unsent.add(entry);
    } else {
      this.lose(entry.source, entry.droppedBefore);
      if (!this.#overflowing) this.#settings.onWarning("the buffer is full; dropping events");
      this.#overflowing = true;
    }
  }

  /** Counts an event that will never be recorded, and hands on the gap that it was to report. */
  lose(source: Source, droppedBefore = 0): void {
    this.dropped++;
    source.gap += droppedBefore + 1;
  }

  /** A run's events before `end`, or nothing if they are too many for a check to carry. */
  carriedBy(source: Source, end: number): Entry[] | undefined {
    const carried = [];
    let bytes = 0;
    for (const entry of source.unsent) {
      if (entry.place >= end) break;
      bytes += entry.bytes;
      if (bytes > CARRIED_BYTES || carried.length === CARRIED_EVENTS) return undefined;
      carried.push(entry);
    }
    return carried;
  }

  /** Events that the emitter is sending too are left to it, so the run cannot outrun that copy. */
  settleCarried(carried: Entry[], rejected: Rejection[]): void {
    if (carried[0] && carried[0].place >= this.inFlightBefore) this.settle(carried, rejected);
  }

  /** Takes in the answer about a batch. Gives a reason if some of it has to be sent again. */
  settle(batch: Entry[], rejected: Rejection[]): UnavailableError | undefined {
    const refusals = new Map(rejected.map((it) => [it.index ?? 0, errorFromRejection(it)]));
    let again, lost;
    for (const [index, entry] of batch.entries()) {
      const refusal = refusals.get(index);
      if (refusal instanceof UnavailableError) {
        again = refusal;
      } else if (this.entries.delete(entry)) {
        entry.source.unsent.delete(entry);
        this.#bytes -= entry.bytes;
        if (refusal) this.lose(entry.source, entry.droppedBefore);
        lost ??= refusal;
      }
    }
    if (lost) this.#settings.onWarning(`the plane rejected an event: ${lost.message}`);
    this.#overflowing &&= this.entries.size > 0;
    return again;
  }

  holdsAnyBefore(end: number): boolean {
    const [oldest] = this.entries;
    return oldest !== undefined && oldest.place < end;
  }

  countBefore(end: number): number {
    return [...this.entries].filter((entry) => entry.place < end).length;
  }

  #hasRoomFor({ event, bytes }: Entry): boolean {
    const spare = event.kind === "EVENT_KIND_RUN_ENDED" ? SPARE_FOR_ENDS : 0;
    return (
      this.entries.size < this.#settings.bufferEvents + spare &&
      this.#bytes + bytes <= this.#settings.bufferBytes + (spare << 10)
    );
  }
}

/** Cuts entries into what fits in one request. */
export function* batches(entries: Iterable<Entry>): Generator<Entry[]> {
  let batch: Entry[] = [];
  let bytes = 0;
  for (const entry of entries) {
    if (batch.length === BATCH_EVENTS || (batch.length > 0 && bytes + entry.bytes > BATCH_BYTES)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(entry);
    bytes += entry.bytes;
  }
  if (batch.length > 0) yield batch;
}
