"""A model that asks first, follows steers and reroutes, and reports its usage."""

import functools
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, nullcontext
from typing import Any

from agents import Model, ModelProvider, ModelResponse, ModelSettings, MultiProvider
from agents.items import TResponseInputItem, TResponseStreamEvent
from agents.models import get_default_model, get_default_model_settings
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest

from .._permit import Permit
from ._scope import required_run

_Input = str | list[TResponseInputItem]


class GuardedModel(Model):
    """`provider` finds models by name: this one if it is a name, and that of a reroute.

    With `default_settings`, each model gets the settings that the runner has for its name.
    """

    def __init__(
        self,
        model: str | Model | None,
        provider: ModelProvider | None = None,
        *,
        default_settings: bool = False,
    ) -> None:
        self._model = model
        self._by_name = functools.lru_cache(16)((provider or MultiProvider()).get_model)
        self._default_settings = default_settings
        name = getattr(model, "model", type(model).__name__) if isinstance(model, Model) else model
        self.model = str(name or get_default_model())

    async def get_response(
        self,
        system_instructions: str | None,
        input: _Input,
        model_settings: ModelSettings,
        *args: Any,
        **kwargs: Any,
    ) -> ModelResponse:
        run = required_run()
        permit = await run.acheck_model(self.model, _last_message(input))
        async with run.cancel_on_kill():
            with permit:
                model, input, settings = self._guided(permit, input, model_settings)
                response = await model.get_response(
                    system_instructions, input, settings, *args, **kwargs
                )
                permit.succeeded(response)
                return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: _Input,
        model_settings: ModelSettings,
        *args: Any,
        **kwargs: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        run = required_run()
        with await run.acheck_model(self.model, _last_message(input)) as permit:
            model, input, settings = self._guided(permit, input, model_settings)
            events = model.stream_response(system_instructions, input, settings, *args, **kwargs)
            async with aclosing(events) if isinstance(events, AsyncGenerator) else nullcontext():
                while True:
                    # Not around the `yield`, where the cancellation would hit the reader.
                    async with run.cancel_on_kill():
                        event = await anext(events, None)
                    if event is None:
                        return
                    if event.type == "response.completed" or event.type == "response.incomplete":
                        permit.succeeded(event.response)
                    elif event.type == "response.failed":
                        permit.failed(event.response.error)
                    yield event

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return self._usual().get_retry_advice(request)

    async def close(self) -> None:
        if isinstance(self._model, Model):
            await self._model.close()

    def _usual(self) -> Model:
        return self._model if isinstance(self._model, Model) else self._by_name(self._model)

    def _guided(
        self, permit: Permit, input: _Input, settings: ModelSettings
    ) -> tuple[Model, _Input, ModelSettings]:
        model = self._by_name(permit.model) if permit.rerouted_model else self._usual()
        if steers := permit.take_steers():
            items = [_from_user(input)] if isinstance(input, str) else input
            input = [*items, _from_user("\n\n".join(steers))]
        if self._default_settings:
            settings = get_default_model_settings(permit.model).resolve(settings)
        return model, input, settings


def _from_user(text: str) -> TResponseInputItem:
    return {"role": "user", "content": text}


def _last_message(input: _Input) -> object:
    if isinstance(input, str) or not input:
        return input
    last: Any = input[-1]
    return last.get("content") or last.get("output")
