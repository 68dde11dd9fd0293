// The provider interface, taken from `ai` so that it is the only peer dependency.

import type { wrapLanguageModel } from "ai";

export type Model = ReturnType<typeof wrapLanguageModel>;
export type CallOptions = Parameters<Model["doGenerate"]>[0];
export type GenerateResult = Awaited<ReturnType<Model["doGenerate"]>>;
export type StreamResult = Awaited<ReturnType<Model["doStream"]>>;
export type StreamPart = StreamResult["stream"] extends ReadableStream<infer Part> ? Part : never;
