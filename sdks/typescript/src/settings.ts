/** The limits of a client. Times are in milliseconds. */
export interface Settings {
  /** The most events that wait to be sent. Later ones are dropped and reported as a gap. */
  bufferEvents: number;
  /** The same bound, in bytes. */
  bufferBytes: number;
  /** How long a check waits for the plane before the outage rule answers. */
  checkTimeout: number;
  /** How long the plane's heartbeat may be missing before the connection is replaced. */
  heartbeatTimeout: number;
  /** How long runs may go on without hearing the kill switch. */
  silenceLimit: number;
  /** How long an exiting process waits for unsent events. */
  exitTimeout: number;
  /** Hears of trouble that is not thrown, such as dropped events. */
  onWarning: (message: string) => void;
}

export function withDefaults({
  bufferEvents = 50_000,
  bufferBytes = 64 << 20,
  checkTimeout = 5_000,
  heartbeatTimeout = 5_000,
  silenceLimit = 300_000,
  exitTimeout = 2_000,
  onWarning = (message) => console.warn(`fleetward: ${message}`),
}: Partial<Settings>): Settings {
  return {
    bufferEvents,
    bufferBytes,
    checkTimeout,
    heartbeatTimeout,
    silenceLimit,
    exitTimeout,
    onWarning(message) {
      try {
        onWarning(message);
      } catch {
        // A broken logger must not break the agent, or the loops that guard it.
      }
    },
  };
}
