"""LangChain and LangGraph."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias
from uuid import UUID

from langchain.agents.middleware import AgentMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from ._decision import Permit, Refused, outcome
from ._gate import Gate

__all__ = ["GateCallbackHandler", "GateMiddleware"]

Result: TypeAlias = ToolMessage | Command[Any]


class GateMiddleware(AgentMiddleware[Any, Any]):
    """Gates an agent's tools. Put it last, so that it sees what other middleware has changed."""

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self._gate = gate

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        try:
            permit = self._gate.require(_name(request), request.tool_call["args"])
        except Refused as refusal:
            return _refusal(request, refusal)
        with permit:
            result = handler(request)
            _finish(permit, result)
            return result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        try:
            permit = await self._gate.arequire(_name(request), request.tool_call["args"])
        except Refused as refusal:
            return _refusal(request, refusal)
        async with permit:
            result = await handler(request)
            await asyncio.to_thread(_finish, permit, result)
            return result


class GateCallbackHandler(BaseCallbackHandler):
    """Gates every tool run under a config, by raising `Refused`. It blocks while it decides."""

    # Without these, LangChain may log a handler's exception and run the tool.
    raise_error = True
    run_inline = True

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._running: dict[UUID, Permit] = {}

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        inputs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = {"input": input_str} if inputs is None else inputs
        self._running[run_id] = self._gate.require(serialized["name"], arguments)

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if permit := self._running.pop(run_id, None):
            _finish(permit, output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if permit := self._running.pop(run_id, None):
            permit.finish(outcome(error))


def _name(request: ToolCallRequest) -> str:
    # Earlier middleware may have put another tool in place of the one that the model named.
    return request.tool.name if request.tool else request.tool_call["name"]


def _finish(permit: Permit, result: object) -> None:
    if isinstance(result, ToolMessage) and result.status == "error":
        permit.finish("error")
        return
    # A command changes the graph's state, and is not the tool's data.
    if permit.wants_result and not isinstance(result, Command):
        permit.note_result(_data(result) if isinstance(result, ToolMessage) else result)
    permit.finish("ok")


def _data(message: ToolMessage) -> object:
    if isinstance(message.content, str):
        return message.content
    return [
        block["text"] if isinstance(block, dict) and block.get("type") == "text" else block
        for block in message.content
    ]


def _refusal(request: ToolCallRequest, refusal: Refused) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(str(refusal), name=call["name"], tool_call_id=call["id"], status="error")
