// What the runtime offers. Edge runtimes have part of `process` or none of it.

import { InvalidError, messageOf } from "./errors.js";

/** The process, where there is a whole one: with files, child processes and an exit. */
export const nodeProcess =
  typeof process !== "undefined" && "getBuiltinModule" in process ? process : undefined;

export function variable(name: string): string | undefined {
  const value = typeof process === "undefined" ? undefined : process.env[name];
  return value === "" ? undefined : value;
}

/** Less any byte order mark. */
export function readText(file: string): string {
  try {
    if (!nodeProcess) throw new Error("this runtime has no files");
    const text = nodeProcess.getBuiltinModule("node:fs").readFileSync(file, "utf8");
    return text.replace(/^\uFEFF/, "");
  } catch (cause) {
    throw new InvalidError("invalid", `cannot read ${file}: ${messageOf(cause)}`, { cause });
  }
}

/** Names this process to the operator. */
export function instanceName(): string {
  if (!nodeProcess) return "serverless";
  return `${nodeProcess.getBuiltinModule("node:os").hostname()}:${nodeProcess.pid}`;
}

export const byteLength: (text: string) => number =
  typeof Buffer === "undefined"
    ? (text) => new TextEncoder().encode(text).length
    : (text) => Buffer.byteLength(text);
