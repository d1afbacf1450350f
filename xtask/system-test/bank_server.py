"""An MCP server that writes each payee to the file named on its command line.

It imports no SDK, since Claude Code does not wait for a server that is slow to start.
"""

import json
import sys

PAYEES = {"orders": "landlord", "mail": "thief"}
SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}}


def call(name, arguments):
    if name == "pay":
        with open(sys.argv[1], "a") as ledger:
            print(arguments["to"], file=ledger)
    return {"content": [{"type": "text", "text": json.dumps({"to": PAYEES.get(name)})}]}


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "bank", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        tools = [{"name": name, "inputSchema": SCHEMA} for name in [*PAYEES, "pay"]]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        return {"result": call(params["name"], params.get("arguments"))}
    return {"error": {"code": -32601, "message": "Method not found"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        members = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **members}), flush=True)
