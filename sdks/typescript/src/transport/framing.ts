// gRPC's framing: each message follows a flag for compression and its length.

import type { BinaryWriter } from "@bufbuild/protobuf/wire";

export const GRPC_CONTENT_TYPE = "application/grpc";

export const Status = {
  ok: "0",
  invalidArgument: "3",
  permissionDenied: "7",
  outOfRange: "11",
  unimplemented: "12",
  internal: "13",
  unauthenticated: "16",
} as const;

const HEADER_BYTES = 5;
const MOST_MESSAGE_BYTES = 64 << 20;

export interface Codec<Message> {
  encode(message: Message): BinaryWriter;
  decode(bytes: Uint8Array): Message;
}

export function frame<Message>(codec: Codec<Message>, message: Message): Buffer {
  const body = codec.encode(message).finish();
  const framed = Buffer.allocUnsafe(HEADER_BYTES + body.length);
  framed.writeUInt8(0);
  framed.writeUInt32BE(body.length, 1);
  framed.set(body, HEADER_BYTES);
  return framed;
}

/** Cuts a stream's chunks into messages. */
export class Unframer {
  #rest: Buffer = Buffer.alloc(0);

  push(chunk: Buffer): Uint8Array[] {
    let bytes = this.#rest.length === 0 ? chunk : Buffer.concat([this.#rest, chunk]);
    const messages = [];
    while (bytes.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + bytes.readUInt32BE(1);
      if (bytes[0] !== 0 || end > MOST_MESSAGE_BYTES) {
        throw new Error("a gRPC message is compressed, too large or not one at all");
      }
      if (bytes.length < end) break;
      messages.push(bytes.subarray(HEADER_BYTES, end));
      bytes = bytes.subarray(end);
    }
    this.#rest = bytes;
    return messages;
  }
}
