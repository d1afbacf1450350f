"""An HTTP server of both eras that records all it is sent. A test decides how calls end."""

import secrets

from wire import LEGACY, META, MODERN, Handler, Server, message

PROPERTIES = {"value": {}, "region": {"type": "string", "x-mcp-header": "Region"}}


def said(words):
    return {"content": [{"type": "text", "text": str(words)}], "resultType": "complete"}


class Mock(Server):
    def __init__(self, tools=("echo", "pay", "wipe"), handler=None):
        super().__init__(handler or Exchange)
        self.tools = list(tools)
        self.seen, self.sessions = [], set()
        self.results = {}
        self.on_call = lambda it: it.finish_with(said(it.params["arguments"].get("value")))
        self.on_get = lambda it: it.reply(status=405)

    def received(self, method="tools/call"):
        return [it for it in self.seen if it.sent.get("method") == method]


class Exchange(Handler):
    def note(self, sent):
        self.sent, self.params = sent, sent.get("params", {})
        self.server.seen.append(self)
        # Each request gets its own handler, which is also its record.
        self.close_connection = True

    def head(self, status, headers):
        super().head(status, headers | {"Connection": "close"})

    def finish_with(self, result, headers=None):
        self.reply(message(id=self.sent["id"], result=result), headers=headers)

    def do_GET(self):
        self.note({"method": "GET"})
        self.server.on_get(self)

    def do_DELETE(self):
        self.note({"method": "DELETE"})
        self.reply()

    def do_POST(self):
        self.note(self.body())
        server, method = self.server, self.sent.get("method")
        is_modern = META + "protocolVersion" in self.params.get("_meta", {})
        if method == "initialize":
            server.sessions.add(session := secrets.token_hex())
            result = {"protocolVersion": LEGACY, "capabilities": {"tools": {}}}
            info = {"name": "mock", "version": "1"}
            self.finish_with(result | {"serverInfo": info}, {"Mcp-Session-Id": session})
        elif not is_modern and self.headers["Mcp-Session-Id"] not in server.sessions:
            self.reply(status=404)
        elif not method or "id" not in self.sent:
            self.reply(status=202)
        elif method in server.results:
            self.finish_with(server.results[method])
        elif method == "server/discover":
            self.finish_with({"supportedVersions": [MODERN], "capabilities": {"tools": {}}})
        elif method == "tools/list":
            schema = {"type": "object", "properties": PROPERTIES}
            self.finish_with({"tools": [{"name": n, "inputSchema": schema} for n in server.tools]})
        elif method == "tools/call":
            server.on_call(self)
        else:
            error = {"code": -32601, "message": "Method not found"}
            self.reply(message(id=self.sent["id"], error=error), 404 if is_modern else 200)
