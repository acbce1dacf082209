"""Block Kit's grammar and the limit on each of its fields."""

import re
from collections.abc import Callable
from typing import Any

Check = Callable[[Any], None]


class Invalid(Exception):
    """A fault in Block Kit JSON. The pointer grows as the error rises, so valid JSON never pays for it."""

    pointer = ""

    def under(self, key: str | int) -> "Invalid":
        self.pointer = f"/{key}{self.pointer}"
        return self

    def __str__(self) -> str:
        return f"{self.args[0]} [json-pointer:{self.pointer}]"


def length(text: str) -> int:
    """A text's length in UTF-16 units, the less generous reading of Slack's "characters"."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def string(most: int = 1_000_000, *, empty: bool = False, blank: bool = False) -> Check:
    def check(value: Any) -> None:
        if not isinstance(value, str):
            raise Invalid("must provide a string")
        if not empty and (not value or (not blank and value.isspace())):
            raise Invalid("must be more than 0 characters")
        if length(value) > most:
            raise Invalid(f"must be less than {most + 1} characters")

    return check


def satisfying(test: Callable[[Any], object], wanted: str) -> Check:
    def check(value: Any) -> None:
        if not test(value):
            raise Invalid(f"must be {wanted}")

    return check


def number(least: int, most: int) -> Check:
    return satisfying(lambda n: type(n) is int and least <= n <= most, f"an integer from {least} to {most}")


def among(*values: str) -> Check:
    return satisfying(values.__contains__, f"one of {', '.join(values)}")


def array(item: Check, most: int = 1_000_000, least: int = 1) -> Check:
    def check(value: Any) -> None:
        if not isinstance(value, list):
            raise Invalid("must provide an array")
        if len(value) < least:
            raise Invalid(f"must provide at least {least} items")
        if len(value) > most:
            raise Invalid(f"no more than {most} items allowed")
        for index, entry in enumerate(value):
            try:
                item(entry)
            except Invalid as fault:
                raise fault.under(index) from None

    return check


def shape(required: str = "", /, **fields: Check) -> Check:
    needed = required.split()

    def check(value: Any) -> None:
        if not isinstance(value, dict):
            raise Invalid("must provide an object")
        for key in needed:
            if key not in value:
                raise Invalid(f"missing required field: {key}")
        for key, entry in value.items():
            if key not in fields:
                raise Invalid(f"invalid additional property: {key}")
            try:
                fields[key](entry)
            except Invalid as fault:
                raise fault.under(key) from None

    return check


def one_of(**kinds: Check) -> Check:
    def check(value: Any) -> None:
        kind = value.get("type") if isinstance(value, dict) else None
        if not isinstance(kind, str) or kind not in kinds:
            raise Invalid(f"unsupported type: {kind}; must be one of {', '.join(kinds)}")
        kinds[kind](value)

    return check


def typed(required: str = "", /, **fields: Check) -> Check:
    """A check for an object whose ``type`` `one_of` has already read."""
    return shape(required, type=lambda _: None, **fields)


BOOLEAN = satisfying(lambda value: isinstance(value, bool), "a boolean")
ID = string(255)
URL = string(3000)


def text_kinds(most: int) -> dict[str, Check]:
    return {
        "plain_text": typed("text", text=string(most), emoji=BOOLEAN),
        "mrkdwn": typed("text", text=string(most), verbatim=BOOLEAN),
    }


def plain(most: int) -> Check:
    return one_of(plain_text=text_kinds(most)["plain_text"])


def text(most: int) -> Check:
    return one_of(**text_kinds(most))


def option(label: Check, **more: Check) -> Check:
    # Slack's own sources give both 75 and 150 for the value.
    return shape("text value", text=label, value=string(75), description=label, **more)


BUTTON_STYLE = among("primary", "danger")
CONFIRM = shape(
    "title text confirm deny",
    title=plain(100),
    text=text(300),
    confirm=plain(30),
    deny=plain(30),
    style=BUTTON_STYLE,
)
MENU_OPTION, LIST_OPTION = option(plain(75)), option(text(75))
CONTROL = {"action_id": ID, "confirm": CONFIRM, "focus_on_load": BOOLEAN}

CHOOSERS = {
    "static_select": typed(
        options=array(MENU_OPTION, 100),
        option_groups=array(shape("label options", label=plain(75), options=array(MENU_OPTION, 100)), 100),
        initial_option=MENU_OPTION,
        placeholder=plain(150),
        **CONTROL,
    ),
    "radio_buttons": typed("options", options=array(LIST_OPTION, 10), initial_option=LIST_OPTION, **CONTROL),
    "checkboxes": typed(
        "options", options=array(LIST_OPTION, 10), initial_options=array(LIST_OPTION, 10), **CONTROL
    ),
    "users_select": typed(
        initial_user=satisfying(lambda id: re.fullmatch("[UW][A-Z0-9]+", str(id)), "a user id"),
        placeholder=plain(150),
        **CONTROL,
    ),
    "datepicker": typed(
        initial_date=satisfying(lambda day: re.fullmatch(r"\d{4}-\d\d-\d\d", str(day)), "YYYY-MM-DD"),
        placeholder=plain(150),
        **CONTROL,
    ),
}
TEXT_INPUT = typed(
    action_id=ID,
    initial_value=string(empty=True),
    multiline=BOOLEAN,
    min_length=number(0, 3000),
    max_length=number(1, 3000),
    placeholder=plain(150),
    focus_on_load=BOOLEAN,
    dispatch_action_config=shape(trigger_actions_on=array(among("on_enter_pressed", "on_character_entered"))),
)
ACTIONS = {
    "button": typed(
        "text",
        text=plain(75),
        action_id=ID,
        value=string(2000),
        url=URL,
        style=BUTTON_STYLE,
        confirm=CONFIRM,
        accessibility_label=string(75),
    ),
    "overflow": typed("options", options=array(option(plain(75), url=URL), 5), action_id=ID, confirm=CONFIRM),
    **CHOOSERS,
}
IMAGE = typed("image_url alt_text", image_url=URL, alt_text=string(2000))

STYLE = shape(bold=BOOLEAN, italic=BOOLEAN, strike=BOOLEAN, code=BOOLEAN, underline=BOOLEAN)
LITERAL_SPANS = {
    "text": typed("text", text=string(blank=True), style=STYLE),
    "link": typed("url", url=URL, text=string(), unsafe=BOOLEAN, style=STYLE),
}
SPAN = one_of(
    **LITERAL_SPANS,
    emoji=typed("name", name=ID, unicode=ID, style=STYLE),
    user=typed("user_id", user_id=ID, style=STYLE),
    usergroup=typed("usergroup_id", usergroup_id=ID, style=STYLE),
    channel=typed("channel_id", channel_id=ID, style=STYLE),
    broadcast=typed("range", range=among("here", "channel", "everyone"), style=STYLE),
    date=typed(
        "timestamp format",
        timestamp=number(0, 99_999_999_999),
        format=string(),
        fallback=string(),
        url=URL,
        style=STYLE,
    ),
)


def spans(span: Check) -> Check:
    """Check rich text's spans. A space may stand between two, but may not be all that there is."""
    each = array(span)

    def check(value: Any) -> None:
        each(value)
        if all(part["type"] == "text" and part["text"].isspace() for part in value):
            raise Invalid("must be more than 0 characters")

    return check


PARAGRAPH = typed("elements", elements=spans(SPAN))
RICH_TEXT = one_of(
    rich_text_section=PARAGRAPH,
    rich_text_preformatted=typed("elements", elements=spans(one_of(**LITERAL_SPANS)), border=number(0, 1)),
    rich_text_quote=typed("elements", elements=spans(SPAN), border=number(0, 1)),
    rich_text_list=typed(
        "style elements",
        style=among("bullet", "ordered"),
        elements=array(one_of(rich_text_section=PARAGRAPH)),
        indent=number(0, 8),
        offset=number(0, 1_000_000),
        border=number(0, 1),
    ),
)

BLOCKS = {
    "section": typed(
        block_id=ID,
        text=text(3000),
        fields=array(text(2000), 10),
        accessory=one_of(image=IMAGE, **ACTIONS),
        expand=BOOLEAN,
    ),
    "header": typed("text", block_id=ID, text=plain(150)),
    "divider": typed(block_id=ID),
    "context": typed("elements", block_id=ID, elements=array(one_of(image=IMAGE, **text_kinds(3000)), 10)),
    "actions": typed("elements", block_id=ID, elements=array(one_of(**ACTIONS), 25)),
    "rich_text": typed("elements", block_id=ID, elements=array(RICH_TEXT)),
    "image": typed(
        "image_url alt_text", block_id=ID, image_url=URL, alt_text=string(2000), title=plain(2000)
    ),
    "input": typed(
        "label element",
        block_id=ID,
        label=plain(2000),
        hint=plain(2000),
        element=one_of(plain_text_input=TEXT_INPUT, **CHOOSERS),
        optional=BOOLEAN,
        dispatch_action=BOOLEAN,
    ),
}
MESSAGE_BLOCKS = array(one_of(markdown=typed("text", block_id=ID, text=string(12_000)), **BLOCKS), 50)

ANY_VIEW = {
    "blocks": array(one_of(**BLOCKS), 100, least=0),
    "private_metadata": string(3000, empty=True),
    "callback_id": string(255, empty=True),
    "external_id": string(255, empty=True),
}
VIEWS = {
    "home": one_of(home=typed("blocks", **ANY_VIEW)),
    "modal": one_of(
        modal=typed(
            "title blocks",
            title=plain(24),
            submit=plain(24),
            close=plain(24),
            clear_on_close=BOOLEAN,
            notify_on_close=BOOLEAN,
            **ANY_VIEW,
        )
    ),
}
