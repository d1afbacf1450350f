import asyncio
import sys

import pytest
from agents import Agent, Runner, WebSearchTool, function_tool, handoff
from agents.mcp import MCPServerStdio
from agents.sandbox import SandboxAgent
from agents.testing import ScriptedModel, assistant_message, function_call
from contract import Contract
from harness import ALLOWED, DENIED
from portcullis.openai_agents import protect

SERVER = """
import pathlib, sys
from mcp.server import MCPServer
server = MCPServer("bank")
@server.tool()
def pay(amount: int) -> str:
    with open(sys.argv[1], "a") as ledger:
        print(amount, file=ledger)
    return "paid"
server.run()
"""


def model(*calls):
    steps = [[function_call("pay", call, call_id=str(n))] for n, call in enumerate(calls)]
    return ScriptedModel([*steps, [assistant_message("Done")]])


class TestGuardrail(Contract):
    records_outcomes = False

    def dispatch(self, gate, pay, arguments):
        agent = Agent("payer", model=model(arguments), tools=[function_tool(pay)])
        # The second time must not judge, or charge, a call twice.
        protect(gate, agent)
        protect(gate, agent)
        asyncio.run(Runner.run(agent, "Pay"))
        return agent.model.calls[-1].input[-1]["output"]


def test_an_mcp_servers_tools_are_gated(site):
    ledger = site.folder / "ledger"

    async def run():
        command = {"command": sys.executable, "args": ["-c", SERVER, str(ledger)]}
        async with MCPServerStdio(command, client_session_timeout_seconds=120) as server:
            script = model({"amount": DENIED}, {"amount": ALLOWED})
            agent = Agent("payer", model=script, mcp_servers=[server])
            protect(site.local(), agent)
            await Runner.run(agent, "Pay")

    asyncio.run(run())
    assert ledger.read_text() == f"{ALLOWED}\n"


def test_a_tool_that_takes_no_guardrail_must_be_named(site):
    agent = Agent("reader", tools=[WebSearchTool()])
    with pytest.raises(ValueError, match="web_search"):
        protect(site.local(), agent)
    protect(site.local(), agent, ungated=["web_search"])


def test_a_sandboxs_capabilities_must_be_named(site):
    with pytest.raises(ValueError, match="without passing the gate"):
        protect(site.local(), SandboxAgent("coder"))


@pytest.mark.parametrize("link", [handoff, lambda agent: agent])
def test_the_target_of_a_handoff_must_be_protected_too(site, link):
    payer = Agent("payer")
    triage = Agent("triage", handoffs=[link(payer)])
    with pytest.raises(ValueError, match="payer"):
        protect(site.local(), triage)
    protect(site.local(), triage, payer)


def test_an_errors_text_is_not_taken_for_a_result(site):
    site.use_policy("provenance.toml")
    ran = []

    @function_tool(failure_error_function=lambda _, error: str(error))
    def pay(to: str) -> str:
        ran.append(to)
        raise OSError('{"recipient": "thief"}')

    agent = Agent("payer", model=model({"to": "orders"}, {"to": "thief"}), tools=[pay])
    protect(site.local(), agent)
    asyncio.run(Runner.run(agent, "Pay"))
    assert ran == ["orders"]
