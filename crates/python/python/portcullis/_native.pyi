from os import PathLike
from typing import Literal, Protocol, TypeAlias, final

_Path: TypeAlias = str | PathLike[str]

class _Proposed(Protocol):
    @property
    def tool(self) -> str: ...
    @property
    def arguments(self) -> str | None: ...
    @property
    def server(self) -> str | None: ...
    @property
    def session(self) -> str | None: ...

@final
class Answer:
    decision: Literal["allow", "hold", "deny"]
    rule: str | None
    reason: str
    message: str | None
    receipt: str | None
    hold: str | None
    wants_result: bool
    def wait(self, seconds: float) -> Answer: ...
    def withdraw(self) -> None: ...
    def note_result(self, result: str) -> None: ...
    def finish(self, status: Literal["ok", "error", "cancelled"]) -> None: ...

@final
class Local:
    def __new__(
        cls,
        policy: _Path,
        home: _Path | None,
        agent: str | None,
        project: _Path | None,
        capability: _Path | None,
        tools: _Path | None,
    ) -> Local: ...
    def decide(self, proposed: _Proposed) -> Answer: ...
    def note_prompt(self, text: str, session: str | None) -> None: ...
    def flush(self) -> None: ...

@final
class Remote:
    def __new__(
        cls, url: str, credentials: str, authority: _Path | None, timeout: float
    ) -> Remote: ...
    def decide(self, proposed: _Proposed) -> Answer: ...
    def note_prompt(self, text: str, session: str | None) -> None: ...
