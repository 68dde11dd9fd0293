import type { Cited } from "./beliefs.js";
import type { ToolCall } from "./events.js";
import { Source } from "./link/entry.js";
import type { Link } from "./link/link.js";
import { Standing } from "./link/standing.js";
import { currentRun, Run } from "./run.js";
import type { CheckOptions, RunOptions, ToolContext } from "./run.js";
import type * as wire from "./wire.js";

export interface AgentOptions {
  version?: string;
  labels?: Record<string, string>;
}

export interface ToolOptions<Args>
  extends
    Pick<ToolCall, "readOnly" | "contract" | "workingFolder" | "state">,
    Omit<CheckOptions, "signal"> {
  /** Reads what the call relies on. An approval lapses if that has changed by the time it comes. */
  preconditions?: (args: Args) => unknown;
  /** Gives the beliefs on which the call relies. It is held if one is in doubt. */
  beliefs?: (args: Args) => Cited | PromiseLike<Cited>;
}

type Work<Result> = (run: Run) => Result | PromiseLike<Result>;

/** A named kind of worker. */
export class Agent {
  readonly #link: Link;
  readonly #standing: Standing;
  #processRun: Run | undefined;

  /** @internal */
  constructor(link: Link, identity: wire.Identity) {
    this.#link = link;
    this.#standing = new Standing(new Source(identity, []));
    link.standings.follow(this.#standing);
  }

  /**
   * The run that the caller is within, or a child of it if it is another agent's. Outside any run,
   * one that this agent makes for the whole process.
   */
  get currentRun(): Run {
    return currentRun()?.runOf(this.#standing, this.#link) ?? (this.#processRun ??= this.start());
  }

  /** Does `work` as one run, a child of the current one. It ends when `work` returns or throws. */
  run<Result>(work: Work<Result>): Promise<Result>;
  run<Result>(options: RunOptions, work: Work<Result>): Promise<Result>;
  run<Result>(...given: [Work<Result>] | [RunOptions, Work<Result>]): Promise<Result> {
    const [options, work] = given.length === 1 ? [{}, given[0]] : given;
    return this.start(options).complete(work);
  }

  /** Starts a run that lasts until you call its `end` or `fail`. */
  start(options: RunOptions = {}): Run {
    return new Run(this.#link, this.#standing, options);
  }

  /** Wraps a tool, so that each call is checked, made and recorded in the current run. */
  tool<Args, Result>(
    name: string,
    execute: (args: Args, context: ToolContext) => Result | PromiseLike<Result>,
    options: ToolOptions<Args> = {},
  ): (args: Args, options?: CheckOptions) => Promise<Result> {
    return (args, overrides) =>
      this.currentRun.tool(toolCall(name, args, options), (context) => execute(args, context), {
        ...options,
        ...overrides,
      });
  }
}

export function toolCall<Args>(tool: string, args: Args, options: ToolOptions<Args>): ToolCall {
  const { readOnly, contract, workingFolder, state, preconditions: read, beliefs: cite } = options;
  const preconditions = read && (() => read(args));
  const beliefs = cite && (() => cite(args));
  return { tool, args, readOnly, contract, workingFolder, state, preconditions, beliefs };
}
