"""The service's HTTP API, called with the standard library."""

import json
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from harness import PATIENCE

POLICY = """version = 1
rule = [
    { id = "small", effect = "allow", tool = "pay", args.amount.max = 100 },
    { id = "large", effect = "hold", tool = "pay", args.amount.above = 100 },
]
"""


def base(service):
    return service.url.removesuffix("/mcp")


def operator_key(gate, role):
    return gate.json("access", "issue", "--operator", role, "--role", role)[0]["key"]


def request(url, path, key, body=None, context=None):
    """The text of a reply, which must be a success."""
    data = None if body is None else json.dumps(body).encode()
    opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))
    sent = Request(url + path, data, {"Authorization": f"Bearer {key}"})
    with opener.open(sent, timeout=PATIENCE) as reply:
        return reply.read().decode()


def decide(url, key, amount, tool="pay", context=None):
    call = {"tool": tool, "arguments": {"amount": amount}}
    return json.loads(request(url, "/v1/decisions", key, call, context))
