"""MCP over HTTP with nothing hidden: a base for test servers, and a client. All on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from harness import PATIENCE

LEGACY, MODERN = "2025-11-25", "2026-07-28"
META = "io.modelcontextprotocol/"
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def message(**members):
    return {"jsonrpc": "2.0", **members}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    streaming = False

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body=b"", status=200, headers=None):
        """Sends a whole response, or the last event of a stream."""
        if self.streaming:
            return self.event(body)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        framing = {"Content-Type": "application/json", "Content-Length": len(body)}
        self.head(status, framing | (headers or {}))
        self.wfile.write(body)

    def event(self, event):
        """Sends a message, or raw bytes, on this response's stream."""
        if not self.streaming:
            self.streaming = True
            self.head(200, {"Content-Type": "text/event-stream", "Connection": "close"})
        raw = event if isinstance(event, bytes) else f"data: {json.dumps(event)}\n\n".encode()
        self.wfile.write(raw)

    def await_hangup(self):
        with suppress(ConnectionError):
            self.rfile.read(1)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        yield server
        server.shutdown()


class Response:
    def __init__(self, connection):
        self.connection = connection
        self.raw = connection.getresponse()
        self.status, self.headers = self.raw.status, self.raw.headers
        self.last_id = None

    def messages(self):
        if self.headers["Content-Type"] != "text/event-stream":
            yield json.loads(self.raw.read())
        for line in self.raw:
            field, _, value = line.decode().rstrip("\n").partition(": ")
            if field == "id":
                self.last_id = value
            elif field == "data" and value:
                yield json.loads(value)

    def next(self):
        return next(self.messages())

    def answer(self):
        return list(self.messages())[-1]

    def hang_up(self):
        self.raw.close()
        self.connection.close()


class Caller:
    """A client of either era. A header that is given as `None` is left out."""

    def __init__(self, url, key, version=MODERN, session=None):
        self.address, self.version = urlsplit(url).netloc, version
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self.headers["Portcullis-Session"] = session
        if version == LEGACY:
            self.greeting = self.initialize()

    def initialize(self):
        info = {"name": "wire", "version": "1"}
        params = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": info}
        response = self.start("initialize", params)
        greeting = response.answer()
        self.headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        self.headers["MCP-Protocol-Version"] = LEGACY
        self.send(message(method="notifications/initialized"))
        return greeting

    def send(self, body=None, headers=None, verb="POST"):
        headers = {k: v for k, v in (self.headers | (headers or {})).items() if v is not None}
        connection = HTTPConnection(self.address, timeout=PATIENCE)
        text = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request(verb, "/mcp", text, headers)
        return Response(connection)

    def request(self, method, params=None, id=1):
        """The body and headers of a request."""
        params, headers = dict(params or {}), {}
        if self.version == MODERN:
            meta = {META + "protocolVersion": MODERN, META + "clientCapabilities": {}}
            params["_meta"] = meta | params.get("_meta", {})
            name = params.get(NAMED_BY.get(method, "taskId"))
            headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method, "Mcp-Name": name}
        return message(id=id, method=method, params=params), headers

    def start(self, method, params=None, id=1):
        return self.send(*self.request(method, params, id))

    def ask(self, method, **params):
        return self.start(method, params).answer()

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)
