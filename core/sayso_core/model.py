"""The base of every model, and the small types that they share."""

import hashlib
import re
from datetime import timedelta
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from sayso_core.text import clip, one_line

FORMAT = 2
"""The version of everything that is stored. Queued messages have their own."""

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
MAX_MISTAKES = 5000
"""Reading the details of a mistake takes a hundred times the memory of the bytes that caused it."""
LONGEST = 10 * 365 * 86400
EMAIL = r"^[\w.!#$%&'+=^`{|}~-]+@[\w-]+(\.[\w-]+)*$"
NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
GROUP_NAME = r"[a-z0-9][a-z0-9_-]{0,22}"
BROKEN_TEXT = "the text holds a lone surrogate, which is not Unicode; decode it properly or remove it"
_EMAIL = re.compile(EMAIL)
_SPAN = re.compile(r"\s*([0-9]{1,12}(?:\.[0-9]{1,9})?)\s*(ms|[smhdw])")


class Model(BaseModel):
    # Built on first use, which keeps `import sayso` and the command line quick.
    model_config = ConfigDict(defer_build=True, extra="forbid", hide_input_in_errors=True)
    stored_as_given: ClassVar[bool] = False
    """A record holds the fields that were set, as they are. That is quicker than comparing with defaults."""


def seconds(value: object) -> float:
    """Read a duration: seconds, a timedelta, or text such as "90s", "4h" or "1d 12h"."""
    total: float = 0
    if isinstance(value, timedelta):
        total = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        total = value
    elif isinstance(value, str) and len(value) < 60:
        text = value.strip().lower()
        text += "s" if text.replace(".", "", 1).isdigit() else ""
        if not _SPAN.sub("", text):
            total = sum(float(count) * UNITS[unit] for count, unit in _SPAN.findall(text))
    if not 0 < total <= LONGEST:
        raise ValueError('use a duration above zero and up to ten years, such as 90, "30m", "4h" or "2d"')
    return float(total)


def address(text: str) -> str:
    # Checked as it is stored, and by the same engine as a typed address, so that it loads again.
    email = text.strip().lower()
    if len(email) > 254 or not _EMAIL.fullmatch(email):
        raise ValueError("use one email address, such as ana@example.com")
    return email


def party(text: str) -> str:
    """Read the name of someone who can be asked: a person's address, or a group's name after an @."""
    name = text.strip().lower()
    if name.startswith("@") and not re.fullmatch(GROUP_NAME, name[1:]):
        raise ValueError("name a group as in @finance, with up to 23 letters, digits, - and _")
    return name if name.startswith("@") else address(name)


Party = Annotated[
    str, AfterValidator(party), Field(description="An email address, or a group such as @finance.")
]
Email = Annotated[str, AfterValidator(address)]
Duration = Annotated[float, BeforeValidator(seconds, json_schema_input_type=float | str)]
Line = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Prose = Annotated[str, StringConstraints(max_length=10_000)]
Reviewers = Annotated[list[Party], Field(min_length=1, max_length=20)]
Count = Annotated[int, Field(ge=1, le=10**9, strict=True)]


def short_hash(*parts: str) -> str:
    """A short id that nobody can collide with on purpose."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]


def explain(error: ValueError) -> str:
    """Say where each mistake is and how to mend it, without repeating the input."""
    if not isinstance(error, ValidationError):
        return str(error)
    if error.error_count() > MAX_MISTAKES:
        return f"over {MAX_MISTAKES:,} values have an unknown name or the wrong type; check the format"
    # "default" stands for an argument that was left out, so it is no choice to offer.
    problems = [p for p in error.errors() if "literal['default']" not in p["loc"]]
    return "; ".join(_mistake(problem) for problem in problems[:5])


def _mistake(problem: Any) -> str:
    # Union members add their type's name to the location, which means nothing to a reader.
    steps = [step for step in problem["loc"] if "[" not in str(step)]
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    what = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        what = "unknown name; check the spelling or remove it"
    elif problem["type"] == "string_unicode":
        what = BROKEN_TEXT
    elif problem["type"] == "too_short":
        what = "this list is empty; name at least one, or leave it out"
    return f"{one_line(clip(where, 120))}: {what}" if where else str(what)
