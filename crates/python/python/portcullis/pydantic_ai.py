"""Pydantic AI."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from ._decision import Refused
from ._gate import Gate

__all__ = ["GateCapability"]


@dataclass
class GateCapability(AbstractCapability[Any]):
    """Gates the tools of all of an agent's toolsets."""

    gate: Gate

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # A toolset is called after every execution hook, any of which may change the arguments.
        return _GatedToolset(toolset, self.gate)


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    gate: Gate

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        try:
            permit = await self.gate.arequire(name, tool_args)
        except Refused as refusal:
            raise ToolFailed(str(refusal)) from refusal
        async with permit:
            result = await super().call_tool(name, tool_args, ctx, tool)
            is_wrapped = isinstance(result, ToolReturn)
            await permit.anote_result(result.return_value if is_wrapped else result)
            return result
