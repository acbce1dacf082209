"""The Bot Connector's REST API: open a chat, send, update, delete, identify a member."""

import json

from aiohttp import web

from sayso_sandbox.chat import Call, Chat
from sayso_sandbox.teams.api import Gateway
from sayso_sandbox.teams.schema import InvalidCard, check_card
from sayso_sandbox.teams.screens import ADAPTIVE_CARD, FILE_CONSENT, FILE_INFO, draw
from sayso_sandbox.teams.state import Account, Tenant
from sayso_sandbox.teams.wire import BOT_ID, TENANT_ID, Json, Refusal, dig, json_object

CONNECTOR_PATH = "/teams/connector/"
MAX_MESSAGE_BYTES = 100 * 1024


class Connector:
    def __init__(self, chat: Chat, tenant: Tenant, gateway: Gateway) -> None:
        self._chat = chat
        self._tenant = tenant
        self._gateway = gateway

    def routes(self) -> list[web.RouteDef]:
        guard, root = self._gateway.guard, f"{CONNECTOR_PATH}v3/conversations"
        return [
            web.post(root + "/{conversation}/activities", guard("post", "connector", self._send)),
            web.put(root + "/{conversation}/activities/{id}", guard("update", "connector", self._update)),
            web.delete(root + "/{conversation}/activities/{id}", guard("update", "connector", self._delete)),
            web.post(root + "/{conversation}/activities/{id}", guard("post", "connector", self._send)),
            web.get(root + "/{conversation}/members/{id}", guard("lookup", "connector", self._member)),
            web.post(root, guard("open", "connector", self._open)),
        ]

    def _open(self, request: web.Request, body: bytes) -> web.Response:
        asked = json_object(body)
        members = asked.get("members")
        if dig(asked, "bot", "id") != BOT_ID:
            raise Refusal(400, "BadArgument", "bot.id must be 28: followed by the app id.")
        if dig(asked, "channelData", "tenant", "id") != TENANT_ID:
            raise Refusal(400, "BadArgument", "channelData.tenant.id must name the person's tenant.")
        if not isinstance(members, list) or len(members) != 1:
            raise Refusal(400, "BadArgument", "A personal chat has exactly one member.")
        account = self._user(str(dig(members[0], "id")))
        self._gateway.pace("open", account.conversation_id)
        if account.app != "installed" or account.standing == "deleted":
            raise self._not_installed()
        return web.json_response({"id": account.conversation_id}, status=201)

    def _send(self, request: web.Request, body: bytes) -> web.Response:
        account = self._writable(request, "post")
        activity = json_object(body)
        if activity.get("type") == "typing":
            return web.Response(status=202)
        check_message(activity, len(body))
        kinds = {attachment["contentType"] for attachment in activity.get("attachments") or ()}
        if self._tenant.government and kinds & {FILE_CONSENT, FILE_INFO}:
            raise Refusal(400, "BadArgument", "Bots cannot send files in GCC High or DoD.")
        parts = _split(activity)
        if len(parts) == 1:
            return web.json_response({"id": self._store(account, activity)}, status=201)
        self._chat.rejected.append("post: Text with a card, or several cards, is split and gets no id.")
        for part in parts:
            self._store(account, part)
        return web.Response(status=202)

    def _update(self, request: web.Request, body: bytes) -> web.Response:
        account = self._writable(request, "update")
        if request.match_info["id"] not in account.messages:
            raise Refusal(404, "ActivityNotFoundInConversation", "The conversation has no such activity.")
        activity = json_object(body)
        check_message(activity, len(body))
        if len(_split(activity)) > 1:
            raise Refusal(400, "BadSyntax", "Activity resulted into multiple skype activities.")
        return web.json_response({"id": self._store(account, activity, request.match_info["id"])})

    def _delete(self, request: web.Request, body: bytes) -> web.Response:
        if self._writable(request, "update").messages.pop(request.match_info["id"], None) is None:
            raise Refusal(404, "ActivityNotFoundInConversation", "It is gone already.", blameless=True)
        self._chat.changed()
        return web.Response()

    def _not_installed(self) -> Refusal:
        message = "Bot is not installed in user's personal scope"
        return Refusal(403, self._tenant.not_installed_code, message)

    def _member(self, request: web.Request, body: bytes) -> web.Response:
        account = self._conversation(request, "lookup")
        if self._user(request.match_info["id"]) is not account or account.standing == "deleted":
            raise Refusal(404, "MemberNotFoundInConversation", "The conversation has no such member.")
        person = account.person
        return web.json_response(
            {
                "id": account.user_id,
                "objectId": account.object_id,
                "name": person.name,
                "email": person.email,
                "userPrincipalName": account.upn,
                "tenantId": TENANT_ID,
                "userRole": "user" if person.kind == "member" else person.kind,
            }
        )

    def _store(self, account: Account, activity: Json, message_id: str | None = None) -> str:
        screen = draw(message_id or self._tenant.new_activity_id(), account, activity)
        account.messages[screen.id] = screen
        account.returned.pop(screen.id, None)
        self._chat.changed(screen)
        return screen.id

    def _user(self, user_id: str) -> Account:
        if "@" in user_id:
            raise Refusal(400, "BadArgument", "An email or UPN is not accepted as a user id.")
        account = self._tenant.by_id(user_id)
        if account is None:
            raise Refusal(400, "BadArgument", "Invalid user identity in provided tenant.")
        return account

    def _conversation(self, request: web.Request, call: Call) -> Account:
        account = self._tenant.by_conversation(request.match_info["conversation"])
        if account is None:
            raise Refusal(404, "ConversationNotFound", "Conversation not found.")
        self._gateway.pace(call, account.conversation_id)
        if account.app == "removed":
            raise Refusal(
                403, "BotNotInConversationRoster", "The bot is not part of the conversation roster."
            )
        return account

    def _writable(self, request: web.Request, call: Call) -> Account:
        account = self._conversation(request, call)
        if account.app == "absent":
            raise self._not_installed()
        if account.blocked:
            refusal = Refusal(403, "ConversationBlockedByUser", "User blocked the conversation with the bot.")
            if account.blocked == "209":
                details = {
                    "subCode": "MessageWritesBlocked",
                    "details": "Thread is blocked from message writes.",
                }
                refusal.body = {"errorCode": 209, "message": json.dumps(details)}
            raise refusal
        return account


def check_message(activity: Json, bytes_sent: int) -> None:
    """Raise the `Refusal` that Teams would answer this message with, if any."""
    # UTF-16 is at most twice as long as UTF-8, which spares most messages a second serialisation.
    if 2 * bytes_sent > MAX_MESSAGE_BYTES:
        compact = json.dumps(activity, ensure_ascii=False, separators=(",", ":"))
        if len(compact.encode("utf-16-le", "surrogatepass")) > MAX_MESSAGE_BYTES:
            raise Refusal(413, "MessageSizeTooBig", "Message size too large.")
    if activity.get("type") != "message":
        raise Refusal(400, "BadArgument", "Unknown activity type.")
    for name, expected in (("text", str), ("summary", str), ("attachments", list)):
        if activity.get(name) is not None and not isinstance(activity[name], expected):
            raise Refusal(400, "BadSyntax", f"{name} has the wrong type.")
    if not activity.get("text") and not activity.get("attachments"):
        raise Refusal(400, "BadSyntax", "Activity must include text or an attachment.")
    for attachment in activity.get("attachments") or ():
        _check_attachment(attachment)


def _check_attachment(attachment: object) -> None:
    kind = dig(attachment, "contentType")
    needs: list[tuple[tuple[str, ...], type | tuple[type, ...]]] = [(("name",), str)]
    if kind == ADAPTIVE_CARD:
        try:
            return check_card(dig(attachment, "content"))
        except InvalidCard as invalid:
            raise Refusal(400, "BadSyntax", str(invalid)) from None
    if kind == FILE_CONSENT:
        needs += [(("content", "sizeInBytes"), int), (("content", "description"), (str, type(None)))]
    elif kind == FILE_INFO:
        needs += [(("contentUrl",), str), (("content", "uniqueId"), str), (("content", "fileType"), str)]
    else:
        raise Refusal(400, "BadArgument", f"Unknown attachment type {kind!r}.")
    for path, expected in needs:
        if not isinstance(dig(attachment, *path), expected):
            raise Refusal(
                400, "BadSyntax", f"The file card's {'.'.join(path)} is missing or of the wrong type."
            )
    return None


def _split(activity: Json) -> list[Json]:
    parts = [{**activity, "attachments": []}] if activity.get("text") else []
    return parts + [{**activity, "text": "", "attachments": [a]} for a in activity.get("attachments") or ()]
