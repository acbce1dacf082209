"""The two cards of a file: one asks to put it in the person's OneDrive, the other opens it there."""

from sayso_adapters.teams.api import dig
from sayso_adapters.teams.text import Json
from sayso_core.outbox.platform import File
from sayso_core.views.view import Action


def consent(file: File, fetch: Action) -> Json:
    context = {"action": fetch.encode()}
    attachment = {
        "contentType": "application/vnd.microsoft.teams.card.file.consent",
        "name": file.name,
        "content": {
            "description": "Attached to a request for your approval.",
            "sizeInBytes": len(file.data),
            "acceptContext": context,
            "declineContext": context,
        },
    }
    return {"type": "message", "attachments": [attachment]}


def uploaded(file: File, place: Json) -> Json:
    attachment = {
        "contentType": "application/vnd.microsoft.teams.card.file.info",
        "name": dig(place, "name") or file.name,
        "contentUrl": dig(place, "contentUrl"),
        "content": {"uniqueId": dig(place, "uniqueId"), "fileType": dig(place, "fileType")},
    }
    return {"type": "message", "attachments": [attachment]}
