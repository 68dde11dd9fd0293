import { InvalidError } from "./errors.js";
import { readText, variable } from "./host.js";

/** Paths of PEM files. */
export interface TlsFiles {
  /** Who must have signed the other end's certificate. A client's default is the public CAs. */
  ca?: string | undefined;
  cert?: string | undefined;
  /** `cert` by default, which may hold its key too. */
  key?: string | undefined;
}

/** What the files hold, as Node takes it. */
export type Certificates = Partial<Record<keyof TlsFiles, string>>;

export function tlsFromEnvironment(): TlsFiles {
  return {
    ca: variable("FLEETWARD_CA"),
    cert: variable("FLEETWARD_CLIENT_CERT"),
    key: variable("FLEETWARD_CLIENT_KEY"),
  };
}

export function readCertificates({ ca, cert, key }: TlsFiles): Certificates {
  return {
    ...(ca && { ca: pem(ca, "CERTIFICATE") }),
    ...(cert && { cert: pem(cert, "CERTIFICATE"), key: pem(key ?? cert, "PRIVATE KEY") }),
  };
}

function pem(file: string, label: string): string {
  const text = readText(file);
  if (text.includes(`${label}-----`)) return text;
  throw new InvalidError("invalid", `${file} holds no ${label} in PEM`);
}
