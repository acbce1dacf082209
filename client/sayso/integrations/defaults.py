"""Adding a tool's defaults to the arguments on a card, and a reviewer's edits to those the model sent."""

from typing import Any

UNSTATED = "(not given)"


def with_defaults(arguments: Any, schema: Any) -> Any:
    """The arguments, with what the tool's JSON schema says about each that was left out."""

    def shapes(part: Any) -> list[dict[str, Any]]:
        """This part of the schema, and every part that it refers to."""
        found: dict[int, dict[str, Any]] = {}
        queue = [part]
        for each in queue:
            if isinstance(each, dict) and id(each) not in found:
                found[id(each)] = each
                queue += [_find(schema, each.get("$ref")), *_list(each.get("allOf")), *_only_shape(each)]
        return list(found.values())

    def filled(value: Any, part: Any) -> Any:
        for shape in shapes(part) if isinstance(value, dict | list) else ():
            if isinstance(value, list):
                value = [filled(item, shape.get("items")) for item in value]
                continue
            known = shape["properties"] if isinstance(shape.get("properties"), dict) else {}
            others = shape.get("additionalProperties")
            value = {name: filled(item, known.get(name, others)) for name, item in value.items()}
            for name, inner in known.items():
                stated = [each["default"] for each in shapes(inner) if "default" in each]
                if name in value or stated[:1] == [None]:
                    continue
                # A strict schema requires every name, even one whose default is computed.
                if stated or name in _list(shape.get("required")):
                    value[name] = stated[0] if stated else UNSTATED
        return value

    return filled(arguments, schema)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _only_shape(part: dict[str, Any]) -> list[Any]:
    """The one alternative beside null. Of several, only the tool knows which it will pick."""
    options = _list(part.get("anyOf")) + _list(part.get("oneOf"))
    others = [option for option in options if option != {"type": "null"}]
    return others if len(others) == 1 else []


def _find(schema: Any, reference: Any) -> Any:
    if not (isinstance(reference, str) and reference.startswith("#")):
        return None
    for name in reference.split("/")[1:]:
        schema = schema.get(name) if isinstance(schema, dict) else None
    return schema


def with_edits(sent: Any, shown: Any, approved: Any) -> Any:
    """The arguments that the model `sent`, changed wherever `approved` differs from `shown`."""
    if shown == approved:
        return sent
    if isinstance(sent, dict) and isinstance(shown, dict):
        changed = [name for name in shown if shown[name] != approved[name]]
        return sent | {name: with_edits(sent.get(name), shown[name], approved[name]) for name in changed}
    if isinstance(sent, list) and isinstance(shown, list) and len(sent) == len(shown) == len(approved):
        return list(map(with_edits, sent, shown, approved))
    return approved
