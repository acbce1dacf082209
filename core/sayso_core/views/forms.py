"""The forms behind a card's buttons, and the reading of what comes back."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from sayso_core.payload import PARSERS, rows
from sayso_core.people.errors import FormError
from sayso_core.requests.answer import MAX_GUIDANCE
from sayso_core.requests.request import Request
from sayso_core.text import clip, one_line
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, Block, Button, Input, Note, View

MAX_INPUT = 3000
_NUMBER = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")
_EXAMPLES = {
    "int": "a whole number, such as 12",
    "float": "a number with a point for decimals and no separators, such as 1200.5",
    "decimal": "a number with a point for decimals and no separators, such as 1200.50",
    "date": "a date, such as 2030-01-31",
    "time": "a time, such as 14:30",
    "datetime": "a date and time, such as 2030-01-31T14:30:00+00:00",
    "uuid": "a UUID",
}


def _form(request: Request, verb: str, send: str, blocks: list[Block]) -> View:
    submit = Button(send, Action(verb, request.id, request.revision), "primary")
    return View(one_line(request.ask.title), blocks, submit=submit)


def reply_form(request: Request) -> View:
    text = Input("text", "Your reply", "text", required=True, max_length=MAX_GUIDANCE)
    effect = Note(("The agent gets your words, and does not go ahead.",), "quiet")
    return _form(request, "reply", "Send", [text, effect])


def answer_form(request: Request) -> View:
    options = _options(request.ask.choices or [])
    text = Input("text", "Your answer", "choice" if options else "text", options=options, required=True)
    return _form(request, "answer", "Send", [text])


def pass_form(request: Request) -> View:
    email = Input("email", "Colleague's email", required=True, max_length=254)
    return _form(request, "pass", "Pass on", [email])


def group_hint(groups: Sequence[str]) -> list[Block]:
    """Goes under an input that takes a colleague's address or one of these groups."""
    return [Note((f"Or a group: {clip(', '.join(groups), 200)}",), "quiet")] if groups else []


def corrected(form: View, sent: Mapping[str, str], errors: Mapping[str, str]) -> View:
    """The form as it was sent, with each error at its field."""
    for block in form.blocks:
        if isinstance(block, Input):
            block.value = sent.get(block.name, block.value)[: block.max_length]
            block.error = clip(one_line(errors.get(block.name, "")), 300)
    return form


def _options(choices: list[Any]) -> dict[str, str]:
    return {str(index): one_line(str(choice)) for index, choice in enumerate(choices)}


def _inputs(request: Request) -> list[tuple[str, Any, list[Any] | None, Input]]:
    """For each editable value: its label, the value, its choices and its input."""
    values, found = dict(rows(request.ask.payload)), []
    for index, (at, listed) in enumerate(request.ask.editable.items()):
        if at not in values:
            continue
        value = values[at]
        choices = listed or ([True, False] if isinstance(value, bool) else None)
        box = Input(f"field_{index}", clip(one_line(at), 150), max_length=MAX_INPUT)
        if choices:
            box.kind, box.options = "choice", _options(list(choices))
            box.value = str(choices.index(value)) if value in choices else ""
        elif isinstance(value, list):
            box.kind, box.value = "text", "\n".join(map(str, value))
        else:
            box.value = "" if value is None else str(value)
            box.kind = "text" if "\n" in box.value or len(box.value) > 60 else "line"
        # Slack marks every other input "optional", though only text and lists can be emptied.
        emptiable = not choices and at not in request.ask.types and isinstance(value, str | list)
        box.required = bool(box.value) and not emptiable
        found.append((at, value, choices and list(choices), box))
    return found


def edit_form(request: Request, reader: Reader) -> View:
    blocks: list[Block] = []
    left_out, room = [], 0.85
    for at, _, _, box in _inputs(request):
        if len(box.value) <= MAX_INPUT and (weight := reader.weigh(box)) <= room:
            blocks.append(box)
            room -= weight
        else:
            left_out.append(at)
    if left_out:
        names = clip(one_line(", ".join(left_out)), 200)
        advice = f"Too long to edit here: {names}. Use Reply… to say what to change."
        blocks.append(Note((advice,), "warning"))
    if not any(isinstance(block, Input) for block in blocks):
        return View(one_line(request.ask.title), blocks)
    blocks.append(Note(("You approve in the next step, on the edited card.",), "quiet"))
    return _form(request, "edit", "Save", blocks)


def read_edits(request: Request, sent: Mapping[str, str]) -> dict[str, Any]:
    """The changed values by label, each of the type that it had. Mistakes are keyed by label."""
    values, errors = {}, {}
    for at, old, choices, box in _inputs(request):
        text = sent.get(box.name, box.value).replace("\r\n", "\n")
        # Chat clients trim what they send, which must not count as an edit.
        if text.strip() == box.value.replace("\r\n", "\n").strip():
            continue
        kind = request.ask.types.get(at)
        try:
            values[at] = choices[list(box.options).index(text)] if choices else _read(text, old, kind)
        except (ValueError, ArithmeticError):
            sample = old[0] if isinstance(old, list) and old else old
            kind = kind or type(sample).__name__
            errors[at] = "Choose one of these." if choices else f"Enter {_EXAMPLES.get(kind, 'plain text')}."
    if errors:
        raise FormError(errors)
    return values


def by_input(request: Request, errors: Mapping[str, str]) -> dict[str, str]:
    return {box.name: errors[at] for at, _, _, box in _inputs(request) if at in errors}


def _read(text: str, old: Any, kind: str | None) -> Any:
    text.encode()
    if isinstance(old, list):
        lines = filter(None, map(str.strip, text.splitlines()))
        return [_read(line, old[0] if old else "", None) for line in lines]
    if kind == "decimal" or isinstance(old, int | float):
        if not _NUMBER.fullmatch(text.strip()) or not math.isfinite(float(text)):
            raise ValueError
        return str(Decimal(text)) if kind else type(old)(text)
    if kind:
        value = PARSERS[kind](text.strip())
        if (getattr(value, "tzinfo", None) is None) != (getattr(PARSERS[kind](old), "tzinfo", None) is None):
            raise ValueError
        return value.isoformat() if hasattr(value, "isoformat") else str(value)
    return text
