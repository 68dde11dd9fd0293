import { messageOf } from "./errors.js";
import { requireSameArgs } from "./events.js";
import type { AgentEvent, Measurements, Testimony } from "./events.js";
import type { Clearance } from "./link/question.js";
import type * as wire from "./wire.js";

/** Far more than are ever in force on one run. */
const REMEMBERED_STEERS = 64;

/** The remedies that a run should follow as it goes on. */
export class Guidance {
  /** The outage rule answered. The event is buffered, and is recorded later. */
  readonly unrecorded: boolean;
  /** The answer came before the detectors had read the run's events. */
  readonly detectorsBehind: boolean;
  readonly #restrictions: wire.Restriction[];
  readonly #takenSteers: string[];

  /** @internal */
  constructor(clearance: Clearance, takenSteers: string[]) {
    this.unrecorded = clearance.unrecorded;
    this.detectorsBehind = clearance.detectorsBehind;
    this.#restrictions = clearance.restrictions;
    this.#takenSteers = takenSteers;
  }

  /** The model to use instead of the usual one, for as long as the reroute lasts. */
  get reroutedModel(): string | undefined {
    return this.#restrictions.find((it) => it.measure === "MEASURE_REROUTE" && it.model)?.model;
  }

  /** Messages for the model that the run has not taken yet. */
  get steers(): string[] {
    return this.#untaken().map(({ message = "" }) => message);
  }

  /** As `steers`, and the run is not offered these again. */
  takeSteers(): string[] {
    const { steers } = this;
    this.#takenSteers.unshift(...this.#untaken().map(({ id = "" }) => id));
    this.#takenSteers.splice(REMEMBERED_STEERS);
    return steers;
  }

  #untaken(): wire.Restriction[] {
    return this.#restrictions.filter(
      ({ measure, id = "" }) => measure === "MEASURE_STEER" && !this.#takenSteers.includes(id),
    );
  }
}

/** Leave to make one call. Report how it went with `succeeded` or `failed`. */
export class Permit extends Guidance {
  /** For a model call, the model to use: the one asked for, unless the run is rerouted. */
  model: string;
  readonly #call: wire.Event;
  readonly #emit: (event: AgentEvent) => void;
  readonly #grantedAt = performance.now();
  #reported = false;

  /** @internal */
  constructor(
    clearance: Clearance,
    takenSteers: string[],
    call: wire.Event,
    emit: (event: AgentEvent) => void,
  ) {
    super(clearance, takenSteers);
    this.#call = call;
    this.#emit = emit;
    this.model = (call.tool ? undefined : this.reroutedModel) ?? call.model ?? "";
  }

  /** @internal The caller keeps the arguments, and may have changed them since the check. */
  requireSameArgs(args: unknown): void {
    requireSameArgs(this.#call, args);
  }

  /** Records the tool's result or the model's response. Only a call's first report counts. */
  succeeded(result: unknown, more?: Measurements & Testimony): void {
    this.#report(true, result, more);
  }

  failed(error: unknown, measurements?: Measurements): void {
    this.#report(false, messageOf(error), measurements);
  }

  #report(ok: boolean, result: unknown, more?: Measurements & Testimony): void {
    if (this.#reported) return;
    this.#reported = true;
    const { tool, callId, turn, provider, traceparent } = this.#call;
    this.#emit({
      kind: tool ? "tool_result" : "model_response",
      tool,
      callId,
      turn,
      model: this.model,
      provider,
      traceparent,
      ok,
      result,
      durationMs: performance.now() - this.#grantedAt,
      usage: more?.usage,
      costMicros: more?.costMicros,
      quality: more?.quality,
      logprobs: more?.logprobs,
      origin: more?.origin,
      claims: more?.claims,
    });
  }
}
