"""The forms behind a card's buttons, and the reading of what comes back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sayso_core.payload import values_like
from sayso_core.people.errors import FormError
from sayso_core.requests.answer import MAX_GUIDANCE, too_long
from sayso_core.requests.request import Request
from sayso_core.text import clip, one_line
from sayso_core.typed import Unclear
from sayso_core.typed.values import as_text, hint, read_value
from sayso_core.views.card import button
from sayso_core.views.content import what
from sayso_core.views.headline import title
from sayso_core.views.literal import readable_line
from sayso_core.views.pages import Reader
from sayso_core.views.view import PICKED, Action, Block, Button, Input, Note, Style, View

MAX_INPUT = 3000
MAX_EXCESS = 7000
"""How much text over its inputs' limits a form gives back, for the person to shorten."""


class Colleague(NamedTuple):
    """Whom a form names, as the directory found them, or else why they cannot be named."""

    party: str = ""
    problem: str | None = None


def _form(request: Request, verb: str, send: str, blocks: list[Block], style: Style = "primary") -> View:
    submit = Button(send, Action(verb, request.id, request.revision), style)
    return View(title(request), blocks, submit=submit)


def reply_form(request: Request) -> View:
    effect = Note(("This declines the request. The agent gets your words, and does not go ahead.",))
    text = Input("text", "Your reply", "text", required=True, max_length=MAX_GUIDANCE)
    return _form(request, "reply", "Decline with reply", [effect, text], "danger")


def note_form(request: Request, reader: Reader) -> View:
    """The form for a yes with a note. It repeats the payload, unless that took pages to read."""
    shown = reader.whole(what(request, reader), 0.45 * reader.room)
    payload = (
        shown if shown is not None else [Note(("This is for the whole request that you have just read.",))]
    )
    text = Input("text", "Your note", "text", required=True, max_length=MAX_GUIDANCE)
    effect = Note(("The agent goes ahead as shown. A note does not change what it does.",), "quiet")
    return _form(request, "note", button(request, "approve", "Approve").label, [*payload, text, effect])


def answer_form(request: Request) -> View:
    options = _options(request.ask.choices or [])
    text = Input("text", "Your answer", "choice" if options else "text", options=options, required=True)
    return _form(request, "answer", "Send", [text])


def colleague_inputs(name: str, label: str, groups: Sequence[str], value: str = "") -> list[Block]:
    """A people picker, and a line for what it cannot do: name a group, or work in an old client."""
    typed = Input(name, "Or an email address or @group", value=value, max_length=400)
    known = [Note((f"Groups: {clip(', '.join(groups), 200)}",), "quiet")] if groups else []
    return [Input(name + PICKED, label, "person"), typed, *known]


def pass_form(request: Request, groups: Sequence[str]) -> View:
    return _form(request, "pass", "Pass on", colleague_inputs("email", "Colleague", groups))


def corrected(form: View, sent: Mapping[str, str], errors: Mapping[str, str]) -> View:
    """The form as it was sent, with each error at its field."""
    errors = {name + PICKED if sent.get(name + PICKED) else name: error for name, error in errors.items()}
    spare = MAX_EXCESS
    for block in form.blocks:
        if isinstance(block, Input):
            typed, error = sent.get(block.name, block.value), errors.get(block.name, "")
            # What is cut stays over the limit, so that it cannot be sent unnoticed.
            block.value = typed[: block.max_length + max(spare, 1)]
            spare -= max(0, len(block.value) - block.max_length)
            cut = f" Only the first {len(block.value):,} are shown here." if block.value != typed else ""
            block.error = clip(one_line(error + cut), 300).strip()
    return form


def _options(choices: list[Any]) -> dict[str, str]:
    return {str(index): readable_line(str(choice)) for index, choice in enumerate(choices)}


class _Editable(NamedTuple):
    label: str
    asked: Any
    """The value before any edit, whose type every edit keeps."""
    choices: list[Any] | None
    box: Input


def _editables(request: Request) -> list[_Editable]:
    original, found = request.as_asked(), []
    before, values = values_like(original, original), values_like(original, request.ask.payload)
    for index, (at, listed) in enumerate(request.ask.editable.items()):
        if at not in values:
            continue
        asked, value = before[at], values[at]
        choices: list[Any] | None = listed or ([True, False] if isinstance(asked, bool) else None)
        box = Input(f"field_{index}", clip(one_line(at), 150), max_length=MAX_INPUT)
        if choices:
            box.kind, box.options = "choice", _options(choices)
            box.value = str(choices.index(value)) if value in choices else ""
        else:
            box.value = as_text(value, asked)
            box.kind = (
                "text" if isinstance(asked, list) or "\n" in box.value or len(box.value) > 60 else "line"
            )
        # Slack marks every other input "optional", though only text, lists and nulls can be emptied.
        emptiable = not choices and at not in request.ask.types and isinstance(asked, str | list | None)
        box.required = bool(box.value) and not emptiable
        found.append(_Editable(at, asked, choices, box))
    return found


def edit_form(request: Request, reader: Reader) -> View:
    blocks: list[Block] = []
    left_out, room = [], 0.85
    for at, asked, choices, box in _editables(request):
        own: list[Block] = [box, Note((hint(asked),), "quiet")] if hint(asked) and not choices else [box]
        if len(box.value) <= MAX_INPUT and (weight := reader.weight(own)) <= room:
            blocks += own
            room -= weight
        else:
            left_out.append(at)
    if left_out:
        names = clip(one_line(", ".join(left_out)), 200)
        advice = f"Too long to edit here: {names}. Use Reply… to say what to change."
        blocks.append(Note((advice,), "warning"))
    if not any(isinstance(block, Input) for block in blocks):
        return View(title(request), blocks)
    blocks.append(Note(("You approve in the next step, on the edited card.",), "quiet"))
    return _form(request, "edit", "Save", blocks)


def read_edits(request: Request, sent: Mapping[str, str]) -> dict[str, Any]:
    """The changed values by label, each of the type that it had. Mistakes are keyed by label."""
    values, errors = {}, {}
    for at, asked, choices, box in _editables(request):
        text = sent.get(box.name, box.value).replace("\r\n", "\n")
        # Chat clients trim what they send, which must not count as an edit.
        if text.strip() == box.value.replace("\r\n", "\n").strip():
            continue
        if len(text) > MAX_INPUT:
            errors[at] = too_long(text, MAX_INPUT)
        elif choices and text not in box.options:
            errors[at] = "Choose one of these."
        else:
            try:
                values[at] = (
                    choices[int(text)] if choices else read_value(text, asked, request.ask.types.get(at))
                )
            except Unclear as unclear:
                errors[at] = str(unclear)
    if errors:
        raise FormError(errors)
    return values


def by_input(request: Request, errors: Mapping[str, str]) -> dict[str, str]:
    return {each.box.name: errors[each.label] for each in _editables(request) if each.label in errors}
