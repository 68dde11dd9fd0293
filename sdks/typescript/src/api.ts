// What `fleetward` and `fleetward/fetch` both export.

export { Agent, type AgentOptions, type ToolOptions } from "./agent.js";
export type { Belief, Cited, Claim, Recalled, RecallOptions } from "./beliefs.js";
export { Client, type ClientOptions } from "./client.js";
export {
  DeniedError,
  FleetwardError,
  HeldError,
  InvalidError,
  KilledError,
  PausedError,
  UnauthorizedError,
  UnavailableError,
} from "./errors.js";
export type {
  AgentEvent,
  Call,
  Contract,
  EventKind,
  Measurements,
  ModelCall,
  Origin,
  Testimony,
  ToolCall,
  Usage,
} from "./events.js";
export { Guidance, Permit } from "./permit.js";
export { readResponse, type Reading } from "./responses.js";
export { currentRun, Run } from "./run.js";
export type {
  CheckOptions,
  Lesson,
  Lineage,
  ModelContext,
  ModelOptions,
  RunOptions,
  ToolContext,
} from "./run.js";
export type { Settings } from "./settings.js";
export type { TlsFiles } from "./tls.js";
