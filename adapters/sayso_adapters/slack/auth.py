"""Checks of the bot's Slack tokens and their scopes."""

from sayso_adapters.slack.api import BAD_TOKEN, Api, Refused
from sayso_adapters.slack.people import Workspace
from sayso_core.outbox.platform import Finding, Misconfigured, Outage, Throttled

NEEDED_SCOPES = ("chat:write", "im:write", "users:read", "users:read.email")
OPTIONAL_SCOPES = {
    "im:history": "typed messages get no answer, and a card may be posted twice after a network fault",
    "files:write": "attachments cannot be delivered",
    "commands": "/sayso does not work",
}


def check_settings(bot_token: str, app_token: str, signing_secret: str) -> None:
    if not bot_token:
        raise Misconfigured("SLACK_BOT_TOKEN is not set: copy the Slack app's bot token (xoxb-…) into it.")
    if not app_token and not signing_secret:
        raise Misconfigured("Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP.")
    if bot_token.startswith("xoxe"):
        raise Misconfigured(
            "SLACK_BOT_TOKEN is a rotating token, which stops working within 12 hours. Create the app "
            "again from `sayso manifest slack`, and leave token rotation off."
        )


async def identify(api: Api) -> Workspace:
    """Check the bot token with Slack, and return the workspace that it belongs to."""
    try:
        me = await api.ask("auth.test")
    except Throttled:
        raise Outage("Slack is limiting the rate of calls.") from None
    except Refused as error:
        if error.code not in BAD_TOKEN:
            raise
        raise Misconfigured(
            f"Slack rejected SLACK_BOT_TOKEN ({error.code}): copy it again from OAuth & Permissions."
        ) from None
    if me.get("is_enterprise_install"):
        raise Misconfigured(
            "SLACK_BOT_TOKEN is for a whole organisation. Install the app in one workspace, and use "
            "the token of that install."
        )
    if not me.get("bot_id"):
        raise Misconfigured("SLACK_BOT_TOKEN is not a bot's token: use the one that starts with xoxb-.")
    listed = api.scopes
    scopes = None if listed is None else {scope.strip() for scope in listed.split(",")}
    if missing := [scope for scope in NEEDED_SCOPES if scopes is not None and scope not in scopes]:
        raise Misconfigured(
            f"SLACK_BOT_TOKEN lacks {', '.join(missing)}: add that to the app's scopes and reinstall it."
        )
    return Workspace(
        api, me.get("team", ""), me["team_id"], me.get("enterprise_id") or "", me["bot_id"], scopes
    )


async def socket_url(api: Api, app_token: str) -> str | None:
    """Check the app token by asking for a socket. The SDK would retry a bad one for ever, in silence."""
    try:
        return str((await api.send("apps.connections.open", app_token))["url"])
    except Throttled:
        return None
    except Refused as error:
        if error.code not in BAD_TOKEN and error.code != "missing_scope":
            raise
        raise Misconfigured(
            f"Slack rejected SLACK_APP_TOKEN ({error.code}): "
            "make an app-level token (xapp-…) with connections:write under Basic Information."
        ) from None


def examine_scopes(workspace: Workspace) -> list[Finding]:
    if workspace.scopes is None:
        fix = "Compare the app's scopes with the manifest."
        return [Finding("Slack scopes", "Slack did not list them.", "warning", fix=fix)]
    fix = "Add it under OAuth & Permissions and reinstall the app."
    lacking = [
        Finding("Slack scopes", f"Without {scope}, {loss}.", "warning", fix=fix)
        for scope, loss in OPTIONAL_SCOPES.items()
        if scope not in workspace.scopes
    ]
    return lacking or [Finding("Slack scopes", "All granted.")]
