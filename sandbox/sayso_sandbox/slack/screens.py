"""Turns a message or a view into what its reader sees."""

from collections.abc import Iterator
from typing import NamedTuple

from sayso_sandbox.chat import Screen
from sayso_sandbox.slack import inputs
from sayso_sandbox.slack.markup import URL, Reader
from sayso_sandbox.slack.wire import Json


class Parsing(NamedTuple):
    """What the call's arguments let Slack do with the top-level text, and with links anywhere."""

    formatting: bool = True
    links: bool = True
    names: bool = False
    unfurl: bool = False


def message_screen(channel: str, owner: str, zone: str, message: Json, parsing: Parsing) -> Screen:
    reader = Reader(zone)
    notification = reader.mrkdwn(
        message["text"], links=parsing.links, names=parsing.names, formatting=parsing.formatting
    )
    blocks = message.get("blocks", [])
    lines = list(_lines(reader, blocks)) if blocks else [notification] if notification else []
    text = "\n".join(lines + [file["name"] for file in message.get("files", ())])
    if parsing.unfurl:
        # Clients find addresses even in literal text, so only the two switches surely stop a preview.
        addresses = URL.findall("\n".join([text, notification, *reader.markup]))
        reader.markup += [f"unfurl:{address}" for address in dict.fromkeys(addresses)]
    return Screen(
        f"{channel}:{message['ts']}",
        owner,
        message,
        text,
        notification,
        _buttons(reader, blocks),
        _inputs(blocks),
        tuple(reader.markup),
        _menu(blocks),
    )


def view_screen(owner: str, zone: str, view: Json) -> Screen:
    reader = Reader(zone)
    blocks = view["blocks"]
    title = [_text(reader, view["title"])] if "title" in view else []
    text = "\n".join([*title, *_lines(reader, blocks)])
    footer = tuple(inputs.label(view[key]) for key in ("submit", "close") if key in view)
    buttons = _buttons(reader, blocks) + footer
    markup = tuple(reader.markup)
    return Screen(view["id"], owner, view, text, "", buttons, _inputs(blocks), markup, _menu(blocks))


def _buttons(reader: Reader, blocks: list[Json]) -> tuple[str, ...]:
    labels = []
    for _, control in inputs.buttons(blocks):
        button = control.get("selected_option", control)
        labels.append(_text(reader, button["text"]))
        if "url" in button:
            reader.mark("link", button["url"])
    return tuple(labels)


def _menu(blocks: list[Json]) -> tuple[str, ...]:
    options = (control.get("selected_option") for _, control in inputs.buttons(blocks))
    return tuple(inputs.label(option["text"]) for option in options if option)


def _inputs(blocks: list[Json]) -> dict[str, str]:
    return {inputs.label(b["label"]): inputs.prefilled(b["element"]) for b in blocks if b["type"] == "input"}


def _lines(reader: Reader, blocks: list[Json]) -> Iterator[str]:
    for block in blocks:
        match block["type"]:
            case "rich_text":
                for part in block["elements"]:
                    yield from _rich_lines(reader, part)
            case "header" | "section":
                if "text" in block:
                    yield _text(reader, block["text"])
                for field in block.get("fields", ()):
                    yield _text(reader, field)
            case "context":
                yield from (_text(reader, part) for part in block["elements"] if part["type"] != "image")
            case "markdown":
                yield reader.markdown(block["text"])
            case "image":
                yield reader.mark("unfurl", block["image_url"], block["alt_text"])
            case "input":
                yield _text(reader, block["label"])
                if block["element"]["type"] in ("radio_buttons", "checkboxes"):
                    yield from (_text(reader, option["text"]) for option in block["element"]["options"])
                if "hint" in block:
                    yield _text(reader, block["hint"])


def _text(reader: Reader, text: Json) -> str:
    if text["type"] == "plain_text":
        return reader.plain(text["text"], emoji=text.get("emoji", True))
    automatic = not text.get("verbatim")
    return reader.mrkdwn(text["text"], links=automatic, names=automatic)


def _rich_lines(reader: Reader, part: Json) -> Iterator[str]:
    if part["type"] != "rich_text_list":
        yield "".join([_span(reader, span) for span in part["elements"]])
        return
    for number, item in enumerate(part["elements"], part.get("offset", 0) + 1):
        bullet = f"{number}. " if part["style"] == "ordered" else "• "
        yield bullet + next(_rich_lines(reader, item))


def _span(reader: Reader, span: Json) -> str:
    match span["type"]:
        case "text":
            return str(span["text"])
        case "date":
            when = reader.date(span["timestamp"], span["format"])
            return reader.mark("link", span["url"], when) if "url" in span else when
        case "link":
            return reader.mark("link", span["url"], span.get("text", ""))
        case "emoji":
            return reader.emoji(span["name"])
        case "channel":
            return reader.mark("mention", f"#{span['channel_id']}")
        case _:
            return reader.mark(
                "mention", f"@{span.get('user_id') or span.get('usergroup_id') or span['range']}"
            )
