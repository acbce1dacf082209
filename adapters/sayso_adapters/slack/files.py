"""Uploading a file into a card's thread in Slack."""

import json

from sayso_adapters.slack.api import Api, Refused, in_time
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import File, Gone


async def upload(api: Api, card: Ref, file: File) -> None:
    if not file.data:
        raise Gone("Slack does not accept an empty file.")
    try:
        async with in_time():
            slot = await api.ask("files.getUploadURLExternal", filename=file.name, length=len(file.data))
            await api.deliver(slot["upload_url"], file.data, "application/octet-stream")
            await api.ask(
                "files.completeUploadExternal",
                files=json.dumps([{"id": slot["file_id"], "title": file.name}]),
                channel_id=card.conversation,
                thread_ts=card.id,
            )
    except Refused as error:
        if error.code == "missing_scope":
            raise Gone("The Slack app lacks the files:write scope.") from None
        raise
