"""What a tier's `standing` lets one yes cover: its settings, their words, and which asks are alike."""

import json
from typing import Any, Self

from pydantic import Field, model_validator

from sayso_core.masks import MASK
from sayso_core.model import Count, Duration, Line, Model, short_hash
from sayso_core.payload import TEXT, label
from sayso_core.protocol.ask import SEALED_TEXT, Ask

LONGEST = 7 * 86400
AROUND = {"title": "the title", "target": "the target", "why": "the agent's reason"}
"""What `vary` may name outside the payload, with its words."""
MAX_WORDS = 400
"""The most characters in which a card names what may vary, and again the bounds on that."""
_OF_ONE_ASK = {"key", "replace", "expires_in", "gives_up_after", "remind_after", "on_timeout", "locked"}
"""The parts of an ask that say nothing of its action. All others must be the same, including future ones."""


class Standing(Model):
    """A tier's ``standing`` table."""

    lasts: Duration = Field(alias="for")
    most: Count = 50
    """How many requests it approves beside the one on whose card it is given."""
    vary: list[Line] = Field(default_factory=list)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not 1 <= self.lasts <= LONGEST or self.lasts % 1:
            raise ValueError('for: give whole seconds and at most a week, as in "1h"')
        steps = [step for name in self.vary for step in name.split(".")]
        if not all(step and step == step.strip() and "*" not in step for step in steps):
            raise ValueError('vary: name each payload field in full, as in "description" or "customer.note"')
        if len(self.varying()) > MAX_WORDS:
            raise ValueError("vary: that is too long for a card; name fewer fields")
        return self

    def fields(self) -> list[str]:
        """The payload's fields that may vary."""
        return [name.removeprefix("payload.") for name in self.vary if name not in AROUND]

    def frees(self, field: str) -> bool:
        """Whether any part of this payload field may vary."""
        return any(
            f"{a}.".startswith(f"{b}.") for name in self.fields() for a, b in ((name, field), (field, name))
        )

    def varying(self) -> str:
        around = [words for name, words in AROUND.items() if name in self.vary]
        return ", ".join([*(f"“{field}”" for field in self.fields()), *around])

    def duration(self) -> str:
        """How long it lasts, with nothing rounded away."""
        left, parts = int(self.lasts), []
        for size, unit in ((3600, "h"), (60, "min"), (1, "s")):
            count, left = divmod(left, size)
            parts += [f"{count} {unit}"] if count else []
        return " ".join(parts)

    def sameness(self) -> str:
        return "everything the same" + (f" except {self.varying()}" if self.vary else "")


class _Secret(Exception):
    """A value that must be the same is hidden, so nobody can tell whether it is."""


def likeness(ask: Ask, payload: Any, standing: Standing) -> str | None:
    """A hash that is equal for asks that differ only in what may vary. None if that cannot be told.

    Each ask salts its seals afresh and some secrets have none, so no hidden value equals another.
    """
    free = AROUND.keys() & standing.vary
    rest = ask.model_dump(
        mode="json", exclude={"payload", "types", "seals", "plain_masks", *_OF_ONE_ASK, *free}
    )
    sealed = any(at in ask.seals for at, name in SEALED_TEXT.items() if name not in free)
    if sealed or any(MASK.search(part or "") for part in ask.place()):
        return None

    def fixed(value: Any, at: str, paths: list[list[str]]) -> Any:
        kind = ask.types.get(at or TEXT) if at or isinstance(value, str) else None
        if kind in ("hidden", "masked") or (kind and (at or TEXT) in ask.seals):
            raise _Secret
        if isinstance(value, dict):
            value = {
                key: fixed(part, label(at, key), [path[1:] for path in paths if path[0] == key])
                for key, part in value.items()
                if [key] not in paths
            }
        elif isinstance(value, list):
            value = [fixed(part, label(at, index), paths) for index, part in enumerate(value)]
        return [value, kind]

    try:
        content = fixed(payload, "", [field.split(".") for field in standing.fields()])
    except _Secret:
        return None
    return short_hash(json.dumps([rest, content], sort_keys=True))
