"""Trusted values and labels over MCP, which no connection owns."""

import json

import pytest
from api import base, request
from harness import decision
from mock_server import said
from wire import Caller

POLICY = """version = 1
source = [{ id = "user", prompt = true }, { id = "payees", tool = "orders", fields = ["to"] }]
rule = [
    { id = "orders", effect = "allow", tool = "orders" },
    { id = "mail", effect = "allow", tool = "mail", adds_label = "untrusted" },
    { id = "pay", effect = "allow", tool = "pay", args.value.from = ["user", "payees"] },
    { id = "post", effect = "allow", tool = "post", when.not.has_label = "untrusted" },
]
"""
PAYEES = {"orders": "landlord", "mail": "thief"}


@pytest.fixture
def bank(gate, mock):
    gate.write_policy(POLICY)
    mock.tools = ["orders", "mail", "pay", "post"]
    mock.on_call = lambda it: it.finish_with(
        said(json.dumps({"to": PAYEES.get(it.params["name"])}))
    )
    return mock


def ran(bank, tool):
    calls = [it.params for it in bank.received() if it.params["name"] == tool]
    return [call["arguments"].get("value") for call in calls]


def test_a_new_proxy_keeps_the_values_and_labels_of_its_session(gate, bank, connect):
    command = ["portcullis", "proxy", "--policy", gate.policy, "--upstream", bank.url]
    first = connect(command, "typescript-1")
    for tool in ("post", "orders", "mail"):
        assert decision(first.call(tool, value="before")) is None
    for flags in [], ["--session", "new"]:
        client = connect([*command, *flags], "typescript-1")
        client.call("post", value="after")
        for payee in PAYEES.values():
            client.call("pay", value=payee)
    assert ran(bank, "pay") == ["landlord"]
    assert ran(bank, "post") == ["before"]


def test_an_agent_sheds_no_label_by_reconnecting_or_naming_a_session(gate, bank, serve, era):
    url = serve("--upstream", bank.url).url
    first = Caller(url, gate.key("payer"), era)
    for tool in ("post", "orders", "mail"):
        first.call(tool, value="before")
    second = Caller(url, gate.key("payer"), era)
    second.call("post", value="after")
    for payee in PAYEES.values():
        second.call("pay", value=payee)
    second.headers["Portcullis-Session"] = "clean"
    assert second.start("tools/call", {"name": "post", "arguments": {}}).status == 403
    assert (ran(bank, "pay"), ran(bank, "post")) == (["landlord"], ["before"])


def test_an_application_keeps_its_users_sessions_apart(gate, bank, serve, era):
    service = serve("--upstream", bank.url)
    key = gate.json("access", "issue", "--agent", "payer", "--application")[0]["key"]
    request(base(service), "/v1/prompts", key, {"text": "Pay 'friend'", "session": "one"})
    one, two = (Caller(service.url, key, era, session) for session in ("one", "two"))
    one.call("mail")
    for caller, name in (one, "one"), (two, "two"):
        caller.call("post", value=name)
    assert decision(two.call("pay", value="friend")["result"])["decision"] == "deny"
    one.call("pay", value="friend")
    assert (ran(bank, "pay"), ran(bank, "post")) == (["friend"], ["two"])
