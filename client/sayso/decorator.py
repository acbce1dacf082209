"""`@sayso.gate`: ask, claim, run with the approved arguments, report."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar, cast

from sayso import background
from sayso.arguments import Arguments
from sayso.as_text import may_return_text
from sayso.options import CommonOptions, File
from sayso.ticket import AsyncTicket, Claim, Reporting
from sayso_core.protocol.errors import NotApproved
from sayso_core.snapshot import Unshowable

F = TypeVar("F", bound=Callable[..., Any])
Asking = Callable[[str, Any, Mapping[str, Any]], Awaitable[AsyncTicket]]
"""Asks with a title, a payload and options, and gives the ticket once it has a decision."""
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


def gate(ask: Asking, name: Any, options: dict[str, Any]) -> Any:
    """The gated function if `name` is one, or else a decorator for the gate of that name."""
    if unknown := sorted(options.keys() - GateOptions.__optional_keys__):
        raise TypeError(f"gate() has no option {unknown[0]}; check the spelling")
    if not isinstance(name, str | None):
        return _wrap(ask, name, None, options)
    return lambda function: _wrap(ask, function, name, options)


def _wrap(ask: Asking, function: F, name: str | None, options: dict[str, Any]) -> F:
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
            ticket, claim = background.run(_approval(ask, *prepared))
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
            ticket, claim = await _approval(ask, *prepared)
        except NotApproved as refusal:
            return _as_text(refusal, as_text)
        async with Reporting(ticket, claim):
            return await prepared[0].run(function, claim)

    wrapper = awaiting if inspect.iscoroutinefunction(function) else blocking
    if as_text:
        may_return_text(wrapper)
    return cast(F, wrapper)


async def _approval(ask: Asking, call: Arguments, options: dict[str, Any]) -> tuple[AsyncTicket, Claim]:
    try:
        ticket = await ask(options.pop("title"), call.shown(), options)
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
