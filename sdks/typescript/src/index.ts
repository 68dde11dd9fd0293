export * from "./api.js";
export { startPlane, type Plane, type PlaneOptions } from "./embedded.js";
export { Measure } from "./generated/fleetward/v1/decision.js";
export { connect } from "./grpc.js";
export {
  serveRemediator,
  type RemediateRequest,
  type RemediatorOptions,
  type RemediatorServer,
} from "./remediator.js";
