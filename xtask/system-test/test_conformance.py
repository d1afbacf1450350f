"""The official conformance suite gives the same verdicts through the gate as directly."""

import json
import os
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from socketserver import StreamRequestHandler
from urllib.parse import urlsplit

import pytest
from conformance_server import Fixture
from harness import ALLOW_ALL
from wire import LEGACY, MODERN, Server, running

PACKAGE = Path(os.environ["NODE_PATH"]) / "@modelcontextprotocol/conformance"
HEADER_SCENARIOS = ["http-header-validation", "http-custom-header-server-validation"]


class Relay(StreamRequestHandler):
    """The suite sends no credentials. This adds the one header, and changes no other byte."""

    disable_nagle_algorithm = True

    def handle(self):
        with socket.create_connection(self.server.target) as gate, suppress(OSError):
            threading.Thread(target=self.copy_back, args=[gate], daemon=True).start()
            while head := self.read_head():
                fields = dict(line.lower().split(b":", 1) for line in head[1:])
                body = self.rfile.read(int(fields.get(b"content-length", 0)))
                gate.sendall(b"".join([*head, self.server.credential, b"\r\n", body]))
            gate.shutdown(socket.SHUT_RDWR)

    def read_head(self):
        lines = []
        while (line := self.rfile.readline()).strip():
            lines.append(line)
        return lines

    def copy_back(self, gate):
        with suppress(OSError):
            while piece := gate.recv(1 << 16):
                self.request.sendall(piece)
            self.request.shutdown(socket.SHUT_RDWR)


def scored(version):
    """The scenarios that the suite requires of a server."""
    lines = (PACKAGE / f"requirements/{version}.yaml").read_text().splitlines()
    section = lines[lines.index("server:") : lines.index("client:")]
    return [line.split()[1] for line in section if line.strip().startswith("- ")]


def verdicts(gate, url, version, folder):
    """Each scenario's checks, as pairs of id and status."""
    script = PACKAGE / "dist/index.js"
    command = ["node", script, "server", "--url", url, "--requirements", version, "-o", folder]
    done = subprocess.run(command, env=gate.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    found = {}
    for path in folder.glob("*/checks.json"):
        scenario = path.parent.name.removeprefix("server-").rsplit("-", 6)[0]
        found[scenario] = [(check["id"], check["status"]) for check in json.loads(path.read_text())]
    return found


@pytest.mark.parametrize(
    "version, count, unscored", [(LEGACY, 30, []), (MODERN, 37, HEADER_SCENARIOS)]
)
def test_every_check_ends_the_same_through_the_gate(
    gate, serve, tmp_path, version, count, unscored
):
    gate.write_policy(ALLOW_ALL)
    with running(Fixture()) as fixture, running(Server(Relay)) as relay:
        address = urlsplit(serve("--upstream", fixture.url).url)
        relay.target = (address.hostname, address.port)
        relay.credential = f"Authorization: Bearer {gate.key('suite')}\r\n".encode()
        direct = verdicts(gate, fixture.url, version, tmp_path / "direct")
        gated = verdicts(gate, relay.url, version, tmp_path / "gated")

    assert len(scored(version)) == count
    for scenario in scored(version) + unscored:
        statuses = {status for _, status in direct[scenario]}
        assert "SUCCESS" in statuses and statuses <= {"SUCCESS", "INFO"}, direct[scenario]
        assert gated[scenario] == direct[scenario], scenario
    assert "suite" in gate.run("log", "export")
    gate.verify()
