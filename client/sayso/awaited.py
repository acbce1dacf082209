"""Coroutines that raise when tested for truth, so that a forgotten `await` is no approval."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine, Generator
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Coroutine[Any, Any, Any]])


class _Undecided(Coroutine[Any, Any, Any]):
    def __init__(self, work: Coroutine[Any, Any, Any]) -> None:
        self._work = work

    def __bool__(self) -> bool:
        self._work.close()
        raise TypeError("This is not a decision yet: await it, or use the blocking `Sayso`.")

    def __await__(self) -> Generator[Any, None, Any]:
        return self._work.__await__()

    def send(self, value: Any) -> Any:
        return self._work.send(value)

    def throw(self, *error: Any) -> Any:
        return self._work.throw(*error)

    def close(self) -> None:
        self._work.close()


def must_be_awaited(method: F) -> F:
    @functools.wraps(method)
    def guarded(*args: Any, **kwargs: Any) -> _Undecided:
        return _Undecided(method(*args, **kwargs))

    # So that mocks and frameworks still take it for async. Python 3.11 has only asyncio's own marker.
    if mark := getattr(inspect, "markcoroutinefunction", None):
        mark(guarded)
    else:
        vars(guarded)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]
    return cast(F, guarded)
