import asyncio

from agent_framework import (
    Agent,
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
)
from contract import Contract
from portcullis.agent_framework import GateMiddleware


class ScriptedClient(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
    def __init__(self, arguments):
        super().__init__()
        self.arguments = arguments

    async def _inner_get_response(self, *, messages, **_):
        last = messages[-1].contents[0]
        if last.type == "function_result":
            content = Content.from_text(str(last.result))
        else:
            content = Content.from_function_call("1", "pay", arguments=self.arguments)
        return ChatResponse(messages=[Message("assistant", [content])])


class TestMiddleware(Contract):
    def dispatch(self, gate, pay, arguments):
        agent = Agent(ScriptedClient(arguments), tools=[pay], middleware=[GateMiddleware(gate)])

        async def run():
            return await agent.run("Pay")

        return asyncio.run(run()).text
