import {
  InvalidError,
  UnauthorizedError,
  UnavailableError,
  type FleetwardError,
} from "./errors.js";
import { nodeProcess, readText, variable } from "./host.js";
import { readCertificates, tlsFromEnvironment, type Certificates, type TlsFiles } from "./tls.js";

const DEFAULT_ADDRESS = "127.0.0.1:7420";
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export interface ConnectionOptions {
  /** `FLEETWARD_URL` by default, or else `127.0.0.1:7420`. */
  url?: string;
  /** `FLEETWARD_TOKEN` by default, or else, for a plane on this machine, its `agent.token`. */
  token?: string;
  /** For a token that is renewed: each call reads it. `FLEETWARD_TOKEN_FILE` by default. */
  tokenFile?: string;
  /** `FLEETWARD_CA`, `FLEETWARD_CLIENT_CERT` and `FLEETWARD_CLIENT_KEY` by default. */
  tls?: TlsFiles;
  /** Where `agent.token` is. `FLEETWARD_DATA` by default, or else the user's local data folder. */
  data?: string;
}

/** Where the plane is, and as whom to call it. */
export class Connection {
  readonly url: URL;
  /** Private, so that logging a client does not print them. */
  readonly #token: () => string;
  readonly #certificates: () => Certificates;
  readonly #hasTokenFile: boolean;
  readonly hasCertificates: boolean;

  constructor(options: ConnectionOptions) {
    this.url = parseAddress(options.url ?? variable("FLEETWARD_URL") ?? DEFAULT_ADDRESS);
    const { tokenFile, tls = tlsFromEnvironment() } = options;
    const token = options.token ?? (tokenFile ? undefined : variable("FLEETWARD_TOKEN"));
    const file = token === undefined ? (tokenFile ?? variable("FLEETWARD_TOKEN_FILE")) : undefined;
    this.#hasTokenFile = Boolean(file);
    if (file) {
      this.#token = following(() => checked(readText(file)));
    } else {
      const fixed = checked(token ?? storedToken(this.url, options.data));
      this.#token = () => fixed;
    }
    this.hasCertificates = Boolean(tls.ca ?? tls.cert);
    if (this.hasCertificates && this.url.protocol !== "https:") {
      const why = `certificates are given, so ${this.url.origin} must start with https://`;
      throw new InvalidError("invalid", why);
    }
    this.#certificates = following(() => readCertificates(tls));
  }

  get authorization(): string {
    return `Bearer ${this.#token()}`;
  }

  certificates(): Certificates {
    return this.#certificates();
  }

  /**
   * A stream ends when the token that opened it lapses. The file may well have a newer one, and
   * opening the next stream shows whether it has.
   */
  endOfStream(failure: FleetwardError): FleetwardError {
    const mayBeRenewed = this.#hasTokenFile && failure.code === "unauthenticated";
    return mayBeRenewed ? new UnavailableError("unavailable", failure.message) : failure;
  }

  endpoint(call: string): string {
    return `${this.url.origin}${this.url.pathname.replace(/\/$/, "")}/v1/${call}`;
  }
}

/** Reads now, and again at each use. While a file is being replaced, the last value serves. */
function following<Value>(read: () => Value): () => Value {
  let last = read();
  return () => {
    try {
      return (last = read());
    } catch {
      return last;
    }
  };
}

function checked(token: string): string {
  if (/^[!-~]+$/.test(token.trim())) return token.trim();
  throw noToken("the token is empty or has characters that no token has");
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
