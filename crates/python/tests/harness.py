"""A real home with its operator and service, and a stand-in for a service gone wrong."""

import json
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from portcullis import Gate

ALLOWED, HELD, DENIED = 20, 500, 5000


def eventually(look):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.policy = Path(shutil.copy(Path(__file__).with_name("policy.toml"), folder))
        self.command = ["portcullis", "--home", self.home, "--json"]
        self.service = None

    def use_policy(self, name):
        shutil.copy(Path(__file__).with_name(name), self.policy)

    def local(self, hold_wait=0, **options):
        return Gate.local(self.policy, home=self.home, hold_wait=hold_wait, **options)

    def remote(self, hold_wait=0, holder=("--application",)):
        [issued] = self.run("access", "issue", "--agent", "payer", *holder)
        serve = [*self.command, "serve", "--listen", "127.0.0.1:0", "--policy", self.policy]
        self.service = subprocess.Popen(serve, stdout=subprocess.PIPE)
        url = json.loads(self.service.stdout.readline())["url"]
        return Gate.remote(url, issued["key"], hold_wait=hold_wait)

    def run(self, *words):
        done = subprocess.run([*self.command, *words], stdout=subprocess.PIPE, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def holds(self):
        return self.run("holds", "list")

    def receipts(self, kind):
        return [receipt for receipt in self.run("log", "list") if receipt["kind"] == kind]

    def outcomes(self):
        return [receipt["status"] for receipt in eventually(lambda: self.receipts("outcome"))]

    def answering(self, call, *answer, first=lambda: None):
        """Makes a call, and answers its hold as an operator would."""

        def operate():
            [hold] = eventually(self.holds)
            first()
            self.run("holds", *answer, hold["id"])

        with ThreadPoolExecutor() as pool:
            operator = pool.submit(operate)
            result = call()
            operator.result()
        return result

    def close(self):
        if self.service:
            self.service.kill()
            self.service.communicate()


class Stub:
    """Answers a well-formed allow, with `changes`. Bytes replace it all; None is silence."""

    def __init__(self):
        self.status, self.changes = 200, {}
        self.closed = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), StubHandler)
        self.server.stub = self
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def gate(self, changes, status=200, timeout=60):
        self.status, self.changes = status, changes
        url = f"http://127.0.0.1:{self.server.server_port}"
        return Gate.remote(url, "pck_test", timeout=timeout, hold_wait=0)

    def close(self):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()


class StubHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        stub = self.server.stub
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = stub.changes
        if body is None:
            stub.closed.wait()
            return
        if isinstance(body, dict):
            allow = {"id": request.get("id"), "decision": "allow", "receipt": "0" * 64}
            rest = {"reason": "", "notes": [], "delegated": False}
            body = json.dumps(allow | rest | body).encode()
        self.send_response(stub.status)
        self.send_header("content-length", str(len(body)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
