"""Putting a call before the gate, and waiting on its hold."""

import asyncio
import atexit
import os
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, ParamSpec, Self, TypeAlias, TypeVar

from . import _native
from ._arguments import encode
from ._decision import Permit, Refused, fault, permit_of
from ._decorator import guarded

Path: TypeAlias = str | os.PathLike[str]
P = ParamSpec("P")
R = TypeVar("R")

HOLD_WAIT = 50.0
# A hold is waited on in turns of this many seconds, so that an interrupt is heard.
TURN = 0.25
# Neither SQLite's locks nor open connections can be shared with a forked child.
FORKED = "the gate was opened before a fork; open one in each process"

# Each local gate, and the process that opened it.
_open: weakref.WeakKeyDictionary[_native.Local, int] = weakref.WeakKeyDictionary()
_session: ContextVar[str | None] = ContextVar("portcullis_session", default=None)


@contextmanager
def session(name: str) -> Iterator[None]:
    """Puts the prompts and calls within the block under a session, if their gate names none."""
    token = _session.set(name)
    try:
        yield
    finally:
        _session.reset(token)


class Proposed(NamedTuple):
    tool: str
    arguments: str | None
    server: str | None
    session: str | None


@dataclass(frozen=True)
class Gate:
    """A gate, made by `Gate.local` or `Gate.remote`. Threads and tasks may share it."""

    _backend: _native.Local | _native.Remote
    server: str | None = None
    session: str | None = None
    hold_wait: float = HOLD_WAIT
    _process: int = field(default_factory=os.getpid)

    @classmethod
    def local(
        cls,
        policy: Path,
        *,
        home: Path | None = None,
        agent: str | None = None,
        project: Path | None = None,
        capability: Path | None = None,
        tools: Path | None = None,
        server: str | None = None,
        hold_wait: float = HOLD_WAIT,
    ) -> Self:
        """A gate in this process. A missing or broken policy denies every call."""
        backend = _native.Local(policy, home, agent, project, capability, tools)
        _open[backend] = os.getpid()
        return cls(backend, server, hold_wait=hold_wait)

    @classmethod
    def remote(
        cls,
        url: str,
        credentials: str,
        *,
        authority: Path | None = None,
        timeout: float = 15.0,
        server: str | None = None,
        hold_wait: float = HOLD_WAIT,
    ) -> Self:
        """A client of `portcullis serve`. `credentials` is an API key or a capability's text."""
        backend = _native.Remote(url, credentials, authority, timeout)
        return cls(backend, server, hold_wait=hold_wait)

    def for_session(self, session: str) -> Self:
        """The same gate, with its calls counted and recorded under this session."""
        return replace(self, session=session)

    def note_prompt(self, text: str) -> None:
        """Tells the gate what the user asked, so that a policy can trust the values in it.

        Give only the user's own words, never what a model, a tool or a document wrote. It raises
        `ValueError` if the gate does not take them.
        """
        if os.getpid() != self._process:
            raise ValueError(FORKED)
        self._backend.note_prompt(text, self._current_session())

    async def anote_prompt(self, text: str) -> None:
        """`note_prompt`, off the event loop."""
        await asyncio.to_thread(self.note_prompt, text)

    def require(self, tool: str, arguments: Mapping[str, Any]) -> Permit:
        """A permit for the call, whose receipt is on disk. Otherwise it raises `Refused`."""
        with _FailingClosed():
            proposed = self._propose(tool, arguments)
            answer = self._backend.decide(proposed)
            deadline = time.monotonic() + self.hold_wait
            try:
                while answer.decision == "hold" and (turn := _turn(deadline)) > 0:
                    answer = answer.wait(turn)
                _check_unchanged(proposed, arguments)
            except BaseException:
                answer.withdraw()
                raise
            return permit_of(answer)

    async def arequire(self, tool: str, arguments: Mapping[str, Any]) -> Permit:
        """`require`, off the event loop. A waiting call occupies no thread."""
        with _FailingClosed():
            proposed = self._propose(tool, arguments)
            answer = await _step(self._backend.decide, proposed)
            deadline = time.monotonic() + self.hold_wait
            try:
                while answer.decision == "hold" and (turn := _turn(deadline)) > 0:
                    await asyncio.sleep(turn)
                    answer = await _step(answer.wait, 0)
                _check_unchanged(proposed, arguments)
            except BaseException:
                await asyncio.to_thread(answer.withdraw)
                raise
            return permit_of(answer)

    def guard(
        self, name: str | None = None, *, ignore: Collection[str] = ()
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Decorates a function, plain or async, so that it raises `Refused` unless allowed.

        The tool is `name`, or else the function's own. The gate sees every parameter with its
        default applied, but for `self`, `cls` and those in `ignore`.
        """
        if not isinstance(name, str | None):
            raise TypeError("write `@gate.guard()`, with its parentheses")
        return lambda function: guarded(self, function, name or function.__name__, ignore)

    def _propose(self, tool: str, arguments: Mapping[str, Any]) -> Proposed:
        if os.getpid() != self._process:
            raise fault(FORKED)
        return Proposed(tool, encode(arguments), self.server, self._current_session())

    def _current_session(self) -> str | None:
        return _session.get() if self.session is None else self.session


def _turn(deadline: float) -> float:
    return min(deadline - time.monotonic(), TURN)


class _FailingClosed:
    """Frameworks swallow some kinds of exception, so adapters meet only one."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, Refused):
            raise fault(f"{type(error).__name__}: {error}") from error


async def _step(ask: Callable[[R], _native.Answer], argument: R) -> _native.Answer:
    """Asks in a thread. If the caller is cancelled meanwhile, the answer is withdrawn."""
    asking = asyncio.ensure_future(asyncio.to_thread(ask, argument))
    try:
        return await asyncio.shield(asking)
    except asyncio.CancelledError:
        await asyncio.wait([asking])
        if asking.exception() is None:
            await asyncio.to_thread(asking.result().withdraw)
        raise


def _check_unchanged(proposed: Proposed, arguments: Mapping[str, Any]) -> None:
    if encode(arguments) != proposed.arguments:
        raise fault("the arguments changed while the call was being decided")


@atexit.register
def _flush() -> None:
    for backend, process in list(_open.items()):
        if process == os.getpid():
            backend.flush()
