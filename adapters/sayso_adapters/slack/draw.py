"""A `View` as Block Kit, and what each of its blocks costs."""

from functools import lru_cache
from zlib import crc32

from msgspec.structs import astuple

from sayso_adapters.slack.api import Json
from sayso_adapters.slack.text import Page, caption, fits, has_markup, plain, preview, size, small_print
from sayso_core.views.view import (
    Action,
    Block,
    Button,
    Buttons,
    Field,
    Heading,
    Input,
    Link,
    Moment,
    Note,
    View,
)

# Slack does not document a message's total size; the lowest refusal reported is at 11,341 characters.
BYTES = 9000
# Of a message's 50 blocks, six are kept for the title, a notice, the first text and a submit button.
BLOCKS = 44
CAPTION = 75
LONGEST_INPUT = 3000
MENU_OPTIONS, OPTION_VALUE = 5, 75

INERT = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
"""Arguments for every new message. An update has no such arguments."""
SUBMIT = "submit"
BLANK_OPTION = ","
"""Stands for an option whose value is empty, which Slack refuses."""

_TONES = {"good": "✅ ", "bad": "⛔ ", "warning": "⚠️ "}


def message(view: View, notice: str = "") -> Json:
    blocks = _at_most(50, view, notice)
    return {"blocks": blocks, "text": preview(view.summary or view.title), "parse": "none"}


def edit(view: View) -> Json:
    drawn = message(view)
    # An update cannot turn mrkdwn off. It notifies nobody either, so such a summary is left out.
    if has_markup(drawn["text"]):
        del drawn["text"]
    return drawn


def aside(notice: str) -> Json:
    """A message that is only a notice."""
    page = Page()
    page.write(notice)
    return {"blocks": page.blocks, "text": preview(notice), "parse": "none"}


def home(view: View, notice: str = "") -> Json:
    return {"type": "home", "blocks": _at_most(100, view, notice)}


def modal(view: View, notice: str = "") -> Json:
    blocks = _at_most(100, view, notice, framed=True)
    drawn = {
        "type": "modal",
        "callback_id": "sayso",
        "title": plain(view.title if fits(view.title, 24) else "Sayso"),
        "close": plain("Cancel" if view.submit else "Close"),
        "blocks": blocks or [{"type": "divider"}],
    }
    if view.submit:
        drawn["submit"] = plain(view.submit.label if fits(view.submit.label, 24) else "Submit")
        drawn["private_metadata"] = view.submit.action.encode()
    return drawn


def weigh(block: Block) -> float:
    """A block's share of one message. Each number bounds the JSON around the text.

    Text joins the rich_text block before it, so whatever ends that block also pays for starting the next.
    Likewise, whatever interrupts the payload's panel pays for starting it again.
    """
    if isinstance(block, Field):
        around = (242 if block.boxed else 82) + (0 if block.payload else 85)
        return (size(block.label + block.value) + around) / BYTES
    if isinstance(block, Note):
        return (sum(map(_part_cost, block.parts)) + 200) / BYTES
    if isinstance(block, Heading):
        cost = size(block.text) + 200
    elif isinstance(block, Buttons):
        cost = 120 + _row_cost(*block.split())
    elif len(block.value) > LONGEST_INPUT:
        return 2.0
    else:
        options = [_caption_cost(label) + size(value) + 65 for value, label in block.options.items()]
        chosen = sorted(options)[-1 - block.value.count(",") :]
        cost = 340 + 2 * len(block.name) + _caption_cost(block.label) + size(block.value)
        cost += sum(options) + sum(chosen) + (size(block.error) + 85 if block.error else 0)
    return max(cost / BYTES, 2 / BLOCKS)


def _row_cost(front: list[Button], menu: list[Button]) -> int:
    cost, before = 0, None
    for button in front:
        cost += _caption_cost(button.label) + len(button.action.encode()) + 115
    for at, button in enumerate(menu):
        verb, id, revision, arg, screen = astuple(button.action)
        cost += _caption_cost(button.label) + len(verb + arg) + 70
        if (id, revision, screen) != before or not at % MENU_OPTIONS or len(verb + arg) >= OPTION_VALUE:
            # It begins a menu, or is drawn as a button.
            cost += len(id + screen) + 65
        before = id, revision, screen
    return cost


def _part_cost(part: str | Moment | Link) -> int:
    if isinstance(part, str):
        return size(part) + 50
    return size(part.text) + 90 + (size(part.url) if isinstance(part, Link) else 0)


@lru_cache(maxsize=256)  # Nearly every card has the same few buttons.
def _caption_cost(label: str) -> int:
    return size(label) if fits(label, CAPTION) else size(label) + CAPTION + 125


@lru_cache(maxsize=256)
def _as_caption(label: str) -> Json | None:
    """A control's label, if it can be shown exactly. It is shared, so never change it."""
    return plain(label) if fits(label, CAPTION) else None


def _at_most(limit: int, view: View, notice: str, *, framed: bool = False) -> list[Json]:
    blocks = _blocks(view, notice, framed, tight=False)
    return blocks if len(blocks) <= limit else _blocks(view, notice, framed, tight=True)


def _blocks(view: View, notice: str, framed: bool, tight: bool) -> list[Json]:
    """A view's blocks. `framed` leaves the title and submit button to a modal; `tight` uses fewer blocks."""
    page = Page()
    if notice:
        page.write(f"ℹ️ {notice}", "bold")
        page.end()
    if not (framed and fits(view.title, 24)):
        _title(page, view.title)
    for block in view.blocks:
        if isinstance(block, Field):
            _field(page, block)
            continue
        page.line()
        if isinstance(block, Note):
            _note(page, block, tight)
        elif isinstance(block, Buttons):
            _buttons(page, *block.split(), "button")
        elif isinstance(block, Heading):
            page.add({"type": "divider"})
            page.line()
            page.write(block.text, "bold")
        else:
            _input(page, block, view.submit.action.encode() if view.submit else "")
    if view.submit and not framed:
        _buttons(page, [view.submit], [], SUBMIT)
    elif view.submit and not fits(view.submit.label, 24):
        page.line()
        page.write(f"Submit: {view.submit.label}")
    return page.blocks


def _title(page: Page, title: str) -> None:
    if fits(title, 150):
        page.add({"type": "header", "text": plain(title)})
    else:
        page.write(title, "bold")
        # The rule also keeps a message from being all rich_text, which limits how it can be updated.
        page.add({"type": "divider"})


def _field(page: Page, field: Field) -> None:
    page.line(field.payload)
    if field.boxed:
        page.write(field.label, "bold")
        (page.prose if field.prose else page.box)(field.value)
    else:
        page.write(field.label and f"{field.label}: ", "bold")
        page.write(field.value)


def _note(page: Page, note: Note, tight: bool) -> None:
    if not tight:
        page.end()
        page.line()
        if note.tone == "quiet" and (elements := small_print(note.parts)):
            page.add({"type": "context", "elements": elements})
            return
    page.write(_TONES.get(note.tone, ""))
    for part in note.parts:
        if isinstance(part, str):
            page.write(part, "italic" if note.tone == "quiet" else "")
        elif isinstance(part, Link):
            page.link(part)
        else:
            page.time(part)
    if not tight:
        page.end()


def _numbered(page: Page, label: str, number: int) -> Json:
    """Write out a label that its control cannot show exactly, and return a caption that refers to it."""
    label = f"[{number}] {label}"
    page.line()
    page.write(label)
    return plain(caption(label, CAPTION))


def _buttons(page: Page, front: list[Button], menu: list[Button], role: str) -> None:
    elements: list[Json] = []
    menus: dict[str, list[Json]] = {}
    for index, button in enumerate(front + menu):
        action, text = button.action, _as_caption(button.label) or _numbered(page, button.label, index + 1)
        # An option's value is short, so what the options share travels in their menu's id.
        if index >= len(front) and len(value := f"{action.verb}:{action.arg}") <= OPTION_VALUE:
            shared = Action("", action.id, action.revision, "", action.screen).encode()
            menus.setdefault(shared, []).append({"text": text, "value": value})
            continue
        element = {"type": "button", "action_id": f"{role}{index}", "text": text, "value": action.encode()}
        if button.style != "plain":
            element["style"] = button.style
        elements.append(element)
    for shared, options in menus.items():
        for at in range(0, len(options), MENU_OPTIONS):
            some = options[at : at + MENU_OPTIONS]
            elements.append({"type": "overflow", "action_id": f"{at} {shared}", "options": some})
    if elements:
        page.add({"type": "actions", "elements": elements})


def pressed(control: Json) -> object:
    """The encoded action of a button that was pressed, or of the option chosen from a menu."""
    match control:
        case {"type": "overflow", "action_id": str(id), "selected_option": {"value": str(value)}}:
            verb, _, arg = value.partition(":")
            return f"{verb}{id.partition(' ')[2]}{arg}"
    return control.get("value")


def _input(page: Page, input: Input, form: str) -> None:
    if fits(input.label, 2000):
        label = input.label
    else:
        page.write(input.label, "bold")
        label = caption(input.label, CAPTION)
    element = _control(page, input) | {"action_id": input.name}
    # Slack keeps what was typed for as long as the id stays, so another form or prefill needs another id.
    id = f"{input.name}-{crc32(ascii((form, input.value)).encode()):x}"
    optional = not input.required
    page.add(
        {"type": "input", "block_id": id, "label": plain(label), "element": element, "optional": optional}
    )
    if input.error:
        page.line()
        page.write(_TONES["warning"] + input.error)


def _control(page: Page, input: Input) -> Json:
    control: Json
    if input.kind == "date":
        control, key, initial = {"type": "datepicker"}, "initial_date", input.value
    elif input.kind == "person":
        control, key, initial = {"type": "users_select"}, "initial_user", input.value
    elif input.kind in ("line", "text"):
        control = {
            "type": "plain_text_input",
            "multiline": input.kind == "text" or "\n" in input.value,
            "max_length": min(LONGEST_INPUT, max(1, input.max_length, len(input.value))),
        }
        key, initial = "initial_value", input.value
    else:
        return _choice(page, input)
    if initial:
        control[key] = initial
    return control


def _choice(page: Page, input: Input) -> Json:
    options = {
        value: {"text": _as_caption(label) or _numbered(page, label, number), "value": value or BLANK_OPTION}
        for number, (value, label) in enumerate(input.options.items(), 1)
    }
    control: Json = {"type": "static_select", "options": list(options.values())}
    if input.kind == "choices":
        control["type"] = "checkboxes"
        if chosen := [options[value] for value in input.value.split(",") if value and value in options]:
            control["initial_options"] = chosen
    elif input.value in options:
        control["initial_option"] = options[input.value]
    return control
