"""`@sayso.gate`: ask, claim, run with the approved arguments, report."""

import copy
import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from inspect import Parameter
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast, overload

from sayso import background
from sayso.options import File, Options, Terms
from sayso.ticket import AsyncTicket, Claim
from sayso_core.errors import NotApproved
from sayso_core.payload import Unshowable, is_secret, key_text, label, members

if TYPE_CHECKING:
    from sayso.client import AsyncSayso

F = TypeVar("F", bound=Callable[..., Any])
Text = str | Callable[..., str | None] | None


class GateOptions(Terms, total=False):
    """The options of `ask`. Each may also be a function of the call's arguments."""

    title: Text
    target: Text
    why: Text
    key: Text
    replace: bool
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

    def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call | None:
        call = _Call(signature.bind(*args, **kwargs), omit)
        needed = call.evaluate(when)
        if needed is None or inspect.isawaitable(needed):
            raise TypeError("when= must give True or False, and cannot be async.")
        return call.freeze(options) if needed else None

    @functools.wraps(function)
    def blocking(*args: Any, **kwargs: Any) -> Any:
        if (call := prepare(args, kwargs)) is None:
            return function(*args, **kwargs)
        try:
            ticket, claim = background.run(call.approval(client))
        except NotApproved as refusal:
            return _as_text(refusal, as_text)
        with background.within(ticket.reporting(claim)):
            return call.run(function, claim)

    @functools.wraps(function)
    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        if (call := prepare(args, kwargs)) is None:
            return await function(*args, **kwargs)
        try:
            ticket, claim = await call.approval(client)
        except NotApproved as refusal:
            return _as_text(refusal, as_text)
        async with ticket.reporting(claim):
            return await call.run(function, claim)

    return cast(F, awaiting if inspect.iscoroutinefunction(function) else blocking)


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


class _Call:
    """One call's arguments."""

    def __init__(self, bound: inspect.BoundArguments, omit: set[str]) -> None:
        bound.apply_defaults()
        self.bound, self.omit = bound, omit
        kinds = bound.signature.parameters
        self.extra = next((name for name, p in kinds.items() if p.kind is p.VAR_KEYWORD), None)
        self.options: dict[str, Any] = {}

    def named(self) -> dict[str, Any]:
        arguments = dict(self.bound.arguments)
        extra = arguments.pop(self.extra) if self.extra else {}
        return arguments | ({self.extra or "": extra} if self.clashes() else extra)

    def clashes(self) -> bool:
        """Whether `**kwargs` holds the name of a parameter, and so cannot be shown beside them."""
        return any(name in self.bound.arguments for name in self.bound.arguments.get(self.extra or "", ()))

    def evaluate(self, option: Any) -> Any:
        """A function gets the arguments that it names, or else all of them in order."""
        if not callable(option):
            return option
        wanted, arguments = inspect.signature(option).parameters.values(), self.named()
        kinds = {p.kind for p in wanted}
        fixed = [p for p in wanted if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        strange = [p.name for p in fixed if p.name not in arguments and p.default is p.empty]
        if not strange and not kinds & {Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL}:
            names = arguments if Parameter.VAR_KEYWORD in kinds else [p.name for p in fixed]
            return option(**{name: arguments[name] for name in names if name in arguments})
        # A misspelt name must not make `when=` judge the wrong argument.
        places = zip(fixed, self.bound.arguments, strict=False)
        moved = any(
            p.name in arguments and p.name != name and p.kind is not p.KEYWORD_ONLY for p, name in places
        )
        whole = Parameter.VAR_POSITIONAL in kinds or len(fixed) == len(self.bound.arguments)
        if moved or not whole:
            raise TypeError(
                f"A function given to gate() takes ({', '.join(p.name for p in fixed)}), "
                f"but the call has ({', '.join(arguments)}). Use the same names."
            )
        return option(*self.bound.args, **self.bound.kwargs)

    def freeze(self, options: Mapping[str, Any]) -> "_Call":
        """Copy the arguments, so that nothing can change them between the card and the run."""
        passed = {id(value): value for name, value in self.named().items() if name in self.omit}
        for name, value in self.bound.arguments.items():
            try:
                self.bound.arguments[name] = copy.deepcopy(value, dict(passed))
            except (TypeError, RecursionError):
                if not is_secret(name, value):
                    raise TypeError(
                        f'{name} cannot be copied or shown. Pass omit=["{name}"] if it need not be.'
                    ) from None
        self.options = {name: self.evaluate(option) for name, option in options.items()}
        return self

    async def approval(self, client: "AsyncSayso") -> tuple[AsyncTicket, Claim]:
        payload = {name: value for name, value in self.named().items() if name not in self.omit}
        try:
            ticket = await client.decided(self.options.pop("title"), payload, self.options)
        except Unshowable as error:
            raise TypeError(f"{error} To pass an argument unseen, name it in omit=.") from None
        return ticket, await ticket.begin()

    def run(self, function: Callable[..., Any], claim: Claim) -> Any:
        if edited := claim.decision.edited:
            for name, value in self.named().items():
                if name in claim.payload:
                    extra = self.bound.arguments.get(self.extra or "", {})
                    holder = extra if name in extra and not self.clashes() else self.bound.arguments
                    holder[name] = _edit(value, claim.payload[name], label("", name), edited)
        return function(*self.bound.args, **self.bound.kwargs)


def _edit(original: Any, approved: Any, at: str, edited: list[str]) -> Any:
    """Put the reviewer's edits into our own copy of an argument, whose classes stay as they were."""
    if not any(place == at or place.startswith((f"{at}.", f"{at}[")) for place in edited):
        return original
    if isinstance(original, list | tuple | set | frozenset):
        if at not in edited:
            items = sorted(original, key=str) if isinstance(original, set | frozenset) else original
            approved = [_edit(item, approved[n], label(at, n), edited) for n, item in enumerate(items)]
        return getattr(type(original), "_make", type(original))(approved)
    if at in edited:
        return approved
    # The same object may stand in two places, of which the reviewer changed one.
    frozen = isinstance(original, Mapping) and not isinstance(original, MutableMapping)
    result = dict(original) if frozen else copy.copy(original)
    for key, part in members(original) or ():
        value = _edit(part, approved[key_text(key)], label(at, key_text(key)), edited)
        if isinstance(result, MutableMapping):
            result[key] = value
        elif key in (extra := getattr(result, "model_extra", None) or {}):
            extra[key] = value
        else:
            object.__setattr__(result, key, value)
    return result
