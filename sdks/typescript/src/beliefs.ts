// What an agent claims, and what it believes.

import type * as wire from "./wire.js";

/** One statement, such as (`Acme`, `bank`, `Northbank`). */
export interface Claim {
  subject: string;
  relation: string;
  object: string;
  /** The subject may have several such objects, so another one contradicts nothing. */
  many?: boolean;
}

/** A claim that the agent has evidence for. */
export interface Belief {
  id: string;
  claim: Claim;
  truth: "unverified" | "supported" | "contradicted" | "superseded";
  retrieval: "hidden" | "restricted" | "normal" | "privileged_only" | "blocked";
  security: "clean" | "suspicious" | "quarantined" | "malicious";
  freshness: "fresh" | "stale" | "expired";
  confidence: number;
}

export interface Recalled {
  belief: Belief;
  /** Its confidence is under 0.5. */
  uncertain: boolean;
  /** Other objects that were claimed for its subject and relation. Do not act on them. */
  contradictions: Belief[];
}

/** Case and surrounding space do not count. */
export interface RecallOptions {
  subject?: string;
  relation?: string;
  /** 100 by default. */
  limit?: number;
}

/** Beliefs, or their ids. */
export type Cited = readonly (Belief | Recalled | string)[];

export function idsOf(cited: Cited): string[] {
  return cited.map((it) => (typeof it === "string" ? it : ("belief" in it ? it.belief : it).id));
}

export function beliefFromWire(belief: wire.Belief = {}): Belief {
  const { id = "", confidence = 0 } = belief;
  const { subject = "", relation = "", object = "", many = false } = belief.claim ?? {};
  const state = <Axis extends "truth" | "retrieval" | "security" | "freshness">(axis: Axis) =>
    (belief[axis] ?? "").replace("BELIEF_STATE_", "").toLowerCase() as Belief[Axis];
  return {
    id,
    claim: { subject, relation, object, many },
    truth: state("truth"),
    retrieval: state("retrieval"),
    security: state("security"),
    freshness: state("freshness"),
    confidence,
  };
}

export function recalledFromWire(recalled: wire.Recalled): Recalled {
  const { belief, uncertain = false, contradictions = [] } = recalled;
  return {
    belief: beliefFromWire(belief),
    uncertain,
    contradictions: contradictions.map((it) => beliefFromWire(it)),
  };
}
