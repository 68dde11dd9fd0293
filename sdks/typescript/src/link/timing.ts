// Waiting. A wait that a caller awaits keeps the process alive; one in the background never does.

import { noAnswer } from "../errors.js";

const LONGEST_TIMER = 2 ** 31 - 1;
/** A timer that is this late was held up by the process, not by the plane. */
const LATE = 50;

/** Edge runtimes give a number, and nothing there waits for timers. */
export function inBackground<Timer extends { unref?: () => unknown }>(timer: Timer): Timer {
  timer.unref?.();
  return timer;
}

export function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => inBackground(setTimeout(resolve, milliseconds)));
}

export async function staysAlive<Result>(work: Promise<Result>): Promise<Result> {
  const timer = setInterval(() => undefined, LONGEST_TIMER);
  try {
    return await work;
  } finally {
    clearInterval(timer);
  }
}

/** Rejects as soon as `signal` aborts, whatever `work` does. */
export function abortable<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).then(() => signal.removeEventListener("abort", abort));
  });
}

interface Patience {
  background?: boolean;
  /** Gives up sooner. */
  signal?: AbortSignal;
}

/** Aborts the signal that `work` is given after `milliseconds`. */
export async function withDeadline<Result>(
  milliseconds: number,
  work: (signal: AbortSignal) => Promise<Result>,
  { background = false, signal }: Patience = {},
): Promise<Result> {
  signal?.throwIfAborted();
  const deadline = new AbortController();
  const expire = () => deadline.abort(signal?.reason ?? noAnswer());
  const after = (delay: number, act: () => void) => {
    const timer = setTimeout(act, Math.min(delay, LONGEST_TIMER));
    return background ? inBackground(timer) : timer;
  };
  const due = performance.now() + milliseconds;
  let timer = after(milliseconds, () => {
    // A blocked or frozen process has not had the chance to read its answer.
    if (performance.now() - due > LATE) timer = after(milliseconds, expire);
    else expire();
  });
  signal?.addEventListener("abort", expire);
  try {
    return await work(deadline.signal);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", expire);
  }
}

/** A wait in the background that can be cut short. */
export class Alarm {
  #wake: (() => void) | undefined;

  wait(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = inBackground(setTimeout(() => this.ring(), milliseconds));
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  ring(): void {
    this.#wake?.();
    this.#wake = undefined;
  }
}

/** Doubling waits, jittered so that a fleet does not come back all at once. */
export class Backoff {
  #failures = 0;

  /** Whether the last attempt worked. Only the first failure in a row is worth a warning. */
  get isFresh(): boolean {
    return this.#failures === 0;
  }

  /** One ended stream is routine, but a second in a row is news. */
  get hasFailedOnce(): boolean {
    return this.#failures === 1;
  }

  next(): number {
    return Math.min(50 * 2 ** this.#failures++, 2_000) * (0.5 + Math.random() / 2);
  }

  reset(): void {
    this.#failures = 0;
  }
}

/** Something that changes, and can be waited on. */
export class Watchable {
  readonly listeners = new Set<() => void>();

  changed(): void {
    for (const listener of [...this.listeners]) listener();
  }

  async until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    if (condition()) return;
    let listener = () => undefined;
    const reached = new Promise<void>((resolve) => {
      listener = () => void (condition() && resolve());
    });
    this.listeners.add(listener);
    try {
      await abortable(reached, signal);
    } finally {
      this.listeners.delete(listener);
    }
  }
}
