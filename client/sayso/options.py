"""The arguments of a request, and the message that they make."""

import copy
import hashlib
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from enum import Enum
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Never, TypedDict, TypeVar

from sayso.session import mint
from sayso_core.ask import MAX_FILE_BYTES, MAX_FILES, Ask, Run
from sayso_core.messages import Submit
from sayso_core.model import digest, explain
from sayso_core.payload import snapshot

Or = TypeVar("Or")
Span = str | float | timedelta
File = str | PathLike[str] | tuple[str, bytes]


class Terms(TypedDict, Generic[Or], total=False):
    """The options that every way of asking takes. `Or` is the kind of function that may stand for one."""

    reversal: str | Or | None
    gate: str | Or | None
    run: str | Run | Or | None
    author: str | Or | None
    reviewers: Sequence[str] | Or | None
    quorum: int | Or
    deputy: str | Or | None
    editable: Sequence[str] | Mapping[str, Sequence[Any] | None] | Or
    expires_in: Span | Or | None
    gives_up_after: Span | Or | None
    on_timeout: Literal["halt", "escalate"] | Or | None
    remind_after: Span | Or | None
    valid_for: Span | Or | None
    reveal: Collection[str] | Or


class Options(Terms[Never], total=False):
    """Each is described in docs/client.md."""

    target: str | None
    why: str | None
    key: str | None
    replace: bool
    attachments: Sequence[File]


class Draft(NamedTuple):
    message: Submit
    local: dict[str, Any]
    """What stays in this process: see `Snapshot.local`."""


def draft(title: str, payload: Any, options: Mapping[str, Any], author: str | None) -> Draft:
    """Raises ValueError or TypeError, before anything is sent."""
    given = dict(options)
    if "types" in given:
        raise ValueError("types: unknown name; check the spelling or remove it")
    reveal = given.pop("reveal", None) or ()
    plain, types, local = snapshot(payload, [reveal] if isinstance(reveal, str) else reveal)
    files = _read(given.pop("attachments", None) or ())
    listed = [
        {"name": name, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()} for name, data in files
    ]
    if given.get("author") is None:
        given["author"] = author
    if editable := given.pop("editable", None):
        given["editable"] = _with_enum_choices(editable, local, types)
    try:
        ask = Ask.model_validate(
            given | {"title": title, "payload": plain, "types": types, "attachments": listed}
        )
        ask.check()
    except ValueError as error:
        raise ValueError(explain(error)) from None
    seed = digest(ask.key, ask.fingerprint()) if ask.key else mint()
    local = {at: _kept(value) for at, value in local.items()}
    return Draft(Submit(mid=mint(), seed=seed, ask=ask, files=[data for _, data in files]), local)


def _kept(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except TypeError:
        # Only a secret can be so opaque, such as a credentials object that holds a lock.
        return value


def _with_enum_choices(editable: Any, local: dict[str, Any], types: dict[str, str]) -> dict[str, Any]:
    if isinstance(editable, str):
        raise TypeError(f'editable: pass a list, as in editable=["{editable}"]')
    choices = dict(editable) if isinstance(editable, Mapping) else dict.fromkeys(editable)
    for at in choices:
        if isinstance(local.get(at), Enum):
            choices[at] = choices[at] or [member.value for member in type(local[at])]
        elif at in local and at not in types:
            raise TypeError(f"editable: a {type(local[at]).__name__} cannot be edited; pass {at} as text")
        elif f"{at}[0]" in local:
            raise TypeError(f"editable: only a list of text or whole numbers can be edited, not {at}")
    return choices


def _read(attachments: Sequence[File]) -> list[tuple[str, bytes]]:
    if isinstance(attachments, str | PathLike) or len(attachments) > MAX_FILES:
        raise ValueError(f"attachments: pass a list of up to {MAX_FILES} paths or (name, bytes) pairs")
    files = []
    for attachment in attachments:
        if isinstance(attachment, tuple):
            name, data = attachment[0], bytes(attachment[1])
        else:
            with Path(attachment).open("rb") as file:
                name, data = Path(attachment).name, file.read(MAX_FILE_BYTES + 1)
        if not data:
            raise ValueError(f"attachments: {name!r} is empty, and chat platforms refuse empty files")
        files.append((name, data))
    return files
