// A streamed Vercel AI SDK agent. It needs `fleetward serve`, and AI_GATEWAY_API_KEY for the model.

import { isStepCount, streamText, tool } from "ai";
import { connect } from "fleetward";
import { guard } from "fleetward/ai";
import { z } from "zod";

const inputSchema = z.object({ order: z.number() });
const statusOf = ({ order }) => ({ order, status: "paid" });
const tools = {
  lookup: tool({ description: "Find an order", inputSchema, execute: statusOf }),
  refund: tool({ description: "Refund an order", inputSchema, execute: () => "refunded" }),
};

const billing = connect().agent("billing");
const guarded = guard(
  billing,
  { model: "openai/gpt-5", tools },
  {
    tools: {
      lookup: { readOnly: true },
      refund: { preconditions: statusOf, onHold: (held) => console.log(held.message) },
    },
  },
);

const prompt = "Is order 7 paid?";
await billing.run({ goal: prompt }, async () => {
  const { textStream } = streamText({ ...guarded, prompt, stopWhen: isStepCount(20) });
  for await (const text of textStream) process.stdout.write(text);
});
