import { execFile, type ExecFileOptions } from "node:child_process";

import { PACKAGE, PATIENCE } from "./site.js";

export interface Finished {
  /** The exit status, or the signal that ended a process that would not exit. */
  status: unknown;
  stdout: string;
  stderr: string;
}

export function execute(file: string, args: string[], options: ExecFileOptions): Promise<Finished> {
  return new Promise((resolve) => {
    const settings = { cwd: PACKAGE, timeout: PATIENCE, ...options, encoding: "utf8" as const };
    execFile(file, args, settings, (error, stdout, stderr) => {
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr });
    });
  });
}

export function runScript(source: string, env: NodeJS.ProcessEnv): Promise<Finished> {
  return execute(process.execPath, ["--input-type=module", "--eval", source], { env });
}
