"""A server on the official SDK whose tool takes two rounds, as none of the reference ones does."""

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import InputRequiredResult, ListRootsRequest

server = MCPServer("two-rounds", log_level="ERROR")


@server.tool()
async def first_root(context: Context) -> str | InputRequiredResult:
    if not context.input_responses:
        return InputRequiredResult(input_requests={"roots": ListRootsRequest()}, request_state="1")
    return str(context.input_responses["roots"].roots[0].uri)


server.run()
