"""Why an agent must not go ahead."""

from ._proto import decision_pb2, gateway_pb2


class SetupError(Exception):
    """A client or an embedded plane cannot be set up. An unreachable plane is never the cause."""


class Refusal(Exception):
    """The call must not be made. The message is fit to show to a person or a model."""

    code = "denied"

    def __init__(self, reason: str, *, code: str = "", rule: str = "", hold: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.code = code or self.code
        self.rule = rule
        self.hold = hold


class Denied(Refusal):
    """This call is forbidden, and `code` says why. The run may go on."""


class Held(Refusal):
    """This call waits for a person's approval. Ask again with its `hold`."""

    code = "held"


class Paused(Refusal):
    """An operator or the gate has paused the run."""

    code = "paused"


class Killed(Refusal):
    """Stop the run."""

    code = "killed"


class OutOfTouch(Killed):
    """The kill switch has not been heard for too long, or the client is closed."""

    code = "out_of_touch"


class Unavailable(Refusal):
    """The plane cannot be reached, or cannot record the call. Ask again later."""

    code = "unavailable"


class RateLimited(Refusal):
    """Ask again later."""

    code = "rate_limited"


class Unauthorized(Refusal):
    """The token is wrong, revoked or not for this agent."""

    code = "unauthenticated"


class Invalid(Refusal):
    """The request is malformed or too large. Asking again will not help."""

    code = "invalid"


TRANSIENT = (Unavailable, RateLimited)
#: Refusals of one tool call, after which the model can be told and the run can go on.
RECOVERABLE = (Denied, Held, Invalid, *TRANSIENT)

_BY_CODE: dict[str, type[Refusal]] = {
    "killed": Killed,
    "paused": Paused,
    "unavailable": Unavailable,
    "rate_limited": RateLimited,
    "unauthenticated": Unauthorized,
    "forbidden": Unauthorized,
    "invalid": Invalid,
    "too_large": Invalid,
}


def from_code(code: str, reason: str) -> Refusal:
    return _BY_CODE.get(code, Denied)(reason, code=code)


def from_verdict(answer: gateway_pb2.CheckResponse) -> Refusal | None:
    """Anything but a plain allow is a refusal, so a verdict from a newer plane fails safe."""
    if answer.verdict == decision_pb2.VERDICT_ALLOW:
        return None
    is_hold = answer.verdict == decision_pb2.VERDICT_HOLD
    kind = Held if is_hold else _BY_CODE.get(answer.code, Denied)
    return kind(answer.reason, code=answer.code, rule=answer.rule, hold=answer.hold)


def told_to_model(refusal: Refusal) -> str:
    """What stands in for the result of a tool that did not run."""
    return f"The call was not made ({refusal.code}): {refusal.reason}"
