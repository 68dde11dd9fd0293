"""Enforces Fleetward in the OpenAI Agents SDK."""

from ._agents import guard
from ._model import GuardedModel

__all__ = ["GuardedModel", "guard"]
