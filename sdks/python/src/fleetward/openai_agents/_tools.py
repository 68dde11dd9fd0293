"""Copies of tools that run only with the plane's leave."""

import copy
import functools
import inspect
import json
from collections.abc import Callable
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    ShellTool,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)

from .._errors import RECOVERABLE, told_to_model
from .._permit import Permit
from .._tools import ToolOptions, for_models_call
from ._scope import raising_through_runner, required_run


def guard_tool(tool: Tool, options: ToolOptions, turn: str) -> Tool:
    """Tools that the provider runs, and computer use, come back as they are."""
    if isinstance(tool, FunctionTool):
        return _guard_function(tool, options, turn)
    if not isinstance(tool, ShellTool | LocalShellTool | CustomTool | ApplyPatchTool):
        return tool
    guarded = copy.copy(tool)
    wrap = functools.partial(_guard_executor, tool.name, options, turn)
    if isinstance(guarded, ShellTool) and guarded.executor:
        guarded.executor = wrap(guarded.executor, _commands)
    elif isinstance(guarded, LocalShellTool):
        guarded.executor = wrap(guarded.executor, lambda it: {"command": it.data.action.command})
    elif isinstance(guarded, CustomTool):
        guarded.on_invoke_tool = wrap(guarded.on_invoke_tool, lambda _, text: {"input": text})
    elif isinstance(guarded, ApplyPatchTool):
        guarded.editor = _GuardedEditor(guarded.editor, wrap)
    return guarded


async def _check(name: str, args: object, options: ToolOptions, turn: str) -> Permit:
    call = for_models_call(options, args)
    return await required_run().acheck_tool(call.pop("name", name), args, turn=turn, **call)


def _guard_function(tool: FunctionTool, options: ToolOptions, turn: str) -> FunctionTool:
    """Checks in a guardrail, so that waiting on a hold does not count toward the tool's timeout."""
    # The runner asks for its tools on every turn, so this lasts no longer than one.
    permits: dict[str, Permit] = {}

    async def before(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        with raising_through_runner():
            try:
                args = _parsed(context.tool_arguments)
                permits[context.tool_call_id] = await _check(tool.name, args, options, turn)
            except RECOVERABLE as refusal:
                return ToolGuardrailFunctionOutput.reject_content(told_to_model(refusal))
        return ToolGuardrailFunctionOutput.allow()

    def after(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        if permit := permits.pop(data.context.tool_call_id, None):
            # A timeout comes as an output like any other.
            permit.succeeded(data.output, ok=None if tool.timeout_seconds else True)
        return ToolGuardrailFunctionOutput.allow()

    async def on_failure(context: Any, error: Exception) -> Any:
        # The model is told only that an error occurred, and so all failures would look alike.
        if permit := permits.pop(getattr(context, "tool_call_id", ""), None):
            permit.failed(error)
        return await maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=context, error=error
        )

    guarded = set_function_tool_failure_error_function(copy.copy(tool), on_failure)
    # Last in and first out, so that no other guardrail wastes an approval or hides a result.
    checking: ToolInputGuardrail[Any] = ToolInputGuardrail(before, "fleetward")
    reporting: ToolOutputGuardrail[Any] = ToolOutputGuardrail(after, "fleetward")
    guarded.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), checking]
    guarded.tool_output_guardrails = [reporting, *(tool.tool_output_guardrails or ())]
    return guarded


def _guard_executor(
    name: str,
    options: ToolOptions,
    turn: str,
    execute: Callable[..., Any],
    args_of: Callable[..., object],
    refused: Callable[[str], object] = str,
) -> Callable[..., Any]:
    async def guarded(*request: Any) -> Any:
        with raising_through_runner():
            try:
                permit = await _check(name, args_of(*request), options, turn)
            except RECOVERABLE as refusal:
                return refused(told_to_model(refusal))
            async with required_run().cancel_on_kill():
                with permit:
                    result = execute(*request)
                    result = await result if inspect.isawaitable(result) else result
                    permit.succeeded(result, ok=None)
                    return result

    return guarded


class _GuardedEditor:
    def __init__(self, editor: Any, wrap: Callable[..., Callable[..., Any]]) -> None:
        self._editor, self._wrap = editor, wrap

    def create_file(self, operation: ApplyPatchOperation) -> Any:
        return self._apply(self._editor.create_file, operation)

    def update_file(self, operation: ApplyPatchOperation) -> Any:
        return self._apply(self._editor.update_file, operation)

    def delete_file(self, operation: ApplyPatchOperation) -> Any:
        return self._apply(self._editor.delete_file, operation)

    def _apply(self, edit: Callable[..., Any], operation: ApplyPatchOperation) -> Any:
        args = {it: getattr(operation, it) for it in ("type", "path", "diff", "move_to")}
        refused = functools.partial(ApplyPatchResult, "failed")
        return self._wrap(edit, lambda _: args, refused)(operation)


def _commands(request: Any) -> object:
    return {"command": "\n".join(request.data.action.commands)}


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments
