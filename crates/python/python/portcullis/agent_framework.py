"""Microsoft Agent Framework."""

from collections.abc import Awaitable, Callable

from agent_framework import Content, FunctionInvocationContext, FunctionMiddleware

from ._decision import Refused
from ._gate import Gate

__all__ = ["GateMiddleware"]


class GateMiddleware(FunctionMiddleware):
    """Gates an agent's tools. Put it last, so that it sees what other middleware has changed."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    async def process(
        self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]
    ) -> None:
        try:
            permit = await self._gate.arequire(context.function.name, dict(context.arguments))
        except Refused as refusal:
            context.result = str(refusal)
            return
        async with permit:
            await call_next()
            await permit.anote_result(_data(context.result))


def _data(result: object) -> object:
    if isinstance(result, list):
        return [item.text if isinstance(item, Content) else item for item in result]
    return result
