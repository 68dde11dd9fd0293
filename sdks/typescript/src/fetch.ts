import { Client, type ClientOptions } from "./client.js";
import { Connection } from "./connection.js";
import { FetchTransport } from "./transport/fetch.js";

export * from "./api.js";

/** Makes a client that needs only `fetch`. The plane need not be up yet. */
export function connect(options: ClientOptions = {}): Client {
  const connection = new Connection(options);
  return new Client(connection, new FetchTransport(connection), options);
}
