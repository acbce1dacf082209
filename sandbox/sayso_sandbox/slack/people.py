"""The API methods that find people."""

from sayso_sandbox.slack.state import Workspace
from sayso_sandbox.slack.wire import TEAM, Json, Refusal, flag


def lookup_by_email(workspace: Workspace, args: Json) -> Json:
    email = args["email"].lower()
    if not workspace.exists(email) or workspace.member(email).deleted:
        raise Refusal("users_not_found")
    return {"user": workspace.profile(workspace.member(email))}


def info(workspace: Workspace, args: Json, *, with_email: bool) -> Json:
    if (member := workspace.find_user(args["user"])) is None:
        raise Refusal("user_not_found")
    return {"user": workspace.profile(member, with_email=with_email)}


def user_groups(workspace: Workspace, args: Json) -> Json:
    chat, found = workspace.chat, []
    if not chat.paid:
        raise Refusal("plan_upgrade_required")
    for at, (handle, emails) in enumerate(chat.groups.items()):
        disabled = handle in chat.disabled_groups
        group: Json = {"id": f"S{at:010}", "team_id": TEAM, "handle": handle, "name": handle.title()}
        group["date_delete"] = 1_700_000_000 if disabled else 0
        if flag(args.get("include_users")):
            group["users"] = [workspace.member(email).id for email in emails]
        if not disabled or flag(args.get("include_disabled")):
            found.append(group)
    return {"usergroups": found}


def open_conversation(workspace: Workspace, args: Json) -> Json:
    users = args["users"]
    if (
        member := workspace.find_user(",".join(map(str, users)) if isinstance(users, list) else users)
    ) is None:
        raise Refusal("user_not_found")
    if member.deleted:
        raise Refusal("user_disabled")
    if workspace.person(member).kind == "bot":
        raise Refusal("cannot_dm_bot")
    return {"channel": {"id": member.channel}}
