"""The API's messages. `generate.py` writes the other files of this package."""

from . import decision_pb2, event_pb2, gateway_pb2, hold_pb2, remediator_pb2

__all__ = ["decision_pb2", "event_pb2", "gateway_pb2", "hold_pb2", "remediator_pb2"]
