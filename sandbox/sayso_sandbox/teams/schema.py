"""The structure of an Adaptive Card 1.5, by hand: a JSON Schema validator is too slow for benchmarks."""

from dataclasses import dataclass

from sayso_sandbox.teams.wire import Json

MAX_PRIMARY_ACTIONS = 6
MAX_REFRESH_USERS = 60
VERSIONS = ("1.0", "1.1", "1.2", "1.3", "1.4", "1.5")


class InvalidCard(Exception):
    """Says which rule a card breaks."""


@dataclass(frozen=True)
class Child:
    """A property that holds one node, or a list of them, of these types."""

    types: tuple[str, ...]
    many: bool = True
    implied: bool = False
    """Whether the node may leave its `type` out."""


Rule = type | tuple[type, ...] | frozenset[str] | Child


def _one_of(words: str) -> frozenset[str]:
    return frozenset(words.lower().split())


def _list_of(kind: str) -> Child:
    return Child((kind,), implied=True)


INPUTS = ("Input.Text", "Input.Number", "Input.Date", "Input.Time", "Input.Toggle", "Input.ChoiceSet")
_BLOCKS = ("TextBlock", "RichTextBlock", "FactSet", "Image", "ActionSet", "Container", "ColumnSet", "Table")
_SELECTABLE = ("Action.Execute", "Action.Submit", "Action.OpenUrl", "Action.ToggleVisibility")
_ITEMS = Child(_BLOCKS + INPUTS)
_ACTIONS = Child((*_SELECTABLE, "Action.ShowCard"))
_SELECT = Child(_SELECTABLE, many=False)
_NUMBER = (int, float)
_ACROSS = _one_of("left center right")
_DOWN = _one_of("top center bottom")
_SHADE = _one_of("default emphasis good attention warning accent")

_ELEMENT: dict[str, Rule] = {
    "id": str,
    "isVisible": bool,
    "requires": dict,
    "separator": bool,
    "height": _one_of("auto stretch"),
    "spacing": _one_of("default none small medium large extraLarge padding"),
    "fallback": Child((*_ITEMS.types, "Column"), many=False),
}
_FONT: dict[str, Rule] = {
    "text": str,
    "isSubtle": bool,
    "color": _one_of("default dark light accent good warning attention"),
    "fontType": _one_of("default monospace"),
    "size": _one_of("default small medium large extraLarge"),
    "weight": _one_of("default lighter bolder"),
}
_BOX: dict[str, Rule] = {"selectAction": _SELECT, "style": _SHADE, "bleed": bool, "minHeight": str}
_HOLDER: dict[str, Rule] = {
    **_BOX,
    "items": _ITEMS,
    "verticalContentAlignment": _DOWN,
    "backgroundImage": (str, dict),
    "rtl": bool,
}
_CELLS: dict[str, Rule] = {"horizontalCellContentAlignment": _ACROSS, "verticalCellContentAlignment": _DOWN}
_INPUT: dict[str, Rule] = {**_ELEMENT, "label": str, "isRequired": bool, "errorMessage": str, "value": str}
_RANGE: dict[str, Rule] = {**_INPUT, "placeholder": str, "min": str, "max": str}
_ACTION: dict[str, Rule] = {
    **dict.fromkeys(("id", "title", "iconUrl", "tooltip"), str),
    "isEnabled": bool,
    "requires": dict,
    "style": _one_of("default positive destructive"),
    "mode": _one_of("primary secondary"),
    "fallback": Child(_ACTIONS.types, many=False),
}
_SUBMIT: dict[str, Rule] = {**_ACTION, "data": (str, dict), "associatedInputs": _one_of("auto none")}

PROPERTIES: dict[str, dict[str, Rule]] = {
    "AdaptiveCard": {
        **dict.fromkeys(("$schema", "version", "fallbackText", "speak", "lang", "minHeight"), str),
        "body": _ITEMS,
        "actions": _ACTIONS,
        "selectAction": _SELECT,
        "refresh": Child(("Refresh",), many=False, implied=True),
        "backgroundImage": (str, dict),
        "verticalContentAlignment": _DOWN,
        "rtl": bool,
        # Not in the published schema, but Teams documents it.
        "msteams": dict,
    },
    "Refresh": {"action": Child(("Action.Execute",), many=False), "userIds": list},
    "TextBlock": {
        **_ELEMENT,
        **_FONT,
        "horizontalAlignment": _ACROSS,
        "maxLines": int,
        "wrap": bool,
        "style": _one_of("default heading"),
    },
    "RichTextBlock": {**_ELEMENT, "inlines": Child(("TextRun",)), "horizontalAlignment": _ACROSS},
    "TextRun": {
        **_FONT,
        **dict.fromkeys(("highlight", "italic", "strikethrough", "underline"), bool),
        "selectAction": _SELECT,
    },
    "FactSet": {**_ELEMENT, "facts": _list_of("Fact")},
    "Fact": {"title": str, "value": str},
    "Image": {
        **_ELEMENT,
        **dict.fromkeys(("url", "altText", "backgroundColor", "height", "width"), str),
        "horizontalAlignment": _ACROSS,
        "selectAction": _SELECT,
        "size": _one_of("auto stretch small medium large"),
        "style": _one_of("default person"),
    },
    "ActionSet": {**_ELEMENT, "actions": _ACTIONS},
    "Container": {**_ELEMENT, **_HOLDER},
    "ColumnSet": {**_ELEMENT, **_BOX, "columns": _list_of("Column"), "horizontalAlignment": _ACROSS},
    "Column": {**_ELEMENT, **_HOLDER, "width": (str, int, float)},
    "Table": {
        **_ELEMENT,
        **_CELLS,
        "columns": _list_of("TableColumnDefinition"),
        "rows": _list_of("TableRow"),
        "firstRowAsHeader": bool,
        "showGridLines": bool,
        "gridStyle": _SHADE,
    },
    "TableColumnDefinition": {**_CELLS, "width": (str, int, float)},
    "TableRow": {**_CELLS, "cells": _list_of("TableCell"), "style": _SHADE},
    "TableCell": _HOLDER,
    "Input.Text": {
        **_INPUT,
        "placeholder": str,
        "isMultiline": bool,
        "maxLength": int,
        "regex": str,
        "style": _one_of("text tel url email password"),
        "inlineAction": _SELECT,
    },
    "Input.Number": {**_RANGE, "min": _NUMBER, "max": _NUMBER, "value": _NUMBER},
    "Input.Date": _RANGE,
    "Input.Time": _RANGE,
    "Input.Toggle": {**_INPUT, "title": str, "valueOn": str, "valueOff": str, "wrap": bool},
    "Input.ChoiceSet": {
        **_INPUT,
        "placeholder": str,
        "choices": _list_of("Input.Choice"),
        # Not in the 1.5 schema, but Teams documents it for its People Picker.
        "choices.data": Child(("Data.Query",), many=False),
        "isMultiSelect": bool,
        "style": _one_of("compact expanded filtered"),
        "wrap": bool,
    },
    "Data.Query": {
        "dataset": _one_of("graph.microsoft.com/users graph.microsoft.com/users?scope=currentContext")
    },
    "Input.Choice": {"title": str, "value": str},
    "Action.Execute": {**_SUBMIT, "verb": str},
    "Action.Submit": _SUBMIT,
    "Action.OpenUrl": {**_ACTION, "url": str},
    "Action.ShowCard": {**_ACTION, "card": Child(("AdaptiveCard",), many=False, implied=True)},
    "Action.ToggleVisibility": {**_ACTION, "targetElements": list},
}
REQUIRED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(INPUTS, ("id",)),
    **dict.fromkeys(("TextBlock", "TextRun"), ("text",)),
    **dict.fromkeys(("Fact", "Input.Choice"), ("title", "value")),
    **dict.fromkeys(("Container", "TableCell"), ("items",)),
    **dict.fromkeys(("Image", "Action.OpenUrl"), ("url",)),
    "RichTextBlock": ("inlines",),
    "Data.Query": ("dataset",),
    "Input.ChoiceSet": ("id", "choices"),
    "FactSet": ("facts",),
    "ActionSet": ("actions",),
    "Input.Toggle": ("id", "title"),
    "Action.ShowCard": ("card",),
    "Action.ToggleVisibility": ("targetElements",),
}


def check_card(card: object) -> None:
    """Raise `InvalidCard` for the first rule that the card breaks."""
    if not isinstance(card, dict) or card.get("version") not in VERSIONS:
        raise InvalidCard("A card must declare a version of at most 1.5.")
    _check_node(card, Child(("AdaptiveCard",)), card["version"], set())


def _check_node(node: object, place: Child, version: str, input_ids: set[str]) -> None:
    if not isinstance(node, dict):
        if isinstance(node, str) and place.types == ("TextRun",):
            return
        raise InvalidCard(f"{node!r:.40} is not an element.")
    kind = node.get("type", place.types[0] if place.implied else "")
    if kind not in place.types:
        raise InvalidCard(f"The type {kind!r} is unknown or out of place.")
    rules = PROPERTIES[kind]
    for name, value in node.items():
        rule = rules.get(name)
        if rule is None:
            if name != "type":
                raise InvalidCard(f"{kind} has no property {name!r}.")
        elif isinstance(rule, Child):
            _check_children(name, value, rule, version, input_ids)
        elif isinstance(rule, frozenset):
            if not isinstance(value, str) or value.lower() not in rule:
                raise InvalidCard(f"{kind}.{name} cannot be {value!r:.40}.")
        elif not isinstance(value, rule):
            raise InvalidCard(f"{kind}.{name} cannot be {value!r:.40}.")
    for name in REQUIRED.get(kind, ()):
        if name not in node:
            raise InvalidCard(f"{kind} needs {name!r}.")
    if kind != "TextRun":
        _check_limits(kind, node, version, input_ids)


def _check_children(name: str, value: object, place: Child, version: str, input_ids: set[str]) -> None:
    if name == "fallback":
        # A fallback replaces its element, so it may use the same input id.
        if value != "drop":
            _check_node(value, place, version, set())
    elif not place.many:
        _check_node(value, place, version, input_ids)
    elif isinstance(value, list):
        for child in value:
            _check_node(child, place, version, input_ids)
    else:
        raise InvalidCard(f"{name!r} must be a list.")


def _check_limits(kind: str, node: Json, version: str, input_ids: set[str]) -> None:
    if kind in INPUTS:
        if node["id"] in input_ids:
            raise InvalidCard(f"The input id {node['id']!r} is used twice.")
        input_ids.add(node["id"])
    elif "actions" in node:
        if sum(a.get("mode", "primary").lower() == "primary" for a in node["actions"]) > MAX_PRIMARY_ACTIONS:
            raise InvalidCard(f"Teams shows at most {MAX_PRIMARY_ACTIONS} primary actions in a set.")
    elif kind == "Action.Execute" and version < "1.4":
        raise InvalidCard("Action.Execute needs version 1.4.")
    elif kind == "Refresh" and len(node.get("userIds", ())) > MAX_REFRESH_USERS:
        raise InvalidCard(f"A refresh names at most {MAX_REFRESH_USERS} users.")
