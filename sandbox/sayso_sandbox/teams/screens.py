"""From an activity's JSON to what a person sees and can press."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sayso_sandbox.chat import Screen
from sayso_sandbox.teams.inputs import label_of, shown_value
from sayso_sandbox.teams.markup import Reader
from sayso_sandbox.teams.schema import INPUTS
from sayso_sandbox.teams.state import Account
from sayso_sandbox.teams.wire import Json, dig

ADAPTIVE_CARD = "application/vnd.microsoft.card.adaptive"
FILE_CONSENT = "application/vnd.microsoft.teams.card.file.consent"
FILE_INFO = "application/vnd.microsoft.teams.card.file.info"
CONSENT_BUTTONS = ("Allow", "Decline")

_NESTING = {"Container": "items", "ColumnSet": "columns", "Table": "rows"}


@dataclass(frozen=True)
class InnerCard(Screen):
    """An opened Action.ShowCard."""

    outer_inputs: tuple[Json, ...] = ()
    """The inputs of the cards around it, which its actions send too."""


def attachment_of(activity: Json) -> Json:
    return activity["attachments"][0] if activity.get("attachments") else {}


def wrap(card: object) -> Json:
    return {"type": "message", "attachments": [{"contentType": ADAPTIVE_CARD, "content": card}]}


def elements(card: Json) -> list[Json]:
    """The card's visible elements in reading order, with its own actions as a last, untyped set."""
    return [*_flatten(card.get("body", ())), {"type": None, "actions": card.get("actions", ())}]


def buttons(shown: Iterable[Json]) -> Iterator[tuple[Json, bool]]:
    """Each action that can be pressed, and whether it sits in an ActionSet."""
    for element in shown:
        for action in element.get("actions", ()):
            if action.get("isEnabled", True):
                yield action, element["type"] == "ActionSet"


def fields(shown: Iterable[Json]) -> list[Json]:
    return [element for element in shown if element["type"] in INPUTS]


def draw(message_id: str, owner: Account, activity: Json) -> Screen:
    """Draw an activity that has passed `check_message` and holds one text or one attachment."""
    reader = Reader(owner.person.zone)
    attachment = attachment_of(activity)
    content = attachment.get("content", {})
    labels: tuple[str, ...] = ()
    menu: tuple[str, ...] = ()
    inputs = {}
    if not attachment:
        lines = [reader.message(activity["text"], activity.get("textFormat"))]
    elif attachment["contentType"] == ADAPTIVE_CARD:
        shown = elements(content)
        lines = [line for element in shown for line in _read(element, reader)]
        labels = tuple(action.get("title", "") for action, _ in buttons(shown))
        menu = tuple(
            a.get("title", "") for a, _ in buttons(shown) if a.get("mode", "").lower() == "secondary"
        )
        inputs = {label_of(field): shown_value(field) for field in fields(shown)}
    elif attachment["contentType"] == FILE_CONSENT:
        lines, labels = [attachment["name"], *filter(None, [content.get("description")])], CONSENT_BUTTONS
    else:
        lines = [attachment["name"]]
    for entities in (activity.get("entities"), dig(content, "msteams", "entities")):
        if isinstance(entities, list):
            reader.markup += [f"mention:{dig(e, 'text')}" for e in entities if dig(e, "type") == "mention"]
    summary = activity.get("summary") or ""
    text = "\n".join(lines)
    return Screen(
        message_id, owner.email, activity, text, summary, labels, inputs, tuple(reader.markup), menu
    )


def _flatten(nodes: Iterable[Json]) -> Iterator[Json]:
    for node in nodes:
        if not node.get("isVisible", True):
            continue
        # Columns, rows and cells may leave their type out.
        kind = node.get("type")
        if kind in _NESTING:
            yield from _flatten(node.get(_NESTING[kind], ()))
        elif kind in (None, "Column", "TableRow", "TableCell"):
            yield from _flatten(node.get("items") or node.get("cells", ()))
        else:
            yield node


def _read(element: Json, reader: Reader) -> list[str]:
    match element["type"]:
        case "TextBlock":
            limit = (element.get("maxLines") or None) if element.get("wrap") else 1
            return reader.block(element["text"]).split("\n")[:limit]
        case "RichTextBlock":
            runs: list[Json] = [{"text": run} if isinstance(run, str) else run for run in element["inlines"]]
            reader.markup += _links(run["selectAction"] for run in runs if "selectAction" in run)
            return [reader.runs([run["text"] for run in runs])]
        case "FactSet":
            return [f"{reader.block(f['title'])} {reader.block(f['value'])}" for f in element["facts"]]
        case "Image":
            reader.markup.append(f"image:{element['url']}")
        case "ActionSet" | None:
            reader.markup += _links(element["actions"])
    return []


def _links(actions: Iterable[Json]) -> list[str]:
    return [f"link:{action['url']}" for action in actions if action["type"] == "Action.OpenUrl"]
