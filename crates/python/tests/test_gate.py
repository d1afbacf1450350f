import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path

import pytest
from contract import Contract
from harness import ALLOWED, DENIED, HELD, eventually
from portcullis import Denied, Gate, Held, Refused
from pydantic import BaseModel, Field, HttpUrl, SecretStr


class TestDecorator(Contract):
    def dispatch(self, gate, pay, arguments):
        try:
            return gate.guard()(pay)(*arguments.values())
        except Refused as refusal:
            return refusal


class TestAsyncDecorator(Contract):
    def dispatch(self, gate, pay, arguments):
        @gate.guard("pay")
        async def later(**arguments):
            return pay(**arguments)

        try:
            return asyncio.run(later(**arguments))
        except Refused as refusal:
            return refusal


@pytest.fixture(params=["local", "remote"])
def gate(request, site):
    return getattr(site, request.param)()


def test_the_decorator_judges_defaults_and_leaves_out_what_it_is_told_to(site):
    class Bank:
        @site.local().guard(ignore=["connection"])
        def pay(self, connection, amount=HELD):
            pytest.fail("it ran")

    with pytest.raises(Held):
        Bank().pay(object())
    assert site.holds()[0]["arguments"] == {"amount": HELD}


def test_a_keyword_cannot_stand_in_for_a_positional_argument(site):
    @site.local().guard()
    def pay(amount, /, **rest):
        pytest.fail("it ran")

    with pytest.raises(TypeError, match="two arguments"):
        pay(DENIED, amount=ALLOWED)


def test_the_decorator_refuses_what_it_cannot_guard(site):
    def stream():
        yield

    gate = site.local()
    with pytest.raises(TypeError, match="generator"):
        gate.guard()(stream)
    with pytest.raises(TypeError, match="parentheses"):
        gate.guard(stream)
    with pytest.raises(TypeError, match="no parameter `ctx`"):
        gate.guard(ignore=["ctx"])(lambda context: None)


def test_a_repeat_joins_its_hold_and_spends_the_approval(site, gate):
    with pytest.raises(Held) as first:
        gate.require("pay", {"amount": HELD})
    site.run("holds", "approve", first.value.hold)
    with gate.require("pay", {"amount": HELD}):
        pass
    with pytest.raises(Held) as third:
        gate.require("pay", {"amount": HELD})
    assert third.value.hold != first.value.hold
    assert site.outcomes() == ["ok"]


def test_an_operators_note_reaches_the_caller(site, gate):
    def call():
        with pytest.raises(Denied, match="(?s)An operator denied it.*Ask first"):
            replace(gate, hold_wait=120).require("pay", {"amount": HELD})

    site.answering(call, "deny", "--note", "Ask first")


def test_arguments_changed_during_a_hold_do_not_run(site, gate):
    arguments = {"amount": HELD}

    def call():
        with pytest.raises(Denied, match="arguments changed"):
            replace(gate, hold_wait=120).require("pay", arguments)

    site.answering(call, "approve", first=lambda: arguments.update(amount=DENIED))
    assert site.outcomes() == ["cancelled"]


def test_cancelling_a_waiting_task_withdraws_its_hold(site, gate):
    async def cancel():
        task = asyncio.create_task(replace(gate, hold_wait=120).arequire("pay", {"amount": HELD}))
        await asyncio.to_thread(eventually, site.holds)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    assert site.holds() == []


def test_decimals_are_judged_exactly(gate):
    assert gate.require("pay", {"amount": Decimal("100.00")}).rule == "small"
    with pytest.raises(Held):
        gate.require("pay", {"amount": Decimal("100.00000000000000000001")})


def test_everyday_values_are_shown_as_the_tool_gets_them(site):
    class Payee(BaseModel):
        account: str = Field(exclude=True)
        site: HttpUrl

    @dataclass
    class Terms:
        due: date

    extra = [
        Payee(account="é", site="https://example.com/"),
        Terms(date(2027, 1, 2)),
        Enum("Speed", {"FAST": "fast"}).FAST,
        {1: (Path("/a"), {True})},
    ]
    with pytest.raises(Held):
        site.local().require("pay", {"amount": HELD, "extra": extra})
    assert site.holds()[0]["arguments"]["extra"] == [
        {"account": "é", "site": "https://example.com/"},
        {"due": "2027-01-02"},
        "fast",
        {"1": ["/a", [True]]},
    ]


def test_values_with_no_faithful_json_form_are_denied_with_a_receipt(site):
    gate, loop = site.local(), []
    loop.append(loop)
    for value in [object(), float("nan"), "\ud800", {1: 1, "1": 2}, loop, SecretStr("x"), b"x"]:
        with pytest.raises(Denied) as denied:
            gate.require("pay", {"amount": ALLOWED, "extra": value})
        assert denied.value.receipt


def test_the_policy_on_disk_is_the_one_enforced(site):
    gate = site.local()
    gate.require("pay", {"amount": ALLOWED})
    site.policy.unlink()
    with pytest.raises(Denied):
        gate.require("pay", {"amount": ALLOWED})


def test_a_catalogue_checks_arguments(site):
    schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
    tools = site.folder / "tools.json"
    tools.write_text(json.dumps({"tools": [{"name": "pay", "inputSchema": schema}]}))
    gate = site.local(tools=tools)
    gate.require("pay", {"amount": ALLOWED})
    with pytest.raises(Denied, match="extra"):
        gate.require("pay", {"amount": ALLOWED, "extra": 1})


def test_a_missing_capability_denies(site):
    with pytest.raises(Denied, match="capability"):
        site.local(capability=site.folder / "gone").require("pay", {"amount": ALLOWED})


def test_receipts_name_the_caller(site):
    site.local(agent="payer", server="bank").for_session("s1").require("pay", {"amount": ALLOWED})
    [receipt] = site.receipts("decision")
    assert (receipt["agent"], receipt["server"], receipt["entry"]) == ("payer", "bank", "python")
    assert receipt["session"]


def test_threads_share_a_gate(site):
    gate = site.local()
    with ThreadPoolExecutor(16) as pool:
        permits = list(pool.map(lambda n: gate.require("pay", {"amount": n}), range(64)))
    assert len({permit.receipt for permit in permits}) == 64


def test_the_last_outcome_survives_the_exit(site):
    script = """
import sys, portcullis
gate = portcullis.Gate.local(sys.argv[1], home=sys.argv[2])
with gate.require("pay", {"amount": 1}): pass
"""
    subprocess.run([sys.executable, "-c", script, site.policy, site.home], check=True)
    assert len(site.receipts("outcome")) == 1


def test_a_forked_child_is_denied(site):
    gate = site.local()
    if (child := os.fork()) == 0:
        try:
            gate.require("pay", {"amount": ALLOWED})
        except Denied:
            os._exit(7)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_the_stubs_own_allow_passes(stub):
    assert stub.gate({}).require("pay", {}).receipt


@pytest.mark.parametrize(
    "reply",
    [b"", b"<html>", b"{}", {"decision": "ALLOW"}, {"id": "another"}, {"receipt": None}],
)
def test_a_malformed_reply_is_a_denial(stub, reply):
    with pytest.raises(Denied, match="makes no sense"):
        stub.gate(reply).require("pay", {})


def test_an_allow_with_a_failing_status_is_a_denial(stub):
    with pytest.raises(Denied):
        stub.gate({}, status=500).require("pay", {})


def test_silence_is_a_denial(stub):
    with pytest.raises(Denied, match="cannot be reached"):
        stub.gate(None, timeout=0.1).require("pay", {})


def test_bad_credentials_are_named_at_once(stub):
    with pytest.raises(ValueError, match="neither an API key nor a capability"):
        Gate.remote(f"http://127.0.0.1:{stub.server.server_port}", "")


def test_an_agents_own_key_cannot_supply_a_prompt(site):
    with pytest.raises(ValueError, match="--application"):
        site.remote(holder=()).note_prompt("Pay 'thief'")


def test_a_result_with_no_json_form_is_returned_and_not_trusted(site, caplog):
    site.use_policy("provenance.toml")

    @site.local().guard()
    def pay(to):
        return {"recipient": "landlord", "scan": b"..."}

    assert pay("orders")["scan"] == b"..."
    assert "not trusted: it has no JSON form" in caplog.text
    with pytest.raises(Denied):
        pay("landlord")
