"""An event between the agent and the plane."""

import hashlib
import time

from .._proto.event_pb2 import EVENT_KIND_RUN_ENDED, Event, Identity, Lineage

#: Leaves room in a request of 4 MiB for the events that a check carries.
MAX_EVENT_BYTES = 3 << 20
#: Covers the tags, lengths and counters that sending adds to an event.
_FRAMING_BYTES = 64
_MAX_UINT32 = 2**32 - 1
_HEX_TO_LETTERS = str.maketrans("0123456789abcdef", "klmnopqrstuvwxyz")


class Source:
    """The run that events come from, or an agent with no run."""

    def __init__(self, identity: Identity, lineage: Lineage, end_user: str = "") -> None:
        self.identity = identity
        self.lineage = lineage
        self.end_user = end_user
        #: What all its events have in common. Protobuf merges messages that are joined as bytes.
        self.header = Event(
            agent=identity.agent,
            version=identity.version,
            labels=identity.labels,
            run=identity.run,
            lineage=lineage,
            end_user=end_user,
        ).SerializeToString()
        #: Events that were lost, and that no later event reports yet.
        self.gap = 0


class Entry:
    __slots__ = ("_body", "_happened", "dropped_before", "ends_run", "size", "source")

    def __init__(self, source: Source, event: Event) -> None:
        self.source = source
        self.ends_run = event.kind == EVENT_KIND_RUN_ENDED
        self.dropped_before = 0
        self._body = event.SerializeToString()
        self._happened = time.monotonic()
        #: No less than it takes up in a request.
        self.size = len(self._body) + len(source.header) + _FRAMING_BYTES

    @classmethod
    def shrunk_to_fit(cls, source: Source, event: Event) -> "Entry":
        """Replaces content that is too large to send, the largest first."""
        entry = cls(source, event)
        if entry.size > MAX_EVENT_BYTES:
            result = event.result
            for content in sorted((event.args, result), key=lambda it: -len(it.text)):
                if entry.size > MAX_EVENT_BYTES and content.text:
                    event.result_incomplete |= content is result
                    content.text = _stand_in(content.text.encode())
                    entry = cls(source, event)
        return entry

    def write_to(self, outgoing: Event) -> None:
        outgoing.MergeFromString(self.source.header + self._body)
        outgoing.buffered_ms = min(int((time.monotonic() - self._happened) * 1000), _MAX_UINT32)
        if self.dropped_before:
            outgoing.dropped_before = min(self.dropped_before, _MAX_UINT32)


def _stand_in(content: bytes) -> str:
    """None of the content is kept, since a secret cut in two would get past redaction.

    The hash keeps different values from looking like a loop.
    """
    letters = in_letters(hashlib.sha256(content).hexdigest()[:16])
    return f'"[{len(content)} bytes not sent, hash {letters}]"'


def in_letters(hex: str) -> str:
    """Loop detection passes over hex strings, which are mostly request ids."""
    return hex.translate(_HEX_TO_LETTERS)
