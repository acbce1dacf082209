"""The arguments of one gated call: as the card shows them, and as the function gets them."""

import copy
import inspect
from collections.abc import Callable, Mapping, MutableMapping
from inspect import Parameter
from typing import Any

from sayso.ticket import Claim
from sayso_core.credentials import hint_of
from sayso_core.payload import label
from sayso_core.snapshot import key_text, members


class Arguments:
    def __init__(self, bound: inspect.BoundArguments, omit: set[str]) -> None:
        bound.apply_defaults()
        self.bound, self.omit = bound, omit
        kinds = bound.signature.parameters
        self.extra = next((name for name, p in kinds.items() if p.kind is p.VAR_KEYWORD), None)

    def named(self) -> dict[str, Any]:
        arguments = dict(self.bound.arguments)
        extra = arguments.pop(self.extra) if self.extra else {}
        return arguments | ({self.extra or "": extra} if self.clashes() else extra)

    def clashes(self) -> bool:
        """Whether `**kwargs` holds the name of a parameter, and so cannot be shown beside them."""
        return any(name in self.bound.arguments for name in self.bound.arguments.get(self.extra or "", ()))

    def evaluate(self, option: Any) -> Any:
        """An option's value. A function is called with the arguments that it names, or all in order."""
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

    def freeze(self) -> None:
        """Copy the arguments, so that nothing can change them between the card and the run."""
        passed = {id(value): value for name, value in self.named().items() if name in self.omit}
        for name, value in self.bound.arguments.items():
            try:
                self.bound.arguments[name] = copy.deepcopy(value, dict(passed))
            except (TypeError, RecursionError):
                if not (hasattr(value, "get_secret_value") or (hint_of(name) and members(value) is None)):
                    raise TypeError(
                        f'{name} cannot be copied or shown. Pass omit=["{name}"] if it need not be.'
                    ) from None

    def shown(self) -> dict[str, Any]:
        return {name: value for name, value in self.named().items() if name not in self.omit}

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
    parts = members(original, whole=True)
    if isinstance(original, tuple) and parts is not None:
        return type(original)(
            **{key: _edit(part, approved[key], label(at, key), edited) for key, part in parts}
        )
    if isinstance(original, list | tuple | set | frozenset):
        if at not in edited:
            items = sorted(original, key=str) if isinstance(original, set | frozenset) else original
            approved = [_edit(item, approved[n], label(at, n), edited) for n, item in enumerate(items)]
        return type(original)(approved)
    if at in edited:
        return approved
    # The same object may stand in two places, of which the reviewer changed one.
    frozen = isinstance(original, Mapping) and not isinstance(original, MutableMapping)
    result = dict(original) if frozen else copy.copy(original)
    for key, part in parts or ():
        value = _edit(part, approved[key_text(key)], label(at, key_text(key)), edited)
        if isinstance(result, MutableMapping):
            result[key] = value
        elif key in (extra := getattr(result, "model_extra", None) or {}):
            extra[key] = value
        elif key in (private := getattr(result, "__pydantic_private__", None) or {}):
            private[key] = value
        else:
            object.__setattr__(result, key, value)
    return result
