"""The API methods that post, edit and read messages, and the response URL."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from sayso_sandbox.slack import limits
from sayso_sandbox.slack.screens import Parsing, message_screen
from sayso_sandbox.slack.state import RESPONSE_URL_SECONDS, Click, Member, Workspace, as_ts
from sayso_sandbox.slack.wire import APP, BOT, BOT_USER, TEAM, Json, Refusal, flag

AUTHOR = {"type": "message", "user": BOT_USER, "bot_id": BOT, "app_id": APP, "team": TEAM}


def post(workspace: Workspace, args: Json) -> Json:
    member = workspace.find(args["channel"])
    if member is None or member.deleted:
        raise Refusal("channel_not_found")
    if workspace.person(member).kind == "bot":
        raise Refusal("cannot_dm_bot")
    message = _content(workspace, args)
    warning = _attach_metadata(workspace, args, message)
    append(workspace, member, message, _parsing(args), args.get("thread_ts"))
    return {"channel": member.channel, "ts": message["ts"], "message": message, **warning}


def append(workspace: Workspace, member: Member, message: Json, parsing: Parsing, thread: str | None) -> None:
    message["ts"] = workspace.new_ts()
    if thread in member.messages:
        message["thread_ts"] = thread
    else:
        member.timeline.append(message["ts"])
    _store(workspace, member, message, parsing)


def update(workspace: Workspace, args: Json) -> Json:
    member = _conversation(workspace, args["channel"])
    if (current := member.messages.get(args["ts"])) is None:
        raise Refusal("message_not_found")
    old = current.raw
    message: Json = {key: old[key] for key in ("ts", "thread_ts", "metadata", "files") if key in old}
    message |= _content(workspace, args)
    # This method has no switch for formatting or previews, and its `parse` defaults to "client".
    posted = member.parsing[old["ts"]]
    automatic = args.get("parse") != "none"
    parsing = Parsing(True, automatic, automatic or flag(args.get("link_names")), posted.unfurl)
    if args.get("text") is None:
        message["text"] = old["text"]
        parsing = parsing._replace(formatting=posted.formatting)
    limits.check_update(old, message)
    warning = _attach_metadata(workspace, args, message)
    if reused := limits.reused_block_ids(old, message):
        workspace.chat.rejected.append(f"chat.update: a changed block needs a new block_id: {reused}")
    message["edited"] = {"user": BOT, "ts": workspace.new_ts()}
    _store(workspace, member, message, parsing)
    return {
        "channel": member.channel,
        "ts": old["ts"],
        "text": message["text"],
        "message": message,
        **warning,
    }


def post_ephemeral(workspace: Workspace, args: Json) -> Json:
    member = workspace.find(args["channel"])
    if member is None:
        raise Refusal("channel_not_found")
    if member.id != args["user"] or member.deleted:
        raise Refusal("user_not_in_channel")
    # Nothing ties this call to one click, and the person sees it whichever they are waiting on.
    notify(workspace, member, args, member.waiting)
    return {"message_ts": workspace.new_ts()}


def notify(workspace: Workspace, member: Member, args: Json, clicks: Iterable[Click]) -> None:
    """Show an ephemeral message."""
    message = {**_content(workspace, args), "ts": ""}
    zone = workspace.person(member).zone
    text = message_screen(member.channel, member.email, zone, message, _parsing(args)).text
    member.notices.append(text)
    for click in clicks:
        click.notices += (text,)
    workspace.chat.changed()


def respond(workspace: Workspace, args: Json) -> Json:
    click = workspace.clicks.get(args["click"])
    if click is None or workspace.chat.clock() - click.at > RESPONSE_URL_SECONDS:
        raise Refusal("expired_url", "a response_url lasts 30 minutes")
    if click.responses >= 5:
        raise Refusal("used_url", "a response_url works 5 times")
    click.responses += 1
    if click.source and flag(args.get("delete_original")):
        owner, ts = click.source
        if owner.messages.pop(ts, None) and ts in owner.timeline:
            owner.timeline.remove(ts)
        workspace.chat.changed()
    elif click.source and flag(args.get("replace_original"), default=True):
        # A reply that does not say otherwise takes the place of the message that was clicked.
        update(workspace, {**args, "channel": click.source[0].channel, "ts": click.source[1]})
    elif args.get("response_type") == "in_channel":
        post(workspace, {**args, "channel": (click.source[0] if click.source else click.member).channel})
    else:
        notify(workspace, click.member, args, [click])
    return {}


def history(workspace: Workspace, args: Json) -> Json:
    member = _conversation(workspace, args["channel"])
    timeline, inclusive = member.timeline, flag(args.get("inclusive"))
    start, end = 0, len(timeline)
    if args.get("oldest"):
        start = (bisect_left if inclusive else bisect_right)(
            timeline, _ts(args["oldest"], "invalid_ts_oldest")
        )
    if args.get("latest"):
        end = (bisect_right if inclusive else bisect_left)(timeline, _ts(args["latest"], "invalid_ts_latest"))
    if args.get("cursor"):
        end = bisect_left(timeline, _ts(args["cursor"].removeprefix("before:"), "invalid_cursor"))
    limit = str(args.get("limit") or 100)
    if not limit.isdecimal() or not 0 < int(limit) <= 999:
        raise Refusal("invalid_arguments", "limit must be from 1 to 999")
    first = max(start, end - int(limit))
    page = [member.messages[ts].raw for ts in reversed(timeline[first:end])]
    if not flag(args.get("include_all_metadata")):
        page = [{key: value for key, value in message.items() if key != "metadata"} for message in page]
    cursor = f"before:{timeline[first]}" if first > start else ""
    return {"messages": page, "has_more": bool(cursor), "response_metadata": {"next_cursor": cursor}}


def _ts(value: str | float, error: str) -> str:
    try:
        return as_ts(round(float(value) * 1_000_000))
    except (ValueError, TypeError, OverflowError):
        raise Refusal(error, f"{value!r} is not a position in the history") from None


def _conversation(workspace: Workspace, channel: str) -> Member:
    if not channel.startswith("D"):
        raise Refusal("channel_not_found", "channel must be the DM's own id, which starts with D")
    if (member := workspace.find(channel)) is None:
        raise Refusal("channel_not_found")
    return member


def _content(workspace: Workspace, args: Json) -> Json:
    text, blocks = args.get("text") or "", args.get("blocks")
    if args.get("attachments") or args.get("markdown_text"):
        raise Refusal("invalid_arguments", "the stand-in draws only text and blocks")
    if len(text) > limits.POST_TEXT:
        workspace.chat.rejected.append(f"text of {len(text)} characters was cut at {limits.POST_TEXT}")
        text = text[: limits.POST_TEXT]
    if blocks is not None and blocks != []:
        limits.check_blocks(blocks)
        return {**AUTHOR, "text": text, "blocks": blocks}
    if not text.strip():
        raise Refusal("no_text", "a message needs text or blocks")
    return {**AUTHOR, "text": text}


def _attach_metadata(workspace: Workspace, args: Json, message: Json) -> Json:
    """Put valid metadata on a message. Returns the warning to add to the answer, if any."""
    metadata = args.get("metadata")
    if metadata == {}:
        message.pop("metadata", None)
    elif metadata is not None:
        if not limits.metadata_is_kept(metadata):
            workspace.chat.rejected.append(f"metadata ignored: bad event_type {metadata['event_type']!r}")
            warning = "invalid_metadata_schema"
            return {"warning": warning, "response_metadata": {"warnings": [warning]}}
        message["metadata"] = metadata
    return {}


def _parsing(args: Json) -> Parsing:
    return Parsing(
        formatting=flag(args.get("mrkdwn"), default=True),
        links=args.get("parse") != "none",
        names=args.get("parse") == "full" or flag(args.get("link_names")),
        unfurl=flag(args.get("unfurl_links"), default=True) or flag(args.get("unfurl_media"), default=True),
    )


def _store(workspace: Workspace, member: Member, message: Json, parsing: Parsing) -> None:
    screen = message_screen(member.channel, member.email, workspace.person(member).zone, message, parsing)
    member.messages[message["ts"]] = screen
    member.parsing[message["ts"]] = parsing
    workspace.chat.changed(screen)
