// What the runtime offers. Edge runtimes have part of `process` or none of it.

/** The process, where there is a whole one: with files, child processes and an exit. */
export const nodeProcess =
  typeof process !== "undefined" && "getBuiltinModule" in process ? process : undefined;

export function variable(name: string): string | undefined {
  const value = typeof process === "undefined" ? undefined : process.env[name];
  return value === "" ? undefined : value;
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
