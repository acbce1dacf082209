"""The payloads that Slack sends to an app."""

import time

from sayso_sandbox.slack.state import Click, Workspace
from sayso_sandbox.slack.wire import APP, BOT_USER, TEAM, Json


def interaction(kind: str, click: Click, team: str) -> Json:
    name = click.member.email.partition("@")[0]
    return {
        "type": kind,
        "user": {"id": click.member.id, "username": name, "name": name, "team_id": team},
        "team": {"id": team, "domain": "sandbox"},
        "enterprise": None,
        "is_enterprise_install": False,
        "api_app_id": APP,
        "trigger_id": click.id,
    }


def view(raw: Json, state: Json, team: str) -> Json:
    return {**raw, "state": state, "team_id": team, "app_installed_team_id": team}


def block_actions(
    workspace: Workspace, click: Click, team: str, raw: Json, state: Json, block_id: str, button: Json
) -> Json:
    payload = interaction("block_actions", click, team)
    payload["actions"] = [
        {"action_id": "auto", **button, "block_id": block_id, "action_ts": workspace.new_ts()}
    ]
    if click.source is None:
        return payload | {"container": {"type": "view", "view_id": raw["id"]}, "view": view(raw, state, team)}
    channel = click.source[0].channel
    return payload | {
        "container": {
            "type": "message",
            "message_ts": raw["ts"],
            "channel_id": channel,
            "is_ephemeral": False,
        },
        "channel": {"id": channel, "name": "directmessage"},
        "message": raw,
        "state": state,
        "response_url": _response_url(workspace, click),
    }


def command(workspace: Workspace, click: Click, text: str) -> Json:
    return {
        "command": "/sayso",
        "text": text,
        "user_id": click.member.id,
        "user_name": click.member.email.partition("@")[0],
        "team_id": TEAM,
        "team_domain": "sandbox",
        "channel_id": click.member.channel,
        "channel_name": "directmessage",
        "api_app_id": APP,
        "is_enterprise_install": "false",
        "trigger_id": click.id,
        "response_url": _response_url(workspace, click),
    }


def event(workspace: Workspace, inner: Json) -> Json:
    installation = {"enterprise_id": None, "team_id": TEAM, "user_id": BOT_USER, "is_bot": True}
    return {
        "type": "event_callback",
        "team_id": TEAM,
        "api_app_id": APP,
        "event_id": workspace.new_id("Ev"),
        "event_time": int(time.time()),
        "authorizations": [{**installation, "is_enterprise_install": False}],
        "event": {**inner, "event_ts": workspace.new_ts()},
    }


def _response_url(workspace: Workspace, click: Click) -> str:
    return f"{workspace.url}/slack/respond/{click.id}"
