"""Any payload that a platform vouches for gets an answer, and only a reviewer's changes anything."""

from generated import for_all, one, paths, spoil, typed, values
from hypothesis import strategies as st
from structlog.testing import capture_logs

from sayso_core.people.person import person
from sayso_sandbox import Person
from sayso_sandbox.slack.wire import TEAM
from world import ANA, CY, GUEST

VERBS = one(
    *("approve", "decline", "reply", "answer", "pass", "edit", "page", "card", "show", "file", "turn"),
    *("approve_page", "inbox", "say", "settings", "away", "back", "", "other"),
)
ARGS = one("", "", "0", "1", "-1", "batch", "0.0,1.0", "0.0,0.0", "199.0", "9" * 1400, ".", "a:b")
NAMES = one("text", "email", "field_0", "field_1", "until", "deputy", "time", "zone", "days", "digest", "")
INPUTS = st.none() | st.dictionaries(NAMES, typed, min_size=1, max_size=3)


def slack_click(chat, who, card, action, inputs, elsewhere):
    state = {"values": {f"b{name}": {name: {"value": text}} for name, text in (inputs or {}).items()}}
    body = {"user": {"id": chat.user_id(who)}, "team": {"id": TEAM}}
    if inputs and elsewhere:
        return body | {"type": "view_submission", "view": {"private_metadata": action, "state": state}}
    click = chat.workspace.click(chat.workspace.member(who), None)
    return body | {
        "type": "block_actions",
        "response_url": f"{chat.workspace.url}/slack/respond/{click.id}",
        "actions": [{"action_id": "submit0" if inputs else "button0", "value": action}],
        "container": {"type": "message", "channel_id": f"D{chat.user_id(who)[1:]}", "message_ts": card.id},
        "state": state,
    }


def teams_click(chat, who, card, action, inputs, elsewhere):
    typed_in = {f"f1_{name}": text for name, text in (inputs or {}).items()}
    data = {"action": action, "inputs": ",".join(typed_in), **typed_in}
    if elsewhere:
        return {"type": "message", "replyToId": card.id, "value": data}
    value = {"action": {"data": data}}
    return {"type": "invoke", "name": "adaptiveCard/action", "replyToId": card.id, "value": value}


async def test_any_click_is_answered_and_only_a_reviewers_counts(world):
    chat, slack = world.chat, world.chat.name == "slack"
    world.sandbox.slack.mode = "http"
    await world.restart()
    payload, subjects = {"amount": 12, "tags": ["a"]}, {}

    async def subject(kind):
        """An open request or batch of Ana's, and its card."""
        if kind not in subjects:
            before = len(chat.messages(ANA))
            if kind == "batch":
                made = await world.sayso.batch("Renewals", [payload, {"amount": 13}], run=str(before))
            else:
                options = {"editable": list(payload), "run": str(before)}
                made = await world.sayso.submit("Refund", payload, **options)
            subjects[kind] = made, await world.next_message(ANA, before)
        return subjects[kind]

    async def state(made):
        requests = [await world.request(ticket) for ticket in getattr(made, "tickets", [made])]
        return [(request.verdict, request.revision, request.holders()) for request in requests]

    async def check(example):
        damage, who, kind, verb, own_id, revision, arg, inputs, elsewhere = example
        made, card = await subject(kind)
        before = await state(made)
        action = f"{verb}:{made.id if own_id else arg[:1]}:{revision}:{arg}"
        body = (slack_click if slack else teams_click)(chat, who, card, action, inputs, elsewhere)
        body = spoil(body, *damage) if damage else body
        with capture_logs() as logs:
            if slack:
                answered = await chat.send(body)
            else:
                status = await chat.send(who, body)
                # An old client's dialog replaces the card, which is in nobody's chat but Ana's.
                answered = status == 200 or (status == 503 and elsewhere and who != ANA)
        assert answered or damage
        assert [line for line in logs if line["log_level"] == "error"] == []
        assert all("(" in line["error"] for line in logs if line["event"] == "teams_activity_failed")
        assert await world.store.change(lambda change: person(change, who))
        if await state(made) != before:
            assert who == ANA
            del subjects[kind]
        await world.store.change(lambda change: come_back(change, who))

    def come_back(change, who):
        found = person(change, who)
        if found.away(change.now) or found.preferences.cards != "each":
            found.preferences.away_until, found.preferences.cards = None, "each"
            change.put(found)
            subjects.clear()

    people, kinds = one(ANA, ANA, ANA, CY, GUEST), one("request", "request", "batch")
    damages = st.booleans().flatmap(lambda whole: st.none() if whole else st.tuples(paths, values))
    mostly = one(True, True, True, False)
    cases = st.tuples(damages, people, kinds, VERBS, mostly, one(0, 0, 1), ARGS, INPUTS, st.booleans())
    await for_all(80, cases, check)
    await world.settled()
    # What the bot says in return to a made-up message or trigger is refused, and rightly.
    chat.rejected.clear()


async def test_typed_deputy_that_only_python_takes_for_an_address_does_not_lock_anyone_out(slack_world):
    chat = slack_world.chat
    chat.people["²@example.com"] = Person("²@example.com", "Two")
    await slack_world.fill(
        await chat.inbox(ANA), "Away…", {"Or an email address or @group": "²@example.com"}, "Save"
    )
    ticket, card = await slack_world.ask()
    await chat.press(card, "Approve")
    assert await ticket.wait(5)
