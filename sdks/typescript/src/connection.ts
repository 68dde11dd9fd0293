import { InvalidError, UnauthorizedError } from "./errors.js";
import { nodeProcess, variable } from "./host.js";

const DEFAULT_ADDRESS = "127.0.0.1:7420";
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export interface ConnectionOptions {
  /** `FLEETWARD_URL` by default, or else `127.0.0.1:7420`. */
  url?: string;
  /** `FLEETWARD_TOKEN` by default, or else, for a plane on this machine, its `agent.token`. */
  token?: string;
  /** Where `agent.token` is. `FLEETWARD_DATA` by default, or else the user's local data folder. */
  data?: string;
}

/** Where the plane is, and as whom to call it. */
export class Connection {
  readonly url: URL;
  /** Private, so that logging a client does not print it. */
  readonly #token: string;

  constructor(options: ConnectionOptions) {
    this.url = parseAddress(options.url ?? variable("FLEETWARD_URL") ?? DEFAULT_ADDRESS);
    const token = options.token ?? variable("FLEETWARD_TOKEN");
    this.#token = (token ?? storedToken(this.url, options.data)).trim();
    if (!/^[!-~]+$/.test(this.#token)) {
      throw noToken("the token is empty or has characters that no token has");
    }
  }

  get authorization(): string {
    return `Bearer ${this.#token}`;
  }

  endpoint(call: string): string {
    return `${this.url.origin}${this.url.pathname.replace(/\/$/, "")}/v1/${call}`;
  }
}

function parseAddress(address: string): URL {
  const whole = address.includes("://") ? address : `http://${address}`;
  if (/^https?:/i.test(whole) && URL.canParse(whole)) return new URL(whole);
  throw new InvalidError("invalid", `\`${address}\` is not an address such as ${DEFAULT_ADDRESS}`);
}

/** A token that was never given is never sent to another machine. */
function storedToken(url: URL, data: string | undefined): string {
  if (!nodeProcess || !LOOPBACK.test(url.hostname)) {
    throw noToken(`no token for ${url.origin}; set FLEETWARD_TOKEN`);
  }
  const folder = data ?? variable("FLEETWARD_DATA") ?? `${localDataFolder(nodeProcess)}/fleetward`;
  const file = `${folder}/agent.token`;
  try {
    return nodeProcess.getBuiltinModule("node:fs").readFileSync(file, "utf8");
  } catch (cause) {
    const remedy = "start `fleetward serve`, or set FLEETWARD_DATA or FLEETWARD_TOKEN";
    throw noToken(`cannot read a token from ${file}; ${remedy}`, cause);
  }
}

function localDataFolder(node: NodeJS.Process): string {
  const home = node.getBuiltinModule("node:os").homedir();
  if (node.platform === "win32") return variable("LOCALAPPDATA") ?? `${home}/AppData/Local`;
  if (node.platform === "darwin") return `${home}/Library/Application Support`;
  return variable("XDG_DATA_HOME") ?? `${home}/.local/share`;
}

function noToken(reason: string, cause?: unknown): UnauthorizedError {
  return new UnauthorizedError("unauthenticated", reason, { cause });
}
