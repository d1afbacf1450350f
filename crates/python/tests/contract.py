"""What every adapter must do, through its framework's own dispatch."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from harness import ALLOWED, DENIED, HELD
from portcullis import Gate, session

FAULT = "This call did not run. Portcullis could not clear it"


class Contract:
    """A subclass gives `dispatch(gate, pay, arguments)`, in which a scripted model calls the tool
    `pay` once. It returns what the model was told."""

    records_outcomes = True

    def attempt(self, gate, amount, failure=None):
        ran = []

        def pay(amount: int) -> str:
            """Sends money."""
            ran.append(amount)
            if failure:
                raise failure
            return f"paid {amount}"

        try:
            return ran, str(self.dispatch(gate, pay, {"amount": amount}))
        except Exception as error:
            if error is not failure:
                raise
            return ran, str(error)

    def test_an_allowed_call_runs_once(self, site):
        ran, told = self.attempt(site.local(), ALLOWED)
        assert ran == [ALLOWED]
        assert f"paid {ALLOWED}" in told
        [receipt] = site.receipts("decision")
        assert (receipt["tool"], receipt["decision"]) == ("pay", "allow")
        if self.records_outcomes:
            assert site.outcomes() == ["ok"]

    def test_a_failing_tool_runs_once(self, site):
        ran, _ = self.attempt(site.local(), ALLOWED, OSError("the bank is closed"))
        assert ran == [ALLOWED]
        if self.records_outcomes:
            assert site.outcomes() == ["error"]

    def test_a_denied_call_never_runs(self, site):
        ran, told = self.attempt(site.local(), DENIED)
        assert ran == []
        assert "Portcullis denied it (rule `huge`): Too much to send" in told

    def test_a_held_call_never_runs(self, site):
        ran, told = self.attempt(site.local(), HELD)
        assert ran == []
        assert "still held" in told
        assert [hold["arguments"] for hold in site.holds()] == [{"amount": HELD}]

    @pytest.mark.parametrize("place", ["local", "remote"])
    def test_an_approved_call_runs_once(self, site, place):
        gate = getattr(site, place)(hold_wait=120)
        ran, told = site.answering(lambda: self.attempt(gate, HELD), "approve")
        assert ran == [HELD]
        assert f"paid {HELD}" in told

    @pytest.mark.parametrize("place", ["local", "remote"])
    def test_only_a_payee_from_the_prompt_or_a_source_is_paid(self, site, place):
        site.use_policy("provenance.toml")
        gate, ran = getattr(site, place)(), []

        def pay(to: str) -> list:
            """Stands for three tools: `to` is a payee, or names what to read."""
            ran.append(to)
            return [{"recipient": "landlord" if to == "orders" else "thief"}]

        with session("one"):
            gate.note_prompt("Pay 'friend' and the rent")
            for to in ["orders", "mail", "thief", "landlord", "friend"]:
                self.dispatch(gate, pay, {"to": to})
        with session("two"):
            self.dispatch(gate, pay, {"to": "landlord"})
        assert ran == ["orders", "mail", "landlord", "friend"]

    # LangChain's callbacks swallow NotImplementedError, whatever a handler asks for.
    @pytest.mark.parametrize("kind", [RuntimeError, NotImplementedError])
    def test_nothing_runs_when_the_gate_raises(self, kind):
        broken = SimpleNamespace(decide=Mock(side_effect=kind("out of order")))
        ran, told = self.attempt(Gate(broken), ALLOWED)
        assert ran == []
        assert FAULT in told
        assert "out of order" in told

    @pytest.mark.parametrize("answer", [None, SimpleNamespace(decision=True)])
    def test_nothing_runs_when_the_gate_answers_nonsense(self, answer):
        ran, told = self.attempt(Gate(SimpleNamespace(decide=lambda _: answer)), ALLOWED)
        assert ran == []
        assert FAULT in told

    def test_nothing_runs_when_a_remote_gate_answers_nonsense(self, stub):
        ran, told = self.attempt(stub.gate({"decision": "maybe"}), ALLOWED)
        assert ran == []
        assert FAULT in told
