import type { CheckResponse, Rejection } from "./wire.js";

/** The base of every error that the SDK throws. `code` is stable; the message is for people. */
export class FleetwardError extends Error {
  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Stop the run. The code is `killed`, or `out_of_touch` when the kill switch cannot be heard. */
export class KilledError extends FleetwardError {
  override name = "KilledError";
}

/** Wait for `run.resumed()`, then ask again. */
export class PausedError extends FleetwardError {
  override name = "PausedError";
}

/** This call may not be made. The run may go on. */
export class DeniedError extends FleetwardError {
  override name = "DeniedError";

  constructor(
    code: string,
    message: string,
    readonly rule = "",
  ) {
    super(code, message);
  }
}

/** This call waits for a person's approval. Ask again with `hold` set. */
export class HeldError extends FleetwardError {
  override name = "HeldError";

  constructor(
    message: string,
    readonly hold: string,
    readonly deadline: Date | undefined,
  ) {
    super("held", message);
  }
}

/** Ask again later. The code is `unavailable` or `rate_limited`. */
export class UnavailableError extends FleetwardError {
  override name = "UnavailableError";
}

/** The token is missing, wrong, revoked or not for this agent. */
export class UnauthorizedError extends FleetwardError {
  override name = "UnauthorizedError";
}

/** The request is malformed or too large. Asking again will not help. */
export class InvalidError extends FleetwardError {
  override name = "InvalidError";
}

export function errorFromCode(code: string, reason: string, rule?: string): FleetwardError {
  switch (code) {
    case "killed":
      return new KilledError(code, reason);
    case "paused":
      return new PausedError(code, reason);
    case "unavailable":
    case "rate_limited":
      return new UnavailableError(code, reason);
    case "unauthenticated":
    case "forbidden":
      return new UnauthorizedError(code, reason);
    case "invalid":
    case "too_large":
      return new InvalidError(code, reason);
    default:
      return new DeniedError(code || "denied", reason, rule);
  }
}

export function errorFromRejection({ code = "", reason = "" }: Rejection): FleetwardError {
  return errorFromCode(code, reason);
}

/** Anything but a plain allow is a refusal, so a verdict from a newer plane fails safe. */
export function errorFromVerdict(answer: CheckResponse): FleetwardError | undefined {
  const { verdict, code = "", reason = "", rule, hold = "", deadline } = answer;
  if (verdict === "VERDICT_ALLOW") return undefined;
  if (verdict === "VERDICT_HOLD") return new HeldError(reason, hold, deadline);
  return errorFromCode(code, reason, rule);
}

/** A failure that the plane did not name is an outage. */
export function asFailure(cause: unknown): FleetwardError {
  if (cause instanceof FleetwardError) return cause;
  const root = cause instanceof Error ? (cause.cause ?? cause) : cause;
  return new UnavailableError("unavailable", `cannot reach Fleetward: ${messageOf(root)}`, {
    cause,
  });
}

export function noAnswer(): FleetwardError {
  return new UnavailableError("unavailable", "Fleetward did not answer in time");
}

export function messageOf(error: unknown): string {
  try {
    if (error instanceof Error) return error.message || error.name;
    return typeof error === "string" ? error : JSON.stringify(error ?? "failed");
  } catch {
    return "failed";
  }
}
