// An agent that is stuck: it is steered, takes no notice, and is paused.
// It starts a plane of its own, from FLEETWARD_BIN or the PATH.

import { FleetwardError, PausedError, startPlane } from "fleetward";

const plane = await startPlane();
const billing = plane.connect().agent("billing", { version: "1.4" });

const unlock = billing.tool("unlock", ({ order }) => {
  throw new Error(`order ${order} is locked`);
});

/** Stands in for a model that has only one idea. */
function think({ steers }) {
  for (const steer of steers) console.log(`steered: ${steer}`);
  return { order: 7 };
}

try {
  await billing.run({ goal: "Refund order 7" }, async (run) => {
    for (let step = 1; step <= 20; step++) {
      const args = await run.model({ model: "gpt-5" }, think);
      await unlock(args).catch((error) => {
        if (error instanceof FleetwardError) throw error;
        console.log(`step ${step}: ${error.message}`);
      });
    }
  });
} catch (error) {
  if (!(error instanceof PausedError)) throw error;
  console.log(error.message);
}
