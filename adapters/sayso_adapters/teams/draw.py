"""A `View` as an Adaptive Card, and each block's share of a message."""

from functools import lru_cache

from sayso_adapters.teams.text import Json, as_label, runs, runs_size, size
from sayso_core.text import clip
from sayso_core.views.view import Block, Button, Buttons, Field, Heading, Input, Link, Note, View

CARD = "application/vnd.microsoft.card.adaptive"

# In UTF-16 units. The worst title takes 15,000 more, which makes 70 KB of the 100 KB that Teams accepts.
_ROOM = 20_000
_MAX_BLOCKS = 100
_MAX_ROW = 6
_MAX_SUMMARY = 200
# Inputs come back among a button's own data, so their ids must differ from its keys.
_PREFIX = "f1_"

_TITLE: Json = {"weight": "Bolder", "size": "Large"}
_BOLD: Json = {"weight": "Bolder"}
_MONOSPACE: Json = {"fontType": "Monospace"}
_LINK: Json = {"color": "Accent", "underline": True}
_TONES: dict[str, Json] = {
    "plain": {},
    "quiet": {"isSubtle": True},
    "good": {"color": "Good"},
    "bad": {"color": "Attention"},
    "warning": {},  # Its text colour is yellow on white, so it gets a background instead.
}
_BUTTON_STYLES = {"primary": "positive", "danger": "destructive"}


def message(view: View, notice: str = "", *, reply: bool = False, alert: bool = False) -> Json:
    """A view as a message of one card. With text as well, Teams would split it and give no id to update."""
    summary = clip(view.summary or view.title or notice, _MAX_SUMMARY)
    attachment = {"contentType": CARD, "content": card(view, notice, reply=reply)}
    activity: Json = {"type": "message", "summary": summary, "attachments": [attachment]}
    if alert:
        activity["channelData"] = {"notification": {"alert": True}}
    return activity


def card(view: View, notice: str = "", *, reply: bool = False) -> Json:
    """A view as an Adaptive Card. `reply` marks a card that the bot does not keep up to date."""
    body = []
    if notice:
        body.append({"type": "Container", "style": "accent", "items": [_paragraph(runs(notice, {}))]})
    if view.title:
        body.append(_paragraph(runs(view.title, _TITLE)))
    body += _body(view, reply)
    return {"type": "AdaptiveCard", "version": "1.5", "body": body, "msteams": {"width": "Full"}}


def _paragraph(inlines: list[Json], spacing: str = "Default") -> Json:
    inlines = inlines or [{"type": "TextRun", "text": " "}]
    return {"type": "RichTextBlock", "inlines": inlines, "spacing": spacing}


def _box(items: list[Json], style: str) -> Json:
    return {"type": "Container", "style": style, "spacing": "Small", "items": items}


def _field(field: Field, body: list[Json], spacing: str) -> None:
    if not field.boxed:
        label = runs(f"{field.label}: ", _BOLD) if field.label else []
        body.append(_paragraph(label + runs(field.value, {}), spacing))
        return
    if field.label:
        body.append(_paragraph(runs(field.label, _BOLD), "Small"))
    text = _paragraph(runs(field.value, {} if field.prose else _MONOSPACE), "Small")
    # Only the payload has a background, so that nothing else can pass for it.
    body.append(_box([text], "default") if field.payload else text)


def _note(note: Note) -> Json:
    inlines, text, style = list[Json](), "", _TONES[note.tone]
    for part in note.parts:
        if isinstance(part, Link):
            opens = {"selectAction": {"type": "Action.OpenUrl", "url": part.url}}
            inlines, text = inlines + runs(text, style) + runs(part.text, _LINK | opens), ""
        else:
            text += part if isinstance(part, str) else part.text
    paragraph = _paragraph(inlines + runs(text, style))
    return _box([paragraph], "warning") if note.tone == "warning" else paragraph


def _caption(text: str, substitute: str, body: list[Json]) -> str:
    """A label that markup cannot act on. Text that is unfit for one is spelt out in the body instead."""
    if label := as_label(text):
        return label
    body.append(_paragraph(runs(f"{substitute}: ", _BOLD) + runs(text, {})))
    return substitute


def _body(view: View, reply: bool) -> list[Json]:
    ids: list[str] = []
    body: list[Json] = []
    panel: list[Json] = []
    for block in view.blocks:
        if isinstance(block, Field) and block.payload:
            if not panel:
                body.append(_box(panel, "emphasis"))
            _field(block, panel, "None")
            continue
        if panel:
            panel = []
        match block:
            case Field():
                _field(block, body, "Small")
            case Note():
                body.append(_note(block))
            case Heading():
                body.append({**_paragraph(runs(block.text, _BOLD), "Medium"), "separator": True})
            case Buttons():
                _row(*block.split(), [], reply, body)
            case Input():
                ids.append(_PREFIX + block.name)
                # iOS validates inputs for every button, whatever `associatedInputs` says.
                enforce = block.required and not any(isinstance(b, Buttons) for b in view.blocks)
                _input(block, ids[-1], len(ids), enforce, body)
    if view.submit:
        _row([view.submit], [], ids, reply, body)
        # On a phone, "Save" belongs beside "Back" rather than below it.
        if len(body) > 1 and 0 < len(body[-2].get("actions", ())) < _MAX_ROW:
            body[-1]["actions"] += body.pop(-2)["actions"]
    return body


def _row(front: list[Button], menu: list[Button], ids: list[str], reply: bool, body: list[Json]) -> None:
    actions = [
        _action(button, _caption(button.label, f"Option {number}", body), ids, reply)
        for number, button in enumerate(front + menu, 1)
    ]
    for action in actions[len(front) :]:
        action["mode"] = "secondary"
    if actions:
        body.append({"type": "ActionSet", "spacing": "Medium", "actions": actions})


def _action(button: Button, title: str, ids: list[str], reply: bool) -> Json:
    data = {"action": button.action.encode()}
    action: Json = {"type": "Action.Execute", "title": title, "verb": "sayso", "data": data}
    fallback: Json = {"type": "Action.Submit", "title": title, "data": data}
    if ids:
        # Clients leave blank inputs out.
        data["inputs"] = ",".join(ids)
    else:
        action["associatedInputs"] = fallback["associatedInputs"] = "none"
    if reply:
        fallback["data"] = {**data, "reply": True}
    action["fallback"] = fallback
    if style := _BUTTON_STYLES.get(button.style):
        action["style"] = style
    return action


def _input(block: Input, id: str, number: int, enforce: bool, body: list[Json]) -> None:
    element: Json = {"id": id, "label": _caption(block.label, f"Field {number}", body)}
    if block.kind == "date":
        element["type"] = "Input.Date"
    elif block.kind in ("line", "text"):
        # With a `maxLength`, Teams would cut pasted text short and say nothing.
        element |= {"type": "Input.Text", "isMultiline": block.kind == "text"}
    elif block.kind == "person":
        people = {"type": "Data.Query", "dataset": "graph.microsoft.com/users"}
        element |= {"type": "Input.ChoiceSet", "choices": [], "choices.data": people, "fallback": "drop"}
    else:
        several = block.kind == "choices"
        element |= {
            "type": "Input.ChoiceSet",
            "isMultiSelect": several,
            "style": "expanded" if several or len(block.options) <= 5 else "compact",
            "choices": [
                {"title": _caption(label, f"Option {position}", body), "value": value}
                for position, (value, label) in enumerate(block.options.items(), 1)
            ],
        }
    if block.value:
        element["value"] = block.value
    if enforce:
        element |= {"isRequired": True, "errorMessage": "Please fill this in."}
    body.append(element)
    if block.error:
        body.append(_paragraph(runs(block.error, _TONES["bad"]), "Small"))


def weigh(block: Block) -> float:
    return max(_size(block) / _ROOM, 1 / _MAX_BLOCKS)


def _size(block: Block) -> int:
    """An upper bound on a block's size, without drawing it. The numbers cover the JSON around the text."""
    match block:
        case Field():
            # Any field of the payload may be the one that opens the panel.
            around = (190 if block.boxed else 65) + (65 if block.payload else 0)
            return around + runs_size(f"{block.label}: ") + runs_size(block.value)
        case Note():
            cost, text = 135 if block.tone == "warning" else 65, ""
            for part in block.parts:
                text += part if isinstance(part, str) else part.text
                if isinstance(part, Link):
                    cost += (180 + size(part.url)) * len(runs(part.text, {}))
            return cost + runs_size(text)
        case Heading():
            return 80 + runs_size(block.text)
        case Buttons():
            return 60 + sum(map(_button_size, block.buttons))
        case Input():
            options = sum(25 + size(value) + _caption_size(label) for value, label in block.options.items())
            error = 65 + runs_size(block.error) if block.error else 0
            control = 300 + 3 * size(block.name) + _caption_size(block.label) + size(block.value)
            return control + options + error


def _button_size(button: Button) -> int:
    action = button.action
    # Only the argument can hold anything that needs escaping.
    carried = len(action.verb + action.id + action.screen) + (size(action.arg) if action.arg else 0)
    return 280 + 2 * carried + _caption_size(button.label, copies=2)


@lru_cache(maxsize=256)  # Nearly every card has the same few buttons.
def _caption_size(text: str, copies: int = 1) -> int:
    return copies * size(text) if as_label(text) else 160 + runs_size(text)
