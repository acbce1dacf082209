"""Posting a card to Slack, updating it or a Home tab, and finding one whose confirmation was lost."""

from msgspec.json import encode

from sayso_adapters.slack import draw
from sayso_adapters.slack.api import UNREACHABLE, Json, Refused, in_time
from sayso_adapters.slack.people import Workspace
from sayso_adapters.slack.response_urls import ResponseUrls
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import ChatError, Detour, Gone, Unreachable
from sayso_core.people.person import Account
from sayso_core.steps import in_step
from sayso_core.views.view import View

HOME = "home"
# Slack drops metadata whose type has a dot in it.
_EVENT_TYPE = "sayso_card"
# Slack's history goes by its own clock.
_CLOCK_SKEW = 300


def _tagged(view: View, tag: str) -> Json:
    message = draw.message(view)
    # A second copy of the tag, since Slack drops metadata that it dislikes with only a warning.
    message["blocks"][0]["block_id"] = tag[:255]
    message["metadata"] = {"event_type": _EVENT_TYPE, "event_payload": {"tag": tag}}
    return message | draw.INERT


async def post(workspace: Workspace, account: Account, view: View, tag: str) -> Ref:
    await in_step()
    api = workspace.api
    try:
        posted = await api.send("chat.postMessage", channel=account.conversation, **_tagged(view, tag))
    except (Gone, Unreachable) as error:
        workspace.forget_dm(account.user)
        reason = str(error) if isinstance(error, Unreachable) else UNREACHABLE["channel_not_found"]
        raise Unreachable(reason) from None
    return Ref(posted["channel"], posted["ts"])


async def recover(workspace: Workspace, account: Account, tag: str, since: float) -> Ref | None:
    query = {
        "channel": account.conversation,
        "oldest": f"{max(0, since - _CLOCK_SKEW):.6f}",
        "include_all_metadata": "true",
        "limit": "200",
    }
    try:
        async with in_time():
            while True:
                page = await workspace.api.ask("conversations.history", **query)
                for message in page["messages"]:
                    if message.get("bot_id") == workspace.bot and _carries(message, tag):
                        return Ref(account.conversation, message["ts"])
                query["cursor"] = (page.get("response_metadata") or {}).get("next_cursor", "")
                if not query["cursor"]:
                    return None
    except Unreachable:
        return None
    except Refused as error:
        if error.code == "missing_scope":
            return None
        raise


def home(user: str) -> Ref:
    """Where a person's Home tab is."""
    return Ref(user, HOME)


async def update(workspace: Workspace, urls: ResponseUrls, ref: Ref, view: View) -> None:
    if ref.id == HOME:
        await workspace.api.send("views.publish", user_id=ref.conversation, view=draw.home(view))
        return None
    await in_step()
    if url := urls.take(ref):
        try:
            return await workspace.api.deliver(url, encode(draw.edit(view) | {"replace_original": True}))
        except ChatError:
            urls.forget(ref)
            raise Detour from None
    try:
        await workspace.api.send("chat.update", channel=ref.conversation, ts=ref.id, **draw.edit(view))
    except Unreachable:
        raise Gone("The Slack DM is no longer there.") from None


def _carries(message: Json, tag: str) -> bool:
    match message:
        case {"metadata": {"event_payload": {"tag": found}}} | {"blocks": [{"block_id": found}, *_]}:
            return bool(found == tag)
    return False
