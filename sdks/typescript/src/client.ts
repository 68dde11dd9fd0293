import { Agent, type AgentOptions } from "./agent.js";
import type { Connection, ConnectionOptions } from "./connection.js";
import { identityToWire } from "./events.js";
import { flushOnExit } from "./exit.js";
import { Link } from "./link/link.js";
import { withDefaults, type Settings } from "./settings.js";
import type { Transport } from "./transport/transport.js";

export type ClientOptions = ConnectionOptions & Partial<Settings>;

const FLUSH_TIMEOUT = 5_000;

/** One connection and one buffer, for any number of agents and runs. Make one per process. */
export class Client {
  readonly #link: Link;
  readonly #agents = new Map<string, Agent>();
  readonly #forgetExit: () => void;

  /** @internal */
  constructor(connection: Connection, transport: Transport, options: ClientOptions) {
    this.#link = new Link(transport, withDefaults(options));
    this.#forgetExit = flushOnExit(this.#link, connection);
  }

  /** The same name, version and labels give the same agent. */
  agent(name: string, { version, labels }: AgentOptions = {}): Agent {
    const identity = identityToWire({ agent: name, version, labels });
    const key = JSON.stringify(identity);
    const agent = this.#agents.get(key) ?? new Agent(this.#link, identity);
    this.#agents.set(key, agent);
    return agent;
  }

  /** How many events did not fit in the buffer or were rejected. */
  get droppedEvents(): number {
    return this.#link.outbox.dropped;
  }

  /** Waits until the events so far are recorded. Rejects after `timeout` ms, and keeps them. */
  flush(timeout = FLUSH_TIMEOUT): Promise<void> {
    return this.#link.flush(timeout);
  }

  /** Wraps a serverless handler, so that each invocation flushes before the host can freeze it. */
  flushing<Args extends unknown[], Result>(
    handler: (...args: Args) => Result | PromiseLike<Result>,
  ): (...args: Args) => Promise<Result> {
    return async (...args) => {
      try {
        return await handler(...args);
      } finally {
        await this.#link.flushOrWarn();
      }
    };
  }

  /** Ends every run, flushes and disconnects. Rejects if events are left after `timeout` ms. */
  async close(timeout = FLUSH_TIMEOUT): Promise<void> {
    try {
      this.#link.endRuns();
      await this.#link.flush(timeout);
    } finally {
      this.#forgetExit();
      this.#link.close();
    }
  }
}
