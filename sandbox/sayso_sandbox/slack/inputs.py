"""Buttons and inputs: finding them on a screen, and filling them in as Slack's client would."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date

from sayso_sandbox.chat import split_labels
from sayso_sandbox.slack.markup import unescape
from sayso_sandbox.slack.wire import Json


def label(text: Json) -> str:
    return unescape(text["text"])


def options(control: Json) -> list[Json]:
    groups = control.get("option_groups") or [control]
    return [option for group in groups for option in group["options"]]


def buttons(blocks: list[Json]) -> Iterator[tuple[str, Json]]:
    """Each button and menu option as a click reports it, with its block's id, which Slack may make up."""
    for index, block in enumerate(blocks):
        if block["type"] == "actions" or "accessory" in block:
            for control in block.get("elements") or [block["accessory"]]:
                if control["type"] == "button":
                    yield block.get("block_id", f"auto{index}"), control
                elif control["type"] == "overflow":
                    menu = {key: value for key, value in control.items() if key != "options"}
                    for option in control["options"]:
                        yield block.get("block_id", f"auto{index}"), menu | {"selected_option": option}


def inputs(blocks: list[Json]) -> dict[str, Json]:
    """The input blocks by id."""
    return {b.get("block_id", f"auto{index}"): b for index, b in enumerate(blocks) if b["type"] == "input"}


def prefilled(control: Json) -> str:
    """An input's initial value, written as a person would give it to `fill`."""
    chosen = (
        [control["initial_option"]] if "initial_option" in control else control.get("initial_options", [])
    )
    typed: str = (
        control.get("initial_value") or control.get("initial_date") or control.get("initial_user", "")
    )
    return typed or ", ".join(label(option["text"]) for option in chosen)


def fill(
    blocks: list[Json], values: Mapping[str, str], pick: Callable[[str], str]
) -> tuple[Json, dict[str, str]]:
    """The payload's ``state``, and by label the errors that would stop the client from submitting it.

    A person is given by their email, and `pick` has their id.
    """
    state: Json = {}
    errors: dict[str, str] = {}
    fields = inputs(blocks)
    if unknown := values.keys() - {label(block["label"]) for block in fields.values()}:
        raise LookupError(f"No input is labelled {sorted(unknown)}")
    for block_id, block in fields.items():
        name, control = label(block["label"]), block["element"]
        given = values.get(name, prefilled(control))
        if control["type"] == "users_select" and values.get(name):
            given = pick(given)
        state[block_id] = {
            control.get("action_id", "auto"): {"type": control["type"], **_value(control, given)}
        }
        if not given.strip() and not block.get("optional"):
            errors[name] = "Please complete this required field."
        elif len(given) > control.get("max_length", len(given)):
            errors[name] = f"Enter no more than {control['max_length']} characters."
        elif 0 < len(given) < control.get("min_length", 0):
            errors[name] = f"Enter at least {control['min_length']} characters."
    return {"values": state}, errors


def _value(control: Json, given: str) -> Json:
    if control["type"] == "plain_text_input":
        return {"value": given or None}
    if control["type"] == "users_select":
        return {"selected_user": given or None}
    if control["type"] == "datepicker":
        return {"selected_date": date.fromisoformat(given).isoformat() if given else None}
    offered = {label(option["text"]): option for option in options(control)}
    if control["type"] != "checkboxes":
        if given and given not in offered:
            raise LookupError(f"{given!r} is not one of {list(offered)}")
        return {"selected_option": offered.get(given)}
    ticked = split_labels(given, offered)
    if unknown := [name for name in ticked if name not in offered]:
        raise LookupError(f"{unknown[0]!r} is not one of {list(offered)}")
    return {"selected_options": [offered[name] for name in ticked]}
