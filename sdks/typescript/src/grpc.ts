import { Client, type ClientOptions } from "./client.js";
import { Connection } from "./connection.js";
import { GrpcTransport } from "./transport/grpc.js";

/** Makes a client that speaks gRPC. The plane need not be up yet. */
export function connect(options: ClientOptions = {}): Client {
  const connection = new Connection(options);
  return new Client(connection, new GrpcTransport(connection), options);
}
