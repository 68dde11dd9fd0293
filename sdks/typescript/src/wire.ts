// Types alone, so that `fleetward/fetch` loads no protobuf code.
export type * from "./generated/fleetward/v1/decision.js";
export type * from "./generated/fleetward/v1/event.js";
export type * from "./generated/fleetward/v1/gateway.js";
export type * from "./generated/fleetward/v1/hold.js";
export type * from "./generated/fleetward/v1/memory.js";
export type * from "./generated/fleetward/v1/remediator.js";
