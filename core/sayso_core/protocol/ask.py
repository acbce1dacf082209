"""What an agent asks."""

import json
import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints
from pydantic_core import PydanticSerializationError, to_json

from sayso_core.masks import masks_in_place
from sayso_core.model import (
    BROKEN_TEXT,
    Count,
    Duration,
    Email,
    Line,
    Model,
    Party,
    Prose,
    Reviewers,
    short_hash,
)
from sayso_core.payload import MAX_LABEL, MAX_PAYLOAD, PARSERS, label, leaves, rows, too_large
from sayso_core.text import clip, one_line

MAX_FILES = 5
MAX_FILE_BYTES = 10 * 1024 * 1024
MAX_ITEMS = 200
MAX_LOCKED = 8 * MAX_PAYLOAD
DESCRIPTIONS = ("description", "explanation", "justification", "rationale", "reason", "why")
"""Where models put their own words about a call, which differ at every try."""
SEALED_TEXT = {".title": "title", ".target": "target"}
"""The words that say what will happen, by the label of their seal, which no value of a payload can have."""

Choices = Annotated[list[str | int | float | bool], Field(min_length=1, max_length=100)]
Seal = Annotated[str, StringConstraints(pattern="^[0-9a-f]{48}$")]
BatchType = Literal["decision", "content_generation", "classification", "action"]
Trigger = Literal["any_approved", "all_resolved", "threshold", "scheduled"]
OnReject = Literal["skip", "rerun", "escalate", "halt"]


class Run(Model):
    """The piece of work that a request belongs to."""

    id: Line
    workflow: Line | None = None
    version: Line | None = None
    case: Line | None = None
    url: Annotated[str, StringConstraints(max_length=1000)] | None = None

    def __init__(
        self,
        id: str,
        workflow: str | None = None,
        version: str | None = None,
        case: str | None = None,
        url: str | None = None,
    ) -> None:
        fields: Any = {"id": id, "workflow": workflow, "version": version, "case": case, "url": url}
        super().__init__(**fields)

    # Tells pydantic that this is only a positional spelling, so that it validates stored runs without it.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]


class Attachment(Model):
    name: Annotated[str, StringConstraints(min_length=1, max_length=120, pattern=r"^[^/\\\p{C}]+$")]
    size: Count
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


def _run(value: Any) -> Any:
    return {"id": value} if isinstance(value, str) else value


def _editable(value: Any) -> Any:
    return dict.fromkeys(map(str, value)) if isinstance(value, list | tuple) else value


class Ask(Model):
    """One request, as the agent words it. The operator's gates file has the last word on the terms."""

    stored_as_given = True
    title: Line
    payload: Any = None
    """An object or text: exactly what will happen."""
    types: dict[str, str] = Field(default_factory=dict)
    """The type behind each value that travels as text, by label, such as ``{"amount": "decimal"}``."""
    seals: dict[str, Seal] = Field(default_factory=dict)
    """What binds each value that Sayso hid by its own guess, by label. See `seals`."""
    plain_masks: bool = False
    """Whether the payload has masks, and all hide only what an allowlist's final star would take."""
    locked: Annotated[str, StringConstraints(max_length=MAX_LOCKED)] | None = None
    """An HTTP agent's hidden values, encrypted with its credential, for its claim. Never logged."""
    target: Annotated[str, StringConstraints(max_length=1000)] | None = None
    folder: Annotated[str, StringConstraints(max_length=4096)] | None = None
    """The working folder, in which a command runs and paths begin."""
    server: Line | None = None
    """The server whose tool is called."""
    why: Prose | None = None
    reversal: Prose | None = None
    gate: Line | None = None
    run: Annotated[Run | None, BeforeValidator(_run, json_schema_input_type=Run | str | None)] = None
    author: Email | None = None
    reviewers: Reviewers | None = None
    quorum: Count = 1
    deputy: Party | None = None
    editable: Annotated[
        dict[str, Choices | None],
        BeforeValidator(_editable, json_schema_input_type=list[str] | dict[str, Choices | None]),
    ] = Field(default_factory=dict, max_length=20)
    expires_in: Duration | Literal["default"] | None = "default"
    gives_up_after: Duration | None = None
    """How long the agent can wait. The deadline, and any escalation, fit within it."""
    on_timeout: Literal["halt", "escalate"] | None = None
    remind_after: Duration | None = None
    valid_for: Duration | None = None
    key: Annotated[str, StringConstraints(min_length=1, max_length=1000)] | None = None
    replace: bool = False
    attachments: list[Attachment] = Field(default_factory=list, max_length=MAX_FILES)
    question: bool = False
    choices: Choices | None = None

    def place(self) -> list[str | None]:
        """Where the action happens, which changes what it means. Empty if that is not said."""
        return [self.folder, self.server] if self.folder or self.server else []

    def fingerprint(self) -> str:
        """A hash of what must be equal for the same key to mean the same request."""
        people = [self.author, sorted(set(self.reviewers or ())), self.quorum, self.deputy]
        extras = [self.editable, [(file.name, file.sha256) for file in self.attachments], self.choices]
        action = [self.title, self.target, self.payload, self.types, self.gate, self.question]
        hidden = [self.seals] if self.seals else []
        return short_hash(json.dumps([*action, people, extras, *hidden, *self.place()], sort_keys=True))

    def check(self) -> None:
        """Raise ValueError for what types alone cannot catch. Both the client and the bot call this."""
        if not self.title.strip():
            raise ValueError("title: say in a few words what will happen")
        self._check_editable(self._rows())
        if (
            self.reviewers
            and self.quorum > len(set(self.reviewers))
            and not any(n[0] == "@" for n in self.reviewers)
        ):
            raise ValueError(f"quorum: {self.quorum} is more than the number of different reviewers")
        if self.replace and not self.key:
            raise ValueError("replace: pass the key of the request to replace")
        if sum(file.size for file in self.attachments) > MAX_FILE_BYTES:
            raise ValueError("attachments: together they are over 10 MiB; send fewer or smaller files")
        if len({file.name for file in self.attachments}) < len(self.attachments):
            raise ValueError("attachments: two files have the same name; rename one")
        if self.question and (self.quorum > 1 or self.editable):
            raise ValueError("a question takes one answer, so it has neither quorum nor editable")
        for choices in filter(None, [self.choices, *self.editable.values()]):
            if any(isinstance(choice, float) and not math.isfinite(choice) for choice in choices):
                raise ValueError("choices: one is not a finite number; send it as text")
            labels = {one_line(clip(str(choice), 76)).strip() for choice in choices}
            padded = any(len(str(choice)) > 75 for choice in choices)
            if padded or len(labels) < len(choices) or not all(0 < len(text) <= 75 for text in labels):
                raise ValueError("choices: each must be different, and 1 to 75 characters long")

    def check_values(self) -> None:
        """Raise ValueError for a payload that a reviewer's edit has made unfit."""
        values = self._rows()
        for name in self.editable:
            if self.types.get(name) == "masked" and not masks_in_place(values[name]):
                raise ValueError("Keep each [hidden …] after the words that it followed, or remove it.")

    def _rows(self) -> dict[str, Any]:
        """Check that the payload can be shown and read back. Returns its rows, if any is named."""
        _check_size(self.payload)
        if sum(map(len, self.types)) > 4 * MAX_PAYLOAD:
            raise ValueError("payload: the labels of its typed values are over 1 MiB; shorten the keys")
        if not self.seals.keys() <= {*self.types, *SEALED_TEXT}:
            raise ValueError("seals: each must have the label of a hidden value")
        if (found := leaves(self.payload)) is None or _unfit(found):
            for name, value in rows(self.payload):
                if fault := _unfit(value if isinstance(value, list) else [value]):
                    raise ValueError(f"payload: {one_line(name)} {fault}; send it as text")
        values = dict(rows(self.payload)) if self.types or self.editable else {}
        places = values | dict(_members(values)) if self.types.keys() - values.keys() else values
        for name, kind in self.types.items():
            if name not in places or not _holds(kind, places[name]):
                raise ValueError(f"types: {_brief(name)} does not hold a {_brief(kind)}")
        return values

    def _check_editable(self, values: dict[str, Any]) -> None:
        for name, choices in self.editable.items():
            kind = self.types.get(name)
            if name not in values or kind == "hidden" or isinstance(values[name], dict):
                raise ValueError(f"editable: {_brief(name)} is not a visible value in the payload")
            if any(at in self.types for at, _ in _members({name: values[name]})):
                raise ValueError(
                    f"editable: only a list of text or whole numbers can be edited, not {_brief(name)}"
                )
            if kind and not all(_holds(kind, choice) for choice in choices or ()):
                raise ValueError(f"editable: each choice for {_brief(name)} must be a {kind}")


def _unfit(values: list[Any]) -> str | None:
    """Why one of these values cannot travel as JSON."""
    for value in values:
        if type(value) is int and value.bit_length() > 10_000:
            return "has too many digits"
        if type(value) is float and not math.isfinite(value):
            return "is not a finite number"
    return None


def _brief(name: str) -> str:
    return one_line(clip(name, MAX_LABEL))


def _members(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The items of the lists that are one row each."""
    for name, value in values.items():
        if isinstance(value, list):
            yield from ((label(name, index), item) for index, item in enumerate(value))


def _holds(kind: str, value: Any) -> bool:
    try:
        if kind != "hidden":
            PARSERS[kind](value)
    except (KeyError, ValueError, TypeError, ArithmeticError, AttributeError):
        return False
    return True


def _check_size(payload: Any) -> None:
    if not isinstance(payload, dict | str | None):
        raise ValueError("payload: send an object or text")
    try:
        size = len(payload.encode() if isinstance(payload, str) else to_json(payload))
    except (UnicodeError, PydanticSerializationError):
        raise ValueError(f"payload: {BROKEN_TEXT}") from None
    if size > MAX_PAYLOAD:
        raise too_large(f"{size:,} bytes")


class Plan(Model):
    """How a batch is shown and when it is released."""

    type: BatchType = "decision"
    fields: list[Line] = Field(default_factory=list, max_length=50)
    trigger: Trigger = "all_resolved"
    count: Count | None = None
    release_at: Annotated[float, Field(gt=0, lt=1e11)] | None = None
    on_reject: OnReject = "skip"

    def check(self, items: int) -> None:
        if not 0 < items <= MAX_ITEMS:
            raise ValueError(f"items: a batch holds 1 to {MAX_ITEMS}, not {items}; split it")
        if self.trigger == "threshold" and self.count is None:
            raise ValueError('count: the "threshold" trigger needs the number of approved items')
        if self.trigger == "scheduled" and self.release_at is None:
            raise ValueError('release_at: the "scheduled" trigger needs a time')
