"""The arguments of a request, and the message that they make."""

import copy
import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime, timedelta
from enum import Enum
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Never, TypedDict, TypeVar

from sayso.session import mint
from sayso_core.masks import mask, masks_plainly
from sayso_core.model import explain, short_hash
from sayso_core.protocol.ask import MAX_FILE_BYTES, MAX_FILES, SEALED_TEXT, Ask, Run
from sayso_core.protocol.messages import Submit
from sayso_core.seals import seal
from sayso_core.snapshot import Unshowable, choice_label, snapshot
from sayso_core.text import one_line

Or = TypeVar("Or")
Span = str | float | timedelta
File = str | PathLike[str] | tuple[str, bytes]


class CommonOptions(TypedDict, Generic[Or], total=False):
    """The options that every way of asking takes. `Or` is the kind of function that may stand for one."""

    folder: str | Or | None
    server: str | Or | None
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


class Options(CommonOptions[Never], total=False):
    """The options of `ask` and `submit`, which docs/agents/client.md describes.

    People are named by email, in any letter case. With no author, a request takes that of the last run of
    its case. Where a key joins an earlier request, the card keeps the first call's `why`, `reversal`, `run`
    and durations. `reveal` takes names or labels.
    """

    target: str | None
    why: str | None
    key: str | None
    replace: bool
    attachments: Sequence[File]


class Draft(NamedTuple):
    """A checked request that is ready to send."""

    message: Submit
    local: dict[str, Any]
    """What stays in this process: see `Snapshot.local`."""
    paths: Mapping[Path, str] = {}
    """The SHA-256 of each attachment that was read from a file."""


def draft(
    title: str,
    payload: Any,
    options: Mapping[str, Any],
    author: str | None,
    secret: Callable[[], str] = mint,
    whole: bool = False,
) -> Draft:
    """Check a request and hide its secrets. Raises ValueError or TypeError, before anything is sent.

    `secret` gives the agent's own, if there is something to seal. For `whole`, see `snapshot`.
    """
    given = {**options, "title": title}
    if ours := sorted(given.keys() & {"types", "seals", "plain_masks", "locked"}):
        raise ValueError(f"{ours[0]}: unknown name; check the spelling or remove it")
    reveal = given.pop("reveal", None) or ()
    reveal = [reveal] if isinstance(reveal, str) else reveal
    plain, types, local, guessed = snapshot(payload, reveal, whole)
    files = _read(attachments := given.pop("attachments", None) or ())
    listed = [
        {"name": name, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()} for name, data in files
    ]
    if given.get("author") is None:
        given["author"] = author
    if editable := given.pop("editable", None):
        given["editable"] = _with_enum_choices(editable, local, types)
    try:
        ask = Ask.model_validate(given | {"payload": plain, "types": types, "attachments": listed})
        guessed |= _mask_words(ask, reveal)
        ask.check()
    except ValueError as error:
        raise ValueError(explain(error)) from None
    if masked := [guessed[at] for at, kind in types.items() if kind == "masked"]:
        ask.plain_masks = all(map(masks_plainly, masked))
    if guessed:
        ask.seals = _seals(guessed, secret(), ask.key)
    seed = short_hash(ask.key, ask.fingerprint()) if ask.key else mint()
    local = {at: _kept(value) for at, value in local.items()}
    sources = zip(attachments, ask.attachments, strict=True)
    paths = {Path(path).absolute(): file.sha256 for path, file in sources if not isinstance(path, tuple)}
    return Draft(Submit(mid=mint(), seed=seed, ask=ask, files=[data for _, data in files]), local, paths)


def _mask_words(ask: Ask, reveal: Collection[str]) -> dict[str, str]:
    """Mask the credentials in the words around the payload, and return the originals that need a seal."""
    originals = {}
    limits = {"title": 200, "target": 1000, "folder": 4096, "server": 200, "why": 10_000, "reversal": 10_000}
    for name, most in limits.items():
        if (text := getattr(ask, name)) and name not in reveal and (masked := mask(text)).credentials:
            if len(masked.text) > most:
                raise ValueError(f"{name}: with its credentials masked it is over {most:,} characters")
            originals[name] = text
            setattr(ask, name, masked.text)
    if ask.run and ask.run.url:
        ask.run = ask.run.model_copy(update={"url": mask(ask.run.url).text[:1000]})
    return {at: originals[name] for at, name in SEALED_TEXT.items() if name in originals}


def _seals(guessed: Mapping[str, Any], secret: str, key: str | None) -> dict[str, str]:
    """Seal each value that was hidden by a guess. With a key, every process makes the same seals."""
    seals, salt = {}, short_hash("salt", key) if key else mint()
    for at, value in guessed.items():
        try:
            seals[at] = seal(secret, salt, at, value)
        except ValueError:
            if key:
                raise Unshowable(
                    f"{one_line(at)} is a {type(value).__name__}, so a key could not tell it from another. "
                    "Pass it as text, or wrap it in pydantic's Secret if it may differ."
                ) from None
            # Only this process's own ticket can claim with such a value.
            seals[at] = seal(secret, salt, at, mint())
    return seals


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
            members = type(local[at])
            choices[at] = [choice_label(members(choice)) for choice in choices[at] or members]
        elif at in local and types.get(at) != "hidden" and not isinstance(local[at], str | datetime):
            raise TypeError(f"editable: a {type(local[at]).__name__} cannot be edited; pass {at} as text")
        elif f"{at}[0]" in local and types.get(f"{at}[0]") not in ("hidden", "masked"):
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
