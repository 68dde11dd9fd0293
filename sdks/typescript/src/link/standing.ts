import { errorFromCode, KilledError, type FleetwardError, type PausedError } from "../errors.js";
import type { OutageRule, Restriction } from "../wire.js";
import type { Source } from "./entry.js";
import { Watchable } from "./timing.js";

export function isStop({ measure }: Restriction): boolean {
  return measure === "MEASURE_KILL" || measure === "MEASURE_PAUSE";
}

/** What is known about one run, or about any run that an agent may start. */
export class Standing extends Watchable {
  restrictions: Restriction[] = [];
  outage: OutageRule | undefined;
  /** Why the plane will not let this be watched. */
  rejection: FleetwardError | undefined;
  /** The plane has answered since this was last in doubt. */
  confirmed = false;
  outOfTouch = false;
  /** Names its subscription. Each one gets a new number, so that stale answers can be told apart. */
  handle: number | undefined;
  /** Those that are being followed. */
  readonly children = new Set<Standing>();
  #cancellation: AbortController | undefined;

  constructor(
    readonly source: Source,
    readonly agent?: Standing,
    readonly parent?: Standing,
  ) {
    super();
  }

  /** What ends the run, and cancels its work. */
  get kill(): KilledError | undefined {
    const killed = this.#order("MEASURE_KILL", "killed");
    if (killed || !this.outOfTouch) return killed;
    return new KilledError("out_of_touch", "stopped, as Fleetward's kill switch cannot be heard");
  }

  /** What keeps the run from acting. */
  get stop(): KilledError | PausedError | undefined {
    return this.kill ?? this.#order("MEASURE_PAUSE", "paused");
  }

  get stops(): Restriction[] {
    return this.restrictions.filter(isStop);
  }

  get signal(): AbortSignal {
    const cancellation = (this.#cancellation ??= new AbortController());
    const { kill } = this;
    if (kill) cancellation.abort(kill);
    return cancellation.signal;
  }

  knows(order: Restriction): boolean {
    return this.restrictions.some(({ id }) => id === order.id);
  }

  override changed(): void {
    const { kill } = this;
    if (kill) this.#cancellation?.abort(kill);
    else if (this.#cancellation?.signal.aborted) this.#cancellation = undefined;
    super.changed();
  }

  #order(measure: Restriction["measure"], code: string): FleetwardError | undefined {
    const order = this.restrictions.find((it) => it.measure === measure);
    return order && errorFromCode(code, `${code} by ${order.orderedBy}: ${order.reason}`);
  }
}
