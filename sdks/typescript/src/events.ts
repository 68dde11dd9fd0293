// What callers say about events and calls, and its form on the wire. Values are copied and made
// fit to encode here, so that neither a later change nor a bad one can spoil a whole batch.

import type { Cited, Claim } from "./beliefs.js";
import { InvalidError, messageOf } from "./errors.js";
import type * as wire from "./wire.js";

/** Token counts. The two totals include the other buckets. */
export interface Usage {
  inputTokens?: number;
  outputTokens?: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
}

/** What a call took and how good its answer was. */
export interface Measurements {
  usage?: Usage;
  /** Millionths of a US dollar. */
  costMicros?: number;
  /** From 0 (worst) to 1 (best). */
  quality?: number;
  /** Of each token of an answer. The plane scores them, unless `quality` is given. */
  logprobs?: readonly number[];
}

/** Where input comes from. It can only tighten what the policy says of the source. */
export interface Origin {
  /** The name of an outside input, such as `billing-webhook`. A result's source is its tool. */
  source?: string;
  trust?: "trusted" | "unrated" | "untrusted";
  sensitivity?: Contract["sensitivity"];
}

/** What the memory firewall should know of a result or an outside input. */
export interface Testimony {
  origin?: Origin;
  /** Statements for which it is the evidence. */
  claims?: readonly Claim[];
}

interface Described {
  args?: unknown;
  /** Joins a result to its call. */
  callId?: string;
  /** The model turn that issued the call. Calls of one turn are one attempt. */
  turn?: string;
  /** The run's new state, or the one that a checked call would enter. */
  state?: string;
  traceparent?: string;
}

export type EventKind =
  | "tool_call"
  | "tool_result"
  | "model_call"
  | "model_response"
  | "message"
  | "error"
  | "state_change"
  | "custom"
  | "observation";

/** One thing that an agent did. `args` and `result` are anything that `JSON.stringify` takes. */
export interface AgentEvent extends Described, Measurements, Testimony {
  kind: EventKind;
  tool?: string;
  model?: string;
  provider?: string;
  result?: unknown;
  ok?: boolean;
  durationMs?: number;
}

/** How consequential a call is. It can only tighten what the policy says of the tool. */
export interface Contract {
  /** From 0 (reads) to 5 (forbidden). */
  trustLevel?: number;
  reversibility?: "reversible" | "compensable" | "irreversible";
  blastRadius?: "call" | "run" | "project" | "external";
  sensitivity?: "public" | "internal" | "confidential" | "secret";
}

interface Checked extends Described {
  /** The most that the call is expected to take, for budgets to reserve. */
  usage?: Usage;
  costMicros?: number;
  /** Reads what the call relies on. An approval lapses if that has changed by the time it comes. */
  preconditions?: () => unknown;
  /** The beliefs on which the call relies. It is held if one is in doubt. */
  beliefs?: Cited | (() => Cited | PromiseLike<Cited>);
  /** The hold that this call comes back with, from a `HeldError`. */
  hold?: string;
}

export interface ToolCall extends Checked {
  tool: string;
  /** The call changes nothing, so it may go on during an outage. */
  readOnly?: boolean;
  contract?: Contract;
  /** The absolute path of the folder in which cleaning up is everyday work. */
  workingFolder?: string;
}

export interface ModelCall extends Checked {
  model: string;
  provider?: string;
}

export type Call = ToolCall | ModelCall;

const KINDS: Partial<Record<string, wire.EventKind>> = {
  tool_call: "EVENT_KIND_TOOL_CALL",
  tool_result: "EVENT_KIND_TOOL_RESULT",
  model_call: "EVENT_KIND_MODEL_CALL",
  model_response: "EVENT_KIND_MODEL_RESPONSE",
  message: "EVENT_KIND_MESSAGE",
  error: "EVENT_KIND_ERROR",
  state_change: "EVENT_KIND_STATE_CHANGE",
  custom: "EVENT_KIND_CUSTOM",
  observation: "EVENT_KIND_OBSERVATION",
} satisfies Record<EventKind, wire.EventKind>;

const MOST_MILLISECONDS = 2 ** 32 - 1;
/** The plane rejects an event with a higher count. */
const MOST_COUNTED = 2 ** 39;
const MOST_LOGPROBS = 1 << 16;
/** What providers write for "very unlikely". JSON has no infinity. */
const LOWEST_LOGPROB = -9999;

export function eventToWire(event: AgentEvent): wire.Event {
  let result, resultIncomplete;
  try {
    result = json(event.result);
  } catch (error) {
    [result, resultIncomplete] = [excuse(error), true];
  }
  return {
    kind: KINDS[event.kind] ?? "EVENT_KIND_CUSTOM",
    tool: text(event.tool),
    callId: text(event.callId),
    turn: text(event.turn),
    args: jsonOrExcuse(event.args),
    result,
    resultIncomplete,
    origin: event.origin ? originToWire(event.origin) : undefined,
    claims: event.claims?.map(claimToWire),
    ok: typeof event.ok === "boolean" ? event.ok : undefined,
    durationMs: milliseconds(event.durationMs),
    model: text(event.model),
    provider: text(event.provider),
    usage: event.usage ? usageToWire(event.usage) : undefined,
    costMicros: count(event.costMicros),
    quality: within(0, 1, event.quality),
    logprobs: event.logprobs
      ? Array.from(event.logprobs)
          .slice(0, MOST_LOGPROBS)
          .flatMap((logprob) => within(LOWEST_LOGPROB, 0, logprob) ?? [])
      : undefined,
    state: text(event.state),
    traceparent: text(event.traceparent),
  };
}

/** Throws if the arguments have no JSON form, since such a call cannot be judged. */
export function callToWire(
  call: Partial<ToolCall & ModelCall>,
  preconditions: unknown,
  beliefs: string[] | undefined,
): wire.Event {
  return {
    kind: call.tool === undefined ? "EVENT_KIND_MODEL_CALL" : "EVENT_KIND_TOOL_CALL",
    tool: text(call.tool),
    callId: text(call.callId),
    turn: text(call.turn),
    args: call.tool === undefined ? jsonOrExcuse(call.args) : json(call.args),
    readOnly: call.readOnly === true,
    model: text(call.model),
    provider: text(call.provider),
    usage: call.usage ? usageToWire(call.usage) : undefined,
    costMicros: count(call.costMicros),
    state: text(call.state),
    traceparent: text(call.traceparent),
    workingFolder: text(call.workingFolder),
    contract: call.contract ? contractToWire(call.contract) : undefined,
    preconditions: json(preconditions),
    beliefs: beliefs?.map((id) => text(id) ?? ""),
    hold: text(call.hold),
  };
}

export function identityToWire({ agent, version, labels, run }: wire.Identity): wire.Identity {
  const pairs = Object.entries(labels ?? {}).flatMap(([key, given]): [string, string][] => {
    const value = text(given);
    return value === undefined ? [] : [[key.toWellFormed(), value]];
  });
  return {
    agent: text(agent),
    version: text(version),
    labels: Object.fromEntries(pairs),
    run: text(run),
  };
}

function usageToWire(usage: Usage): wire.Usage {
  return {
    inputTokens: count(usage.inputTokens),
    outputTokens: count(usage.outputTokens),
    cacheReadTokens: count(usage.cacheReadTokens),
    cacheWriteTokens: count(usage.cacheWriteTokens),
    reasoningTokens: count(usage.reasoningTokens),
  };
}

function contractToWire(contract: Contract): wire.Contract {
  const { trustLevel, reversibility, blastRadius, sensitivity } = contract;
  return {
    trustLevel: count(within(0, 5, trustLevel)),
    reversibility: reversibility && `REVERSIBILITY_${upper(reversibility)}`,
    blastRadius: blastRadius && `BLAST_RADIUS_${upper(blastRadius)}`,
    sensitivity: sensitivity && `SENSITIVITY_${upper(sensitivity)}`,
  };
}

function originToWire({ source, trust, sensitivity }: Origin): wire.Origin {
  return {
    source: text(source),
    trust: trust && `TRUST_${upper(trust)}`,
    sensitivity: sensitivity && `SENSITIVITY_${upper(sensitivity)}`,
  };
}

function claimToWire({ subject, relation, object, many }: Claim): wire.Claim {
  return {
    subject: text(subject),
    relation: text(relation),
    object: text(object),
    many: many === true,
  };
}

function upper<Name extends string>(name: Name): Uppercase<Name> {
  return name.toUpperCase() as Uppercase<Name>;
}

export function text(value: unknown): string | undefined {
  if (typeof value === "string") return value.toWellFormed();
  return typeof value === "number" || typeof value === "boolean" ? String(value) : undefined;
}

export function milliseconds(value: unknown): number | undefined {
  return count(within(0, MOST_MILLISECONDS, value));
}

export function count(value: unknown): number | undefined {
  const number = within(0, MOST_COUNTED, value);
  return number && Math.round(number);
}

function within(least: number, most: number, value: unknown): number | undefined {
  if (typeof value !== "number" || Number.isNaN(value)) return undefined;
  return Math.min(Math.max(value, least), most);
}

function json(value: unknown): wire.Json | undefined {
  try {
    const text = stringify(value instanceof Error ? messageOf(value) : value);
    return text === undefined ? undefined : { text };
  } catch (cause) {
    const reason = `not JSON: ${messageOf(cause).split("\n", 1).join()}`;
    throw new InvalidError("invalid", reason, { cause });
  }
}

function stringify(value: unknown): string | undefined {
  try {
    // A replacer is slower, so only values that may need one pay for it.
    const text = JSON.stringify(value) as string | undefined;
    if (!text?.includes("{}")) return text;
  } catch {
    // It may hold a bigint.
  }
  return JSON.stringify(value, (_, it: unknown) => plain(it));
}

/** `JSON.stringify` throws on a bigint, and writes every `Map` and `Set` as `{}`. */
function plain(value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Set) return [...value];
  if (!(value instanceof Map)) return value;
  const hasNames = [...value.keys()].every((key) => typeof key === "string");
  return hasNames ? Object.fromEntries(value) : [...value];
}

/** Throws unless `args` still are what `call` was checked with. */
export function requireSameArgs(call: wire.Event, args: unknown): void {
  if (json(args)?.text === call.args?.text) return;
  throw new InvalidError("invalid", "the arguments changed while the call was being checked");
}

export function jsonOrExcuse(value: unknown): wire.Json | undefined {
  try {
    return json(value);
  } catch (error) {
    return excuse(error);
  }
}

/** Different values must not look like one result that keeps coming back. */
function excuse(error: unknown): wire.Json {
  return standIn(messageOf(error), crypto.randomUUID());
}

/**
 * Says why content is missing. The hash of `content` is in letters, since loop detection passes
 * over numbers and hex strings.
 */
export function standIn(why: string, content: string): wire.Json {
  let hash = 0x811c9dc5;
  for (let at = 0; at < content.length; at++) {
    hash = Math.imul(hash ^ content.charCodeAt(at), 0x01000193);
  }
  const letters = Array.from({ length: 8 }, (_, at) => "klmnopqrstuvwxyz"[(hash >> (at * 4)) & 15]);
  return { text: JSON.stringify(`[${why}, hash ${letters.join("")}]`) };
}
