import asyncio

from contract import Contract
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from portcullis import Refused
from portcullis.langchain import GateCallbackHandler, GateMiddleware

PROMPT = {"messages": [("user", "Pay")]}


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def model(arguments):
    call = AIMessage("", tool_calls=[{"name": "pay", "args": arguments, "id": "1"}])
    return ScriptedModel(messages=iter([call, AIMessage("Done")]))


class TestMiddleware(Contract):
    def invoke(self, agent, **config):
        return agent.invoke(PROMPT, config)["messages"][2].content

    def dispatch(self, gate, pay, arguments):
        return self.invoke(create_agent(model(arguments), [pay], middleware=[GateMiddleware(gate)]))


class TestAsyncMiddleware(TestMiddleware):
    def invoke(self, agent, **config):
        return asyncio.run(agent.ainvoke(PROMPT, config))["messages"][2].content


class TestToolNode(TestMiddleware):
    def dispatch(self, gate, pay, arguments):
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model(arguments).invoke("Pay")]})
        wrap = GateMiddleware(gate).wrap_tool_call
        graph.add_node("tools", ToolNode([tool(pay)], wrap_tool_call=wrap))
        graph.add_edge(START, "model").add_edge("model", "tools")
        return self.invoke(graph.compile())


class TestCallbackHandler(TestMiddleware):
    def dispatch(self, gate, pay, arguments):
        try:
            agent = create_agent(model(arguments), [pay])
            return self.invoke(agent, callbacks=[GateCallbackHandler(gate)])
        except Refused as refusal:
            return refusal


class TestAsyncCallbackHandler(TestCallbackHandler, TestAsyncMiddleware):
    pass
