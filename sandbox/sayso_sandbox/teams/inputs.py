"""A card's inputs: what they show, and what the client checks and sends."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, time

from sayso_sandbox.chat import split_labels
from sayso_sandbox.teams.wire import Json


def label_of(field: Json) -> str:
    return str(field.get("label") or field.get("title") or field.get("placeholder") or field["id"])


def shown_value(field: Json) -> str:
    """The value as a person would give it: options by their labels, a toggle as true or false."""
    value = str(field.get("value", ""))
    if field["type"] == "Input.Toggle":
        return "true" if value == field.get("valueOn", "true") else "false"
    if field["type"] == "Input.ChoiceSet" and "choices.data" not in field:
        chosen = value.split(",") if field.get("isMultiSelect") else [value]
        return ",".join(choice["title"] for choice in field.get("choices", ()) if choice["value"] in chosen)
    return value


def fill(fields: Iterable[Json], typed: Mapping[str, str]) -> list[Json]:
    """Copies of the inputs that hold what was typed. Of two with one label, the first takes it."""
    left = dict(typed)
    filled = [
        {**field, "value": _stored(field, left.pop(label))} if (label := label_of(field)) in left else field
        for field in fields
    ]
    if left:
        raise LookupError(f"No input is labelled {list(left)}: there are {[label_of(f) for f in filled]}.")
    return filled


def submit(fields: Iterable[Json]) -> tuple[dict[str, str], dict[str, str]]:
    """The values by input id, and the errors by input label."""
    values, errors = {}, {}
    for field in fields:
        value = str(field.get("value", ""))
        if field["type"] == "Input.Toggle" and shown_value(field) == "false":
            value = field.get("valueOff", "false")
        if problem := _problem(field, value):
            errors[label_of(field)] = field.get("errorMessage") or problem
        # The web client leaves an empty input out, even one that was prefilled and then cleared.
        if value:
            values[field["id"]] = value
    return values, errors


def _stored(field: Json, typed: str) -> str:
    if field["type"] == "Input.Toggle":
        options = {"true": field.get("valueOn", "true"), "false": field.get("valueOff", "false")}
    elif field["type"] == "Input.ChoiceSet" and "choices.data" not in field:
        options = {choice["title"]: choice["value"] for choice in field.get("choices", ())}
    else:
        return typed
    if not typed:
        return ""
    several = field.get("isMultiSelect") and typed not in options
    labels = split_labels(typed, options) if several else [typed]
    if not options.keys() >= set(labels):
        raise LookupError(f"{label_of(field)!r} offers {list(options)}, not {typed!r}.")
    return ",".join(value for label, value in options.items() if label in labels)


def _problem(field: Json, value: str) -> str | None:
    kind = field["type"]
    if not value or (kind == "Input.Toggle" and shown_value(field) == "false"):
        return "This is required." if field.get("isRequired") else None
    if 0 < field.get("maxLength", 0) < len(value.encode("utf-16-le", "surrogatepass")) // 2:
        return f"Use at most {field['maxLength']} characters."
    if "regex" in field and not re.search(field["regex"], value):
        return "This is not in the expected form."
    if kind in ("Input.Number", "Input.Date", "Input.Time") and not _in_range(field, value):
        return "This is not an allowed value."
    return None


def _in_range(field: Json, value: str) -> bool:
    try:
        if field["type"] == "Input.Number":
            number = float(value)
            return bool(field.get("min", number) <= number <= field.get("max", number))
        if field["type"] == "Input.Date":
            exact = date.fromisoformat(value).isoformat()
        else:
            exact = time.fromisoformat(value).isoformat("minutes")
    except ValueError:
        return False
    return value == exact and bool(field.get("min", value) <= value <= field.get("max", value))
