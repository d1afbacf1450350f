"""The two ways out of the gate: a permit, or an exception."""

import asyncio
import logging
from types import TracebackType
from typing import Literal, Self

from ._arguments import encode
from ._native import Answer


class Refused(Exception):
    """The call must not run. `str()` of it is what to tell the model."""

    def __init__(
        self,
        message: str,
        rule: str | None = None,
        receipt: str | None = None,
        hold: str | None = None,
    ) -> None:
        super().__init__(message)
        self.rule = rule
        self.receipt = receipt
        self.hold = hold


class Denied(Refused):
    """The policy or an operator said no, or the gate could not give a clear yes."""


class Held(Refused):
    """No human has answered yet. An identical call joins the same hold."""


class Permit:
    """Leave to run one call, once. As a context manager it records how the call ends."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self.rule = answer.rule
        self.receipt = answer.receipt

    @property
    def wants_result(self) -> bool:
        """Whether the policy names this call as a source of trusted values."""
        return self._answer.wants_result

    def note_result(self, result: object) -> None:
        """Tells the gate what the call returned, before `finish` and before the model sees it.

        If that fails, the failure is logged and none of the result's values is trusted.
        """
        if not self.wants_result:
            return
        try:
            if (text := encode(result)) is None:
                raise ValueError("it has no JSON form")
            self._answer.note_result(text)
        except Exception as error:
            logging.getLogger("portcullis").warning("a source's result is not trusted: %s", error)

    async def anote_result(self, result: object) -> None:
        """`note_result`, off the event loop."""
        if self.wants_result:
            await asyncio.to_thread(self.note_result, result)

    def finish(self, status: Literal["ok", "error", "cancelled"]) -> None:
        """Records the outcome. Only the first one counts; with none, it reads as unknown."""
        self._answer.finish(status)

    async def afinish(self, status: Literal["ok", "error", "cancelled"]) -> None:
        """`finish`, off the event loop."""
        await asyncio.to_thread(self.finish, status)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.finish(outcome(error))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self.afinish(outcome(error))


def outcome(error: BaseException | None) -> Literal["ok", "error", "cancelled"]:
    """How a call ended that raised this, or nothing."""
    if error is None:
        return "ok"
    return "error" if isinstance(error, Exception) else "cancelled"


def permit_of(answer: Answer) -> Permit:
    """A permit for an explicit allow. Anything else raises."""
    if answer.decision == "allow":
        return Permit(answer)
    if answer.decision not in ("hold", "deny"):
        raise fault("its answer makes no sense")
    refusal = Held if answer.decision == "hold" else Denied
    message = answer.message or f"This call did not run: {answer.reason}"
    raise refusal(message, answer.rule, answer.receipt, answer.hold)


def fault(cause: str) -> Denied:
    """The denial of a call about which the gate said nothing usable."""
    return Denied(
        f"This call did not run. Portcullis could not clear it, and so denied it: {cause}"
    )
