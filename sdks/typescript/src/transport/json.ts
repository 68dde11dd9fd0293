// The JSON form of the messages: snake_case fields, lower-case enum names, `Json` as the value itself.

import type * as wire from "../wire.js";

const CONTENT = new Set(["args", "result", "preconditions"]);

/** By field, what its enum's names start with. */
const ENUMS = new Map([
  ["kind", "EVENT_KIND_"],
  ["verdict", "VERDICT_"],
  ["measure", "MEASURE_"],
  ["outage", "OUTAGE_RULE_"],
  ["reversibility", "REVERSIBILITY_"],
  ["blastRadius", "BLAST_RADIUS_"],
  ["sensitivity", "SENSITIVITY_"],
  ["trust", "TRUST_"],
  ["truth", "BELIEF_STATE_"],
  ["retrieval", "BELIEF_STATE_"],
  ["security", "BELIEF_STATE_"],
  ["freshness", "BELIEF_STATE_"],
]);

export function toJson(message: object): string {
  const fields = [];
  for (const [name, value] of Object.entries(message) as [string, unknown][]) {
    if (value !== undefined) fields.push(`"${snakeCase(name)}":${fieldToJson(name, value)}`);
  }
  return `{${fields.join(",")}}`;
}

function fieldToJson(name: string, value: unknown): string {
  if (CONTENT.has(name)) return (value as wire.Json).text ?? "null";
  if (Array.isArray(value)) return `[${value.map((item) => fieldToJson(name, item)).join(",")}]`;
  if (typeof value === "object" && value && name !== "labels") return toJson(value);
  const prefix = ENUMS.get(name);
  return JSON.stringify(prefix ? String(value).slice(prefix.length).toLowerCase() : value);
}

/** Reads the fields that the SDK uses. An answer's content is not among them. */
export function fromJson(value: unknown, name = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => fromJson(item, name));
  if (typeof value === "string") {
    const prefix = ENUMS.get(name);
    if (prefix) return prefix + value.toUpperCase();
    return name === "deadline" || name.endsWith("At") ? new Date(value) : value;
  }
  if (typeof value !== "object" || !value || name === "labels" || CONTENT.has(name)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [camelCase(key), fromJson(field, camelCase(key))]),
  );
}

function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

function camelCase(name: string): string {
  return name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}
