"""The OpenAI Agents SDK."""

import copy
import json
import weakref
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.mcp import MCPServer
from agents.sandbox import SandboxAgent
from agents.tool import default_tool_error_function, resolve_function_tool_failure_error_function

from ._decision import Permit, Refused, fault
from ._gate import Gate

__all__ = ["protect"]

# The permits whose results are wanted, by the identity of their calls' contexts.
_sources: dict[int, Permit] = {}


def protect(gate: Gate, *agents: Agent[Any], ungated: Collection[str] = ()) -> None:
    """Makes the gate the last input guardrail of these agents' function tools and MCP servers.

    It raises `ValueError` for whatever would escape the gate: a tool that takes no guardrail, or a
    handoff to an agent that is not among `agents`. Name those that may do so in `ungated`.
    """
    for agent in agents:
        if escapes := [name for name in _escapes(agent, agents) if name not in ungated]:
            raise ValueError(
                f"the agent `{agent.name}` can use `{escapes[0]}` without passing the gate: "
                "remove it, name it in `ungated`, or if it is an agent pass it to `protect` too"
            )
    guardrail = ToolInputGuardrail[Any](_Check(gate), name="portcullis")
    for agent in agents:
        # Another agent may have the same tool behind another gate.
        tools: list[Tool] = [
            copy.copy(tool) if isinstance(tool, FunctionTool) else tool for tool in agent.tools
        ]
        for guarded in (*tools, *agent.mcp_servers):
            if isinstance(guarded, FunctionTool | MCPServer):
                others = [it for it in guarded.tool_input_guardrails or () if it != guardrail]
                guarded.tool_input_guardrails = [*others, guardrail]
            if isinstance(guarded, FunctionTool):
                _note_results(guarded)
        agent.tools = tools


def _note_results(tool: FunctionTool) -> None:
    # The text for a failure reaches a guardrail as a result. The SDK's own quotes nothing.
    formatter = resolve_function_tool_failure_error_function(tool)
    takes_text = formatter in (None, default_tool_error_function)
    note = ToolOutputGuardrail[Any](_Note(takes_text), name="portcullis")
    others = [it for it in tool.tool_output_guardrails or () if it != note]
    tool.tool_output_guardrails = [note, *others]


def _escapes(agent: Agent[Any], protected: Collection[Agent[Any]]) -> list[str]:
    names = [tool.name for tool in agent.tools if not isinstance(tool, FunctionTool)]
    if isinstance(agent, SandboxAgent):
        # Their tools are made anew for each run.
        names.extend(capability.type for capability in agent.capabilities)
    for target in agent.handoffs:
        if isinstance(target, Agent):
            if not any(target is other for other in protected):
                names.append(target.name)
        elif not any(target.agent_name == other.name for other in protected):
            names.append(target.agent_name)
    return names


@dataclass(frozen=True)
class _Check:
    gate: Gate

    async def __call__(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        call = data.context
        try:
            # The SDK turns a tool's exception into ordinary output, so no outcome is recorded.
            permit = await self.gate.arequire(call.qualified_tool_name, _parse(call.tool_arguments))
        except Refused as refusal:
            return ToolGuardrailFunctionOutput.reject_content(str(refusal))
        if permit.wants_result:
            _sources[id(call)] = permit
            weakref.finalize(call, _sources.pop, id(call), None)
        return ToolGuardrailFunctionOutput.allow()


@dataclass(frozen=True)
class _Note:
    takes_text: bool

    async def __call__(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        permit = _sources.pop(id(data.context), None)
        if permit and (self.takes_text or not isinstance(data.output, str)):
            await permit.anote_result(data.output)
        return ToolGuardrailFunctionOutput.allow()


def _parse(text: str) -> Any:
    """The arguments, read just as the SDK reads them for the tool."""
    try:
        return json.loads(text) if text else {}
    except (ValueError, RecursionError) as error:
        raise fault("the arguments are not JSON") from error
