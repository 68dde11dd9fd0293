import type { Connection } from "../connection.js";
import { asFailure, errorFromRejection } from "../errors.js";
import { Alarm, pause } from "../link/timing.js";
import type * as wire from "../wire.js";
import { fromJson } from "./json.js";
import type { WatchListener, WatchStream } from "./transport.js";

const IDLE_POLL = 1_000;
/** Runs that start close together share one new request. */
const LEAST_GAP = 50;
/** Keeps a request under the plane's 4 MiB. */
const RUNS_PER_REQUEST = 1_000;

type Post = (request: wire.WatchRequest, signal: AbortSignal) => Promise<Response>;

/**
 * The watch stream, made of rounds of requests. A request cannot be added to, so a new run takes a
 * new round. An open one keeps the process alive, so an idle process only polls.
 */
export class FetchWatch implements WatchStream {
  readonly ended: Promise<never>;
  readonly #connection: Connection;
  readonly #post: Post;
  readonly #listener: WatchListener;
  readonly #watched = new Map<number | undefined, wire.Watched>();
  /** Those that this round has not answered for. */
  readonly #unanswered = new Set<number | undefined>();
  readonly #added = new Alarm();
  #outdated = false;
  #round: AbortController | undefined;

  constructor(connection: Connection, post: Post, listener: WatchListener) {
    this.#connection = connection;
    this.#post = post;
    this.#listener = listener;
    listener.signal.addEventListener("abort", () => this.#round?.abort());
    this.ended = this.#keepWatching();
  }

  send({ add = [], remove = [] }: wire.WatchRequest): void {
    for (const handle of remove) this.#watched.delete(handle);
    for (const watched of add) this.#watched.set(watched.handle, watched);
    if (add.length > 0) {
      this.#outdated = true;
      this.#added.ring();
    }
    this.#endRoundIfDone();
  }

  async #keepWatching(): Promise<never> {
    for (;;) {
      await pause(LEAST_GAP);
      this.#listener.signal.throwIfAborted();
      await this.#watchRound();
      if (!this.#outdated) await this.#added.wait(IDLE_POLL);
    }
  }

  async #watchRound(): Promise<void> {
    const round = (this.#round = new AbortController());
    const watched = [...this.#watched.values()];
    this.#outdated = false;
    for (const { handle } of watched) this.#unanswered.add(handle);
    const requests = [];
    do {
      requests.push(this.#listen({ add: watched.splice(0, RUNS_PER_REQUEST) }, round.signal));
    } while (watched.length > 0);
    try {
      await Promise.all(requests);
    } catch (cause) {
      if (!round.signal.aborted) throw asFailure(cause);
    } finally {
      round.abort();
    }
  }

  async #listen(request: wire.WatchRequest, signal: AbortSignal): Promise<never> {
    for await (const line of lines(await this.#post(request, signal))) {
      const answer = fromJson(JSON.parse(line)) as wire.WatchResponse & { error?: wire.Rejection };
      if (answer.error) throw this.#connection.endOfStream(errorFromRejection(answer.error));
      for (const { handle } of answer.standings ?? []) this.#unanswered.delete(handle);
      this.#listener.hear(answer);
      this.#endRoundIfDone();
      signal.throwIfAborted();
    }
    throw asFailure("the watch ended");
  }

  #endRoundIfDone(): void {
    if (this.#unanswered.size === 0 && (this.#outdated || !this.#listener.isBusy())) {
      this.#round?.abort();
    }
  }
}

async function* lines(response: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of response.body ?? []) {
    const whole = (rest + decoder.decode(chunk as Uint8Array, { stream: true })).split("\n");
    rest = whole.pop() ?? "";
    yield* whole;
  }
}
