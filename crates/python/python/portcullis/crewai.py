"""CrewAI."""

import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from crewai.hooks import (
    ToolCallHookContext,
    register_after_tool_call_hook,
    register_before_tool_call_hook,
    unregister_after_tool_call_hook,
    unregister_before_tool_call_hook,
)
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.tools.tool_failure import ToolFailure

from ._decision import Permit, Refused, fault
from ._gate import Gate

__all__ = ["protect"]


@dataclass
class _Call:
    """What the hook before a call leaves for the hook after it."""

    tool: CrewStructuredTool | None
    arguments: dict[str, Any]
    permit: Permit | None = None
    refusal: Refused | None = None
    started: bool = False
    failure: Exception | None = None

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failure = error
            raise


# A stack, because a tool may delegate to an agent that calls tools.
_calls: ContextVar[tuple[_Call, ...]] = ContextVar("portcullis_calls", default=())
_protecting = threading.Lock()


def protect(gate: Gate) -> ExitStack:
    """Gates every CrewAI tool call in this process from now on, until the result is closed.

    Call it after other hooks are registered, so that it sees what they have changed.
    """
    # A second pair of hooks would judge, and charge, each call twice.
    if not _protecting.acquire(blocking=False):
        raise RuntimeError("CrewAI is already behind a gate: call `protect` once in a process")

    def before(context: ToolCallHookContext) -> bool:
        call = _Call(context.tool, context.tool_input)
        _calls.set((*_calls.get(), call))
        # CrewAI runs the tool if a hook raises, or returns anything but False.
        try:
            _stop_retries(context.tool)
            call.permit = gate.require(context.tool_name, context.tool_input)
        except Refused as refusal:
            call.refusal = refusal
        except Exception as error:
            call.refusal = fault(f"{type(error).__name__}: {error}")
        return call.permit is not None

    def after(context: ToolCallHookContext) -> str | None:
        calls = _calls.get()
        # An earlier hook may have blocked the call before the gate saw it.
        if not calls or calls[-1].arguments is not context.tool_input:
            return None
        call = calls[-1]
        _calls.set(calls[:-1])
        if call.permit is None:
            return str(call.refusal)
        has_failed = call.failure is not None or _is_failure(context)
        if not has_failed:
            call.permit.note_result(context.raw_tool_result)
        call.permit.finish("error" if has_failed else "ok")
        return None

    register_before_tool_call_hook(before)
    register_after_tool_call_hook(after)
    undo = ExitStack()
    undo.callback(_protecting.release)
    undo.callback(unregister_after_tool_call_hook, after)
    undo.callback(unregister_before_tool_call_hook, before)
    return undo


def _is_failure(context: ToolCallHookContext) -> bool:
    # Where a model calls tools natively, hooks learn of an exception only by CrewAI's wording.
    result = context.raw_tool_result
    if isinstance(result, str):
        return result.startswith("Error executing tool: ")
    return isinstance(result, ToolFailure)


def _stop_retries(tool: CrewStructuredTool | None) -> None:
    """Where a model calls tools in text, CrewAI runs a failing tool up to six times, past the
    hooks. A permit is for one run, so the later tries get the first one's exception."""
    if tool is None or getattr(tool.func, "_portcullis_once", False):
        return
    function: Callable[..., Any] = tool.func

    @functools.wraps(function)
    def once(*args: Any, **kwargs: Any) -> Any:
        call = _start(tool)
        with call.noting_failure():
            result = function(*args, **kwargs)
        return _finish(call, result) if inspect.iscoroutine(result) else result

    @functools.wraps(function)
    async def aonce(*args: Any, **kwargs: Any) -> Any:
        return await once(*args, **kwargs)

    wrapper = aonce if inspect.iscoroutinefunction(function) else once
    wrapper.__dict__["_portcullis_once"] = True
    tool.func = wrapper


def _start(tool: CrewStructuredTool) -> _Call:
    calls = _calls.get()
    call = calls[-1] if calls and calls[-1].tool is tool else _Call(tool, {})
    if call.started:
        raise call.failure or RuntimeError("This call has already run, and was not repeated.")
    call.started = True
    return call


async def _finish(call: _Call, running: Awaitable[Any]) -> Any:
    with call.noting_failure():
        return await running
