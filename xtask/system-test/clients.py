"""The official MCP clients behind one blocking interface. Results are plain JSON values."""

import json
import subprocess
import threading
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from harness import PATIENCE
from mcp.client.streamable_http import streamable_http_client


class Refused(Exception):
    """The request was answered with a JSON-RPC error."""


class Client:
    """`notifications` and `progress` fill up as the server sends them."""

    def __init__(self):
        self.notifications = []
        self.progress = []

    def start_call(self, tool, **arguments):
        """Sends a call without waiting, and gives a future of its result."""
        return self.start("call", {"name": tool, "arguments": arguments})

    def call(self, tool, **arguments):
        return self.start_call(tool, **arguments).result(PATIENCE)

    def tools(self):
        listing = self.start("tools", {}).result(PATIENCE)
        return {tool["name"]: tool for tool in listing["tools"]}

    def read(self, uri):
        return self.start("read", {"uri": uri}).result(PATIENCE)

    def prompt(self, name):
        return self.start("prompt", {"name": name}).result(PATIENCE)

    def watch_tools(self):
        """Asks to be told of changes to the tools, where the protocol wants asking."""
        self.start("watch", {}).result(PATIENCE)


def python_transport(command, env):
    if not isinstance(command, dict):
        return mcp.StdioServerParameters(command=command[0], args=command[1:], env=env)
    headers = {"Authorization": f"Bearer {command['key']}"}
    http = httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False)
    return streamable_http_client(command["url"], http_client=http)


class PythonClient(Client):
    def __init__(self, portal, command, env, roots):
        super().__init__()
        self.portal = portal
        self.roots = roots
        self.sdk = mcp.Client(
            python_transport(command, env),
            message_handler=self.on_message,
            list_roots_callback=self.on_roots if roots else None,
            cache=None,
        )

    def start(self, operation, params):
        return self.portal.start_task_soon(self.perform, operation, params)

    def watch_tools(self):
        if self.sdk.protocol_version >= "2026":
            self.portal.start_task(self.listen)

    async def perform(self, operation, params):
        operations = {
            "call": partial(self.sdk.call_tool, progress_callback=self.on_progress),
            "tools": self.sdk.list_tools,
            "read": self.sdk.read_resource,
            "prompt": self.sdk.get_prompt,
        }
        try:
            result = await operations[operation](**params)
        except mcp.MCPError as error:
            raise Refused(str(error)) from error
        return result.model_dump(mode="json", by_alias=True, exclude_unset=True)

    async def listen(self, task_status):
        async with self.sdk.listen(tools_list_changed=True) as events:
            task_status.started()
            async for _ in events:
                self.notifications.append("notifications/tools/list_changed")

    async def on_message(self, message):
        self.notifications.append(getattr(message, "method", repr(message)))

    async def on_progress(self, progress, _total, _message):
        self.progress.append(progress)

    async def on_roots(self, _context):
        return mcp.types.ListRootsResult(roots=[mcp.types.Root(uri=uri) for uri in self.roots])


@contextmanager
def python_client(command, env, roots):
    with start_blocking_portal() as portal:
        client = PythonClient(portal, command, env, roots)
        with portal.wrap_async_context_manager(client.sdk):
            yield client
        portal.call(portal.stop, True)


class TypeScriptClient(Client):
    """Talks to `client.cjs`, which holds the SDK's client."""

    def __init__(self, process):
        super().__init__()
        self.process = process
        self.ids = count()
        self.waiting = {}
        threading.Thread(target=self.receive, daemon=True).start()

    def start(self, operation, params):
        number = next(self.ids)
        future = self.waiting[number] = Future()
        order = {"id": number, "operation": operation, "params": params}
        print(json.dumps(order), file=self.process.stdin, flush=True)
        return future

    def receive(self):
        for line in self.process.stdout:
            match json.loads(line):
                case {"id": number, "result": result}:
                    self.waiting.pop(number).set_result(result)
                case {"id": number, "error": error}:
                    self.waiting.pop(number).set_exception(Refused(error))
                case {"notification": method}:
                    self.notifications.append(method)
                case {"progress": progress}:
                    self.progress.append(progress)


@contextmanager
def typescript_client(major, command, env, roots):
    script = Path(__file__).with_name("client.cjs")
    settings = json.dumps({"major": major, "command": command, "roots": roots})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", script, settings], env=env, **pipes) as process:
        client = TypeScriptClient(process)
        try:
            client.start("connect", {}).result(PATIENCE)
            yield client
        finally:
            process.stdin.close()
            process.wait(PATIENCE)


# The first speaks only the legacy protocol. The others use the modern one if the server does.
CLIENTS = {
    "typescript-1": partial(typescript_client, 1),
    "typescript-2": partial(typescript_client, 2),
    "python": python_client,
}
