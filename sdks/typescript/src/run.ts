import { AsyncLocalStorage } from "node:async_hooks";

import { beliefFromWire, idsOf, recalledFromWire } from "./beliefs.js";
import type { Belief, Claim, Recalled, RecallOptions } from "./beliefs.js";
import { HeldError, messageOf } from "./errors.js";
import type { KilledError, PausedError } from "./errors.js";
import { callToWire, count, eventToWire, identityToWire, jsonOrExcuse, text } from "./events.js";
import type { AgentEvent, Call, ModelCall, Origin, ToolCall } from "./events.js";
import { Source } from "./link/entry.js";
import type { Link } from "./link/link.js";
import { Question } from "./link/question.js";
import { Standing } from "./link/standing.js";
import { abortable, staysAlive } from "./link/timing.js";
import { Guidance, Permit } from "./permit.js";
import { readResponse, type Reading } from "./responses.js";
import type * as wire from "./wire.js";

/** The path from a root run down to a parent. It is plain JSON. */
export type Lineage = readonly wire.Identity[];

export interface RunOptions {
  /** A UUID by default. */
  id?: string;
  goal?: string;
  /** The parent's by default. */
  endUser?: string;
  /** Added to the agent's labels. */
  labels?: Record<string, string>;
  /** The current run by default. A run in another process is given by its lineage, none by `null`. */
  parent?: Run | Lineage | null;
}

export interface Lesson {
  claims: readonly Claim[];
  /** The input that they were read from. */
  evidence?: unknown;
  /** Where that came from. With none, the claims are the model's own. */
  origin?: Origin;
}

export interface CheckOptions {
  /** Gives up waiting for an approval, and aborts a guarded call. */
  signal?: AbortSignal;
  /** `false` throws a `HeldError` instead of waiting for a person. */
  waitForApproval?: boolean;
  /** Called when the wait for a person begins. */
  onHold?: (held: HeldError) => void;
}

export interface ModelOptions<Response> extends CheckOptions {
  /** Adds to what is read from the response, such as a `quality` of your own. */
  read?: (response: Response) => Reading;
}

export interface ToolContext {
  /** Aborts when the run is killed. */
  signal: AbortSignal;
  run: Run;
}

export interface ModelContext extends ToolContext {
  /** The one asked for, unless the run is rerouted. */
  model: string;
  /** Messages to add to the prompt. They come again if this call fails. */
  steers: string[];
}

const MOST_RECALLED = 10_000;

const current = new AsyncLocalStorage<Run>();

/** The innermost run that the caller is within. */
export function currentRun(): Run | undefined {
  return current.getStore();
}

/** One task or conversation of an agent. */
export class Run {
  readonly id: string;
  readonly #link: Link;
  readonly #standing: Standing;
  readonly #source: Source;
  readonly #takenSteers: string[] = [];
  /** The children made for other agents that act within this run. They end with it. */
  readonly #guests = new Map<Standing, Run>();
  #ended = false;

  /** @internal */
  constructor(link: Link, agent: Standing, options: RunOptions) {
    const { parent = currentRun() } = options;
    const elder = parent instanceof Run ? parent : undefined;
    const ancestors = parent instanceof Run ? parent.lineage : (parent ?? []);
    const { identity } = agent.source;
    const labels = { ...identity.labels, ...options.labels };
    this.id = options.id ?? crypto.randomUUID();
    this.#link = link;
    this.#source = new Source(
      identityToWire({ ...identity, labels, run: this.id }),
      ancestors.map(identityToWire),
      text(options.endUser) ?? (elder && elder.#source.endUser),
    );
    this.#standing = new Standing(this.#source, agent, elder && elder.#standing);
    link.start(this.#standing, text(options.goal));
  }

  /** Send this to another process, to be the `parent` of a run there. */
  get lineage(): Lineage {
    return structuredClone([...this.#source.ancestors, this.#source.identity]);
  }

  /** Aborts on a kill, but not on a pause. Once a kill is lifted, this is a fresh signal. */
  get signal(): AbortSignal {
    return this.#standing.signal;
  }

  /** The kill or pause that is known to bind this run. It costs no call. */
  get stopped(): KilledError | PausedError | undefined {
    return this.#standing.stop;
  }

  /** Queues an event. This never waits and never throws: a loss is reported as a gap in the run. */
  emit(event: AgentEvent): void {
    try {
      this.#link.emit(this.#source, eventToWire(event));
    } catch (error) {
      this.#link.outbox.lose(this.#source);
      this.#link.settings.onWarning(`an event cannot be read: ${messageOf(error)}`);
    }
  }

  /** Records an event and waits for the detectors. Throws if the run is then paused or killed. */
  async observe(event: AgentEvent): Promise<Guidance> {
    const question = new Question(this.#link, this.#standing, eventToWire(event));
    return new Guidance(await question.observe(), this.#takenSteers);
  }

  /**
   * Records input, and gives the belief that each claim is evidence for. During an outage this
   * throws, and the input is buffered.
   */
  async learn({ claims, evidence, origin }: Lesson): Promise<Belief[]> {
    const kind = origin ? "observation" : "custom";
    const event = eventToWire({ kind, result: evidence, origin, claims });
    const { beliefs = [] } = await new Question(this.#link, this.#standing, event).learn();
    return beliefs.map((it) => beliefFromWire(it));
  }

  /** The beliefs that this run may see, each with the claims that contradict it. */
  async recall({ subject, relation, limit }: RecallOptions = {}): Promise<Recalled[]> {
    const { recalled = [] } = await new Question(this.#link, this.#standing, {}).recall({
      agent: this.#source.identity.agent,
      run: this.#source.identity.run,
      endUser: this.#source.endUser,
      subject: text(subject),
      relation: text(relation),
      limit: count(limit && Math.min(limit, MOST_RECALLED)),
    });
    return recalled.map(recalledFromWire);
  }

  /** Asks before acting, and waits for approval if the call is held. Throws unless it may be made. */
  async check(call: Call, options: CheckOptions = {}): Promise<Permit> {
    const { signal, waitForApproval = true, onHold } = options;
    const callId = call.callId ?? this.#link.newId();
    const cited = typeof call.beliefs === "function" ? await call.beliefs() : call.beliefs;
    const beliefs = cited && idsOf(cited);
    for (let hold = call.hold; ;) {
      signal?.throwIfAborted();
      const preconditions = call.preconditions && (await call.preconditions());
      const event = callToWire({ ...call, callId, hold }, preconditions, beliefs);
      try {
        const clearance = await new Question(this.#link, this.#standing, event).check();
        return new Permit(clearance, this.#takenSteers, event, (outcome) => this.emit(outcome));
      } catch (refusal) {
        if (!(refusal instanceof HeldError && refusal.hold && waitForApproval)) throw refusal;
        hold = refusal.hold;
        onHold?.(refusal);
        await this.untilKilled((stop) => this.#link.awaitHold(refusal.hold, stop), signal);
      }
    }
  }

  /** Checks a tool call, makes it and records how it went. */
  async tool<Result>(
    call: ToolCall,
    execute: (context: ToolContext) => Result | PromiseLike<Result>,
    options: CheckOptions = {},
  ): Promise<Result> {
    const permit = await this.check(call, options);
    return this.perform(permit, options.signal, async (signal) => {
      permit.requireSameArgs(call.args);
      const result = await execute({ signal, run: this });
      permit.succeeded(result);
      return result;
    });
  }

  /** Checks a model call, makes it, and records the response with its usage and logprobs. */
  async model<Response>(
    call: ModelCall,
    complete: (context: ModelContext) => Response | PromiseLike<Response>,
    options: ModelOptions<Response> = {},
  ): Promise<Response> {
    const permit = await this.check(call, options);
    return this.perform(permit, options.signal, async (signal) => {
      const { model, steers } = permit;
      const response = await complete({ model, steers, signal, run: this });
      permit.takeSteers();
      let reading: Reading = {};
      try {
        reading = readResponse(response);
        reading = { ...reading, ...options.read?.(response) };
      } catch (error) {
        this.#link.settings.onWarning(`a response cannot be read: ${messageOf(error)}`);
      }
      permit.succeeded(reading.result, reading);
      return response;
    });
  }

  /**
   * Makes a permitted call, and records its failure. Work that ignores a kill still has its real
   * outcome recorded, although the caller has stopped waiting.
   * @internal
   */
  async perform<Result>(
    permit: Permit,
    signal: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    let working: Promise<Result> | undefined;
    try {
      return await this.untilKilled((stop) => (working = this.enter(() => work(stop))), signal);
    } catch (error) {
      if (working) working.catch((failure: unknown) => permit.failed(failure));
      else permit.failed(error);
      throw error;
    }
  }

  /** Does `work`. A kill, or `signal`, aborts the signal that it is given and rejects at once. */
  async untilKilled<Result>(
    work: (signal: AbortSignal) => Result | PromiseLike<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    const release = this.#link.standings.attend(this.#standing);
    const stop = new AbortController();
    const mindStops = () => {
      const reason: unknown = this.#standing.kill ?? signal?.reason;
      if (reason !== undefined) stop.abort(reason);
    };
    this.#standing.listeners.add(mindStops);
    signal?.addEventListener("abort", mindStops);
    try {
      mindStops();
      stop.signal.throwIfAborted();
      return await staysAlive(abortable(Promise.resolve(work(stop.signal)), stop.signal));
    } finally {
      signal?.removeEventListener("abort", mindStops);
      this.#standing.listeners.delete(mindStops);
      release();
    }
  }

  /** Waits until the run is not paused. Rejects if it is killed instead. */
  resumed(signal?: AbortSignal): Promise<void> {
    const standing = this.#standing;
    return this.untilKilled((stop) => standing.until(() => !standing.stop, stop), signal);
  }

  /** Calls `work` with this as the current run: tools count toward it, new runs are its children. */
  enter<Result>(work: (run: Run) => Result): Result {
    return current.run(this, work, this);
  }

  /** @internal Does the whole of the run's work, and ends it. */
  async complete<Result>(work: (run: Run) => Result | PromiseLike<Result>): Promise<Result> {
    const release = this.#link.standings.attend(this.#standing);
    try {
      // A process that was frozen may remember a kill that has since been lifted.
      if (this.stopped) await this.#link.confirmation(this.#standing);
      const result = await this.enter(work);
      this.end();
      return result;
    } catch (error) {
      this.fail(error);
      throw error;
    } finally {
      release();
    }
  }

  /** Records that the run ended well. Only its first end counts. */
  end(): void {
    this.#end(true);
  }

  /** Records that the run ended badly, and why. */
  fail(error: unknown): void {
    this.#end(false, jsonOrExcuse(messageOf(error)));
  }

  #end(ok?: boolean, result?: wire.Json): void {
    this.#ended = true;
    for (const guest of this.#guests.values()) guest.#end();
    this.#link.end(this.#standing, ok, result);
  }

  /**
   * The run that `agent` acts in from here. Were it another agent's, a kill of `agent` would miss.
   * @internal
   */
  runOf(agent: Standing, link: Link): Run {
    if (agent === this.#standing.agent) return this;
    const guest = this.#guests.get(agent) ?? new Run(link, agent, { parent: this });
    this.#guests.set(agent, guest);
    if (this.#ended) guest.#end();
    return guest;
  }

  /** @internal */
  warn(message: string): void {
    this.#link.settings.onWarning(message);
  }
}
