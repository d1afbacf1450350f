"""Webhooks, as the Standard Webhooks library and a chat see them."""

import base64
import json
import threading
from collections import defaultdict

import pytest
from api import POLICY, base, decide
from harness import PATIENCE, eventually
from standardwebhooks import Webhook
from wire import Handler, Server, running

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


class Delivery(Handler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.deliveries[self.path].append((body, dict(self.headers)))
        self.server.answer(self)


@pytest.fixture
def receiver(gate):
    gate.write_policy(POLICY)
    gate.env["SECRET"] = SECRET
    with running(Server(Delivery)) as server:
        server.deliveries, server.answer = defaultdict(list), lambda it: it.reply()
        yield server


def webhook(receiver, path, *settings):
    url = receiver.url.removesuffix("/mcp") + path
    return "\n".join(["[[webhook]]", f"url.plain = '{url}'", *settings, ""])


def delivered(receiver, path, count):
    eventually(lambda: len(receiver.deliveries[path]) >= count)
    return receiver.deliveries[path]


def test_holds_denials_and_policy_errors_arrive_signed_and_without_values(gate, serve, receiver):
    signed = "secret.env = 'SECRET'"
    config = webhook(receiver, "/all", signed)
    config += webhook(receiver, "/values", signed, "events = ['hold']", "include_arguments = true")
    url, key = base(serve(config=config)), gate.key("payer")
    _, held, _, denied = (decide(url, key, it) for it in (1, 765.4321, 765.4321, "765.4321"))
    gate.write_policy("version =")

    deliveries = delivered(receiver, "/all", 3)
    events = {it["type"]: it for it in (Webhook(SECRET).verify(*each) for each in deliveries)}
    assert (events["hold"]["hold"], events["hold"]["agent"]) == (held["hold"], "payer")
    assert events["deny"]["receipt"] == denied["receipt"]
    assert "policy.toml" in events["policy_error"]["reason"]
    assert not any(b"765.4321" in body for body, _ in deliveries)
    [(body, _)] = delivered(receiver, "/values", 1)
    assert json.loads(body)["arguments"] == {"amount": 765.4321}


def test_a_failing_webhook_is_retried_and_changes_no_decision(gate, serve, receiver):
    released = threading.Event()

    def stall_then_redirect(it):
        released.wait(PATIENCE)
        receiver.answer = lambda it: it.reply()
        it.reply(status=302, headers={"Location": "/elsewhere"})

    receiver.answer = stall_then_redirect
    service = serve(config=webhook(receiver, "/private-path", "secret.env = 'SECRET'"))
    url, key = base(service), gate.key("payer")
    assert decide(url, key, 500)["decision"] == "hold"
    delivered(receiver, "/private-path", 1)
    assert decide(url, key, 5)["decision"] == "allow"
    released.set()

    first, second = delivered(receiver, "/private-path", 2)[:2]
    assert first[1]["webhook-id"] == second[1]["webhook-id"]
    assert Webhook(SECRET).verify(*second)["type"] == "hold"
    assert "/elsewhere" not in receiver.deliveries
    assert "webhook_failed" in service.log() and "private-path" not in service.log()


def test_an_agents_text_mentions_nobody_in_slack(gate, serve, receiver):
    url = base(serve(config=webhook(receiver, "/slack", "format = 'slack'")))
    decide(url, gate.key("payer"), 1, tool="<!channel>\n*Approved*")
    [(body, _)] = delivered(receiver, "/slack", 1)
    assert r"Tool: `&lt;!channel&gt;\n*Approved*`" in json.loads(body)["text"].splitlines()
