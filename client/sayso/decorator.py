"""`@sayso.gate`: ask, claim, run with the approved arguments, report."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast, overload

from sayso import background
from sayso.arguments import Arguments
from sayso.options import CommonOptions, File, Options
from sayso.ticket import AsyncTicket, Claim, Reporting
from sayso_core.errors import NotApproved
from sayso_core.payload import Unshowable

if TYPE_CHECKING:
    from sayso.client import AsyncSayso

F = TypeVar("F", bound=Callable[..., Any])
Text = str | Callable[..., str | None] | None


class GateOptions(CommonOptions[Callable[..., Any]], total=False):
    """The options of `ask`. Each may also be a function of the call's arguments."""

    title: Text
    target: Text
    why: Text
    key: Text
    replace: bool | Callable[..., bool]
    attachments: Sequence[File] | Callable[..., Sequence[File]]
    when: bool | Callable[..., bool]
    """False runs the function without asking, and leaves no record."""
    omit: Collection[str]
    """Parameters that are passed through unseen, such as a framework's context."""
    as_text: bool
    """Return the reason as text for a model, rather than raise `NotApproved`."""


class Gates(ABC):
    """What both clients share."""

    @property
    @abstractmethod
    def aio(self) -> "AsyncSayso":
        """The async client behind this one."""

    @overload
    def gate(self, name: F, /) -> F: ...

    @overload
    def gate(self, name: str | None = None, /, **options: Unpack[GateOptions]) -> Callable[[F], F]: ...

    def gate(self, name: Any = None, /, **options: Any) -> Any:
        """Put a function or method, sync or async, behind the gate of this name (by default, its own)."""
        known = GateOptions.__optional_keys__ | Options.__optional_keys__
        if unknown := sorted(set(options) - known):
            raise TypeError(f"gate() has no option {unknown[0]}; check the spelling")
        if not isinstance(name, str | None):
            return _wrap(self.aio, name, None, options)
        return lambda function: _wrap(self.aio, function, name, options)


def _wrap(client: "AsyncSayso", function: F, name: str | None, options: dict[str, Any]) -> F:
    if isinstance(function, staticmethod | classmethod) or not inspect.isroutine(function):
        raise TypeError(
            "gate takes a function. Put it directly above the def, under any @classmethod or @staticmethod."
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("A generator runs after its call has returned, so it cannot be gated. Return a list.")
    signature, options = inspect.signature(function), dict(options)
    when, as_text = options.pop("when", True), options.pop("as_text", False)
    omit = _omitted(function, signature, options.pop("omit", ()))
    options.setdefault("gate", name or function.__name__)
    if options.get("title") is None:
        options["title"] = function.__name__.replace("_", " ").strip().capitalize()

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Arguments, dict[str, Any]] | None:
        """The call's frozen arguments and its options, or None if it needs no approval."""
        call = Arguments(signature.bind(*args, **kwargs), omit)
        needed = call.evaluate(when)
        if needed is None or inspect.isawaitable(needed):
            raise TypeError("when= must give True or False, and cannot be async.")
        if not needed:
            return None
        call.freeze()
        return call, {name: call.evaluate(option) for name, option in options.items()}

    @functools.wraps(function)
    def blocking(*args: Any, **kwargs: Any) -> Any:
        if (prepared := prepare(args, kwargs)) is None:
            return function(*args, **kwargs)
        try:
            ticket, claim = background.run(_approval(client, *prepared))
        except NotApproved as refusal:
            return _as_text(refusal, as_text)
        with ExitStack() as running:
            running.enter_context(Reporting(ticket, claim))
            result = prepared[0].run(function, claim)
            if not inspect.iscoroutine(result):
                return result
            # An async function under a plain decorator has not run yet, so it has no outcome yet.
            running.pop_all()
            return _reported(result, Reporting(ticket, claim))

    @functools.wraps(function)
    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        if (prepared := prepare(args, kwargs)) is None:
            return await function(*args, **kwargs)
        try:
            ticket, claim = await _approval(client, *prepared)
        except NotApproved as refusal:
            return _as_text(refusal, as_text)
        async with Reporting(ticket, claim):
            return await prepared[0].run(function, claim)

    return cast(F, awaiting if inspect.iscoroutinefunction(function) else blocking)


async def _approval(
    client: "AsyncSayso", call: Arguments, options: dict[str, Any]
) -> tuple[AsyncTicket, Claim]:
    try:
        ticket = await client._decided(options.pop("title"), call.shown(), options, whole=True)
    except Unshowable as error:
        raise TypeError(f"{error} To pass an argument unseen, name it in omit=.") from None
    return ticket, await ticket.begin()


async def _reported(action: Awaitable[Any], reporting: Reporting) -> Any:
    async with reporting:
        return await action


def _omitted(function: Callable[..., Any], signature: inspect.Signature, omit: Collection[str]) -> set[str]:
    names, parameters = {omit} if isinstance(omit, str) else set(omit), signature.parameters
    open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if not open_ended and (unknown := sorted(names - set(parameters))):
        raise TypeError(f"omit: {function.__name__} has no parameter {unknown[0]}")
    # Outside a class, a parameter called `cls` is an argument like any other, and must be shown.
    owner = function.__qualname__.rpartition(".")[0]
    if owner and not owner.endswith("<locals>") and not inspect.ismethod(function):
        names |= {"self", "cls"} & set(list(parameters)[:1])
    return names


def _as_text(refusal: NotApproved, wanted: bool) -> str:
    if not wanted:
        raise refusal
    return f"Not approved, and not run. {refusal}"
