"""A function that runs only with a permit."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

if TYPE_CHECKING:
    from ._gate import Gate

P = ParamSpec("P")
R = TypeVar("R")


def guarded(
    gate: "Gate", function: Callable[P, R], tool: str, ignore: Collection[str]
) -> Callable[P, R]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"`{tool}` is a generator, whose body would run long after its decision")
    signature = inspect.signature(function)
    if unknown := set(ignore) - set(signature.parameters):
        raise TypeError(f"`{tool}` has no parameter `{min(unknown)}` to ignore")
    receiver = {"self", "cls"}.intersection(list(signature.parameters)[:1])
    hidden = receiver.union(ignore)

    def arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            if name in hidden:
                continue
            is_spread = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            members = value if is_spread else {name: value}
            if repeated := named.keys() & members.keys():
                raise TypeError(f"`{tool}` was given two arguments named `{min(repeated)}`")
            named.update(members)
        return named

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with gate.require(tool, arguments(args, kwargs)) as permit:
            result = function(*args, **kwargs)
            permit.note_result(result)
            return result

    @functools.wraps(function)
    async def acall(*args: P.args, **kwargs: P.kwargs) -> Any:
        async with await gate.arequire(tool, arguments(args, kwargs)) as permit:
            result = await cast(Any, function)(*args, **kwargs)
            await permit.anote_result(result)
            return result

    return cast(Callable[P, R], acall) if inspect.iscoroutinefunction(function) else call
