"""What an agent gets when it may go ahead."""

import logging
import time
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, Unpack

from . import _responses
from ._content import describe
from ._events import Outcome
from ._link.question import Clearance
from ._proto.decision_pb2 import MEASURE_REROUTE, MEASURE_STEER
from ._proto.event_pb2 import EVENT_KIND_MODEL_CALL, Event

if TYPE_CHECKING:
    from ._run import Run

log = logging.getLogger("fleetward")

#: What a call's outcome has in common with it.
_ECHOED = ("tool", "call_id", "turn", "read_only", "provider", "traceparent")


class Guidance:
    """The remedies that a run should follow as it goes on."""

    def __init__(self, run: "Run", clearance: Clearance) -> None:
        self._run = run
        self._restrictions = clearance.restrictions
        #: The outage rule answered. The event is buffered, and is recorded later.
        self.unrecorded = clearance.unrecorded
        #: The answer came before the detectors had read the run's events.
        self.detectors_behind = clearance.detectors_behind

    def take_steers(self) -> list[str]:
        """Messages for the model. The run gets each once; until then it is offered again."""
        steers = (order for order in self._restrictions if order.measure == MEASURE_STEER)
        return [steer.message for steer in steers if self._run._take_steer(steer.id)]

    @property
    def rerouted_model(self) -> str | None:
        """The model to use instead of the usual one, for as long as the reroute lasts."""
        reroutes = (order for order in self._restrictions if order.measure == MEASURE_REROUTE)
        return next((order.model for order in reroutes if order.model), None)


class Permit(Guidance):
    """Leave to make one call, and the means to say how it went. Only the first report counts.

    As a context manager, it reports an exception as the call's failure, and otherwise a success.
    """

    def __init__(self, run: "Run", clearance: Clearance, call: Event) -> None:
        super().__init__(run, clearance)
        self._call = call
        self._granted = time.monotonic()
        self._reported = False

    @property
    def model(self) -> str:
        """For a model call, the model to use: the one asked for, unless the run is rerouted."""
        return self._call.model and (self.rerouted_model or self._call.model)

    def succeeded(self, result: object = None, **outcome: Unpack[Outcome]) -> None:
        """Usage and logprobs are read from an OpenAI, Anthropic or Gemini response."""
        fields: dict[str, Any] = {"result": result}
        if self._call.kind == EVENT_KIND_MODEL_CALL:
            try:
                fields = _responses.read(result)
            except Exception:
                log.warning("cannot read a model's response; reporting it whole", exc_info=True)
        self._report({"ok": True, **fields, **outcome})

    def failed(self, error: object, **outcome: Unpack[Outcome]) -> None:
        self._report({"ok": False, "result": describe(error), **outcome})

    def _report(self, fields: dict[str, Any]) -> None:
        if self._reported:
            return
        self._reported = True
        fields.setdefault("duration_ms", int((time.monotonic() - self._granted) * 1000))
        fields.update((name, value) for name in _ECHOED if (value := getattr(self._call, name)))
        if self._call.kind == EVENT_KIND_MODEL_CALL:
            self._run.emit("model_response", model=self.model, **fields)
        else:
            self._run.emit("tool_result", **fields)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error is None:
            self.succeeded()
        elif isinstance(error, Exception):
            self.failed(error)
        else:
            # Cancelled or interrupted: nobody knows how the call would have gone.
            self._report({"result": describe(error)})
