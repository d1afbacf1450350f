"""A server of both eras that passes the official conformance suite."""

import base64
import secrets
import time
from contextlib import suppress
from queue import SimpleQueue
from urllib.parse import urlsplit

import conformance_content as offers
from harness import PATIENCE
from wire import LEGACY, META, MODERN, NAMED_BY, Handler, Server, message

IDENTITY = {"name": "fixture", "version": "1.0.0"}
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"subscribe": True},
    "logging": {},
    "completions": {},
}
CACHE = {"ttlMs": 0, "cacheScope": "public"}
LEGACY_ONLY = ["ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"]


class Failure(Exception):
    def __init__(self, status, code, **data):
        self.status, self.error = status, {"code": code, "message": "Refused", "data": data}


class Fixture(Server):
    def __init__(self):
        super().__init__(Exchange)
        self.sessions, self.awaited, self.subscriptions = set(), {}, {}
        self.seal = secrets.token_hex()


class Exchange(Handler):
    def do_GET(self):
        self.reply(status=405)

    def do_DELETE(self):
        self.server.sessions.discard(self.headers["Mcp-Session-Id"])
        self.reply()

    def do_POST(self):
        self.sent = self.body()
        self.params = self.sent.get("params", {})
        self.meta = self.params.get("_meta", {})
        self.is_modern = self.headers.get("MCP-Protocol-Version", LEGACY) > LEGACY
        try:
            if urlsplit("//" + self.headers["Host"]).hostname != "127.0.0.1":
                raise Failure(403, -32600)
            self.modern() if self.is_modern else self.legacy()
        except Failure as failure:
            self.reply(message(id=self.sent.get("id"), error=failure.error), failure.status)

    def finish_with(self, result, headers=None):
        self.reply(message(id=self.sent["id"], result=result), headers=headers)

    def notify(self, method, **params):
        self.event(message(method=f"notifications/{method}", params=params))

    def legacy(self):
        method = self.sent.get("method")
        if method == "initialize":
            self.server.sessions.add(session := secrets.token_hex())
            result = {"protocolVersion": LEGACY, "capabilities": CAPABILITIES}
            self.finish_with(result | {"serverInfo": IDENTITY}, {"Mcp-Session-Id": session})
        elif self.headers["Mcp-Session-Id"] not in self.server.sessions:
            raise Failure(404, -32600)
        elif method and "id" in self.sent:
            self.finish_with({} if method in LEGACY_ONLY else self.result(method))
        else:
            if not method:
                self.server.awaited.pop(self.sent["id"]).put(self.sent)
            self.reply(status=202)

    def modern(self):
        method, version = self.sent["method"], self.meta.get(META + "protocolVersion")
        if not version or META + "clientCapabilities" not in self.meta:
            raise Failure(400, -32602)
        self.mirrors("MCP-Protocol-Version", version)
        self.mirrors("Mcp-Method", method)
        self.mirrors("Mcp-Name", self.params.get(NAMED_BY.get(method)))
        self.mirrors("Mcp-Param-Region", self.params.get("arguments", {}).get("region"))
        if version != MODERN:
            raise Failure(400, -32022, supported=[MODERN], requested=version)
        if method == "subscriptions/listen":
            return self.listen()
        is_cacheable = method in [*offers.LISTINGS, "server/discover", "resources/read"]
        hints = CACHE if is_cacheable else {}
        self.finish_with({"resultType": "complete"} | hints | self.result(method))

    def mirrors(self, header, value):
        text = self.headers[header] and self.headers[header].strip()
        if text and text.startswith("=?base64?") and text.endswith("?="):
            with suppress(ValueError):
                text = base64.b64decode(text[9:-2], validate=True).decode()
        if text != value:
            raise Failure(400, -32020)

    def listen(self):
        wanted = self.params["notifications"]
        tag = {META + "subscriptionId": self.sent["id"]}
        self.notify("subscriptions/acknowledged", notifications=wanted, _meta=tag)
        self.server.subscriptions[self] = (wanted, tag)
        self.await_hangup()
        del self.server.subscriptions[self]

    def result(self, method):
        name, uri = self.params.get("name"), self.params.get("uri")
        match method:
            case "server/discover":
                result = {"supportedVersions": [MODERN], "capabilities": CAPABILITIES}
                return result | {"_meta": {META + "serverInfo": IDENTITY}}
            case "tools/call" if name in offers.SCHEMAS:
                return self.call(name)
            case "prompts/get" if name in offers.PROMPTS:
                content = offers.PROMPTS[name](self.params.get("arguments"))
                asks = "input_required" in name and self.next_round([{"context": offers.NAME}])
                return asks or {"messages": [{"role": "user", "content": content}]}
            case "resources/read" if uri in offers.RESOURCES:
                return {"contents": [{"uri": uri} | offers.RESOURCES[uri]]}
            case "tools/call" | "prompts/get" | "resources/read":
                raise Failure(200, -32602, uri=uri)
            case "completion/complete":
                return {"completion": {"values": []}}
            case _ if method in offers.LISTINGS:
                return offers.LISTINGS[method]
        raise Failure(404 if self.is_modern else 200, -32601)

    def call(self, name):
        if name in offers.ROUNDS and (asks := self.next_round(offers.ROUNDS[name])):
            return asks
        if name in offers.ASKS:
            answer = self.server.awaited[(id := secrets.token_hex())] = SimpleQueue()
            self.event(message(id=id, **offers.ASKS[name]))
            return {"content": [offers.text(str(answer.get(timeout=PATIENCE)["result"]))]}
        if kind := offers.TRIGGERS.get(name):
            for listener, (wanted, tag) in list(self.server.subscriptions.items()):
                if wanted.get(f"{kind}ListChanged"):
                    with suppress(OSError, ValueError):
                        listener.notify(f"{kind}/list_changed", _meta=tag)
        if name == "test_missing_capability":
            raise Failure(400, -32021, requiredCapabilities={"sampling": {}})
        for step in (0, 50, 100):
            if name == "test_tool_with_logging":
                self.notify("message", level="info", data=f"At {step}")
            if name == "test_tool_with_progress":
                token = self.meta["progressToken"]
                self.notify("progress", progressToken=token, progress=step, total=100)
                # The TypeScript client drops progress that arrives together with the result.
                time.sleep(0.05)
        content = offers.CONTENT.get(name, [offers.text("state-ok")])
        return {"content": content, "isError": name == "test_error_handling"}

    def next_round(self, rounds):
        """The result that asks for input, or `None` once all of it has been given."""
        states = [f"{number}-{self.server.seal}" for number in range(len(rounds))]
        state = self.params.get("requestState", states[0])
        if state not in states:
            raise Failure(200, -32602)
        number, given = states.index(state), self.params.get("inputResponses") or {}
        number += all(isinstance(given.get(key), dict) for key in rounds[number])
        if number < len(rounds):
            asks = {"inputRequests": rounds[number], "requestState": states[number]}
            return {"resultType": "input_required"} | asks
