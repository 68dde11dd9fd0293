"""What an agent claims, and what it believes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from ._proto import memory_pb2


class Claim(NamedTuple):
    """One statement, such as `Claim("Acme", "bank", "Northbank")`."""

    subject: str
    relation: str
    object: str
    #: The subject may have several such objects, so another one contradicts nothing.
    many: bool = False


@dataclass(frozen=True)
class Belief:
    """A claim that the agent has evidence for. Its four states are names, such as `supported`."""

    id: str
    claim: Claim
    truth: str
    retrieval: str
    security: str
    freshness: str
    confidence: float

    @classmethod
    def _of(cls, belief: memory_pb2.Belief) -> Self:
        def name(state: int) -> str:
            return memory_pb2.BeliefState.Name(state).removeprefix("BELIEF_STATE_").lower()

        claim = belief.claim
        return cls(
            id=belief.id,
            claim=Claim(claim.subject, claim.relation, claim.object, claim.many),
            truth=name(belief.truth),
            retrieval=name(belief.retrieval),
            security=name(belief.security),
            freshness=name(belief.freshness),
            confidence=belief.confidence,
        )


@dataclass(frozen=True)
class Recalled:
    belief: Belief
    #: Its confidence is under 0.5.
    uncertain: bool
    #: Other objects that were claimed for its subject and relation. Do not act on them.
    contradictions: tuple[Belief, ...]

    @classmethod
    def _of(cls, recalled: memory_pb2.Recalled) -> Self:
        contradictions = tuple(map(Belief._of, recalled.contradictions))
        return cls(Belief._of(recalled.belief), recalled.uncertain, contradictions)
