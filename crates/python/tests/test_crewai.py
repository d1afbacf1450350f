import asyncio
import functools
import json

import pytest
from contract import Contract
from crewai import Agent, BaseLLM, Crew, Task
from crewai.hooks import get_before_tool_call_hooks
from crewai.tools import tool
from portcullis.crewai import protect


class ScriptedModel(BaseLLM):
    native: bool
    arguments: str
    heard: list = []

    def supports_function_calling(self):
        return self.native

    def call(self, messages, *_, **__):
        self.heard.append(" ".join(str(message["content"]) for message in messages))
        if len(self.heard) > 1:
            return "Final Answer: Done"
        if self.native:
            function = {"name": "pay", "arguments": self.arguments}
            return [{"id": "1", "type": "function", "function": function}]
        return f"Thought: I pay\nAction: pay\nAction Input: {self.arguments}"

    async def acall(self, messages, *_, **__):
        return self.call(messages)


class TestNativeCalls(Contract):
    native = True

    def start(self, crew):
        crew.kickoff()

    def tool(self, pay):
        return tool(pay)

    def dispatch(self, gate, pay, arguments):
        model = ScriptedModel(model="script", native=self.native, arguments=json.dumps(arguments))
        tools = [self.tool(pay)]
        agent = Agent(role="payer", goal="Pay", backstory="Pays", llm=model, tools=tools)
        task = Task(description="Pay", expected_output="Done", agent=agent)
        with protect(gate):
            self.start(Crew(agents=[agent], tasks=[task]))
        return model.heard[-1]


class TestCallsInText(TestNativeCalls):
    native = False


class TestAsyncCallsInText(TestCallsInText):
    def tool(self, pay):
        @functools.wraps(pay)
        async def later(**arguments):
            return pay(**arguments)

        return tool("pay")(later)

    def start(self, crew):
        asyncio.run(crew.akickoff())


def test_protection_starts_at_once_and_is_not_doubled(site):
    protection = protect(site.local())
    assert len(get_before_tool_call_hooks()) == 1
    with protection, pytest.raises(RuntimeError, match="already behind a gate"):
        protect(site.local())
    assert get_before_tool_call_hooks() == []
