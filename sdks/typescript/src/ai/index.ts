import type { LanguageModel, ToolSet } from "ai";

import type { Agent } from "../agent.js";
import type { Run } from "../run.js";
import { guardModel, type ModelGuardOptions } from "./model.js";
import { guardTools, type ToolGuardOptions } from "./tools.js";

export interface GuardOptions<Tools extends ToolSet> extends ModelGuardOptions {
  /** By the tool's name. */
  tools?: ToolGuardOptions<Tools>;
}

/**
 * Puts a model and its tools under Fleetward, for `generateText`, `streamText` or `ToolLoopAgent`.
 * Given an agent, each call counts toward the run that it is made within.
 */
export function guard<Tools extends ToolSet = ToolSet>(
  owner: Agent | Run,
  { model, tools }: { model: LanguageModel; tools?: Tools },
  options: GuardOptions<NoInfer<Tools>> = {},
): { model: LanguageModel; tools?: Tools } {
  const runOf = () => ("currentRun" in owner ? owner.currentRun : owner);
  return {
    model: guardModel(runOf, model, options),
    ...(tools && { tools: guardTools(runOf, tools, options.tools ?? {}) }),
  };
}
