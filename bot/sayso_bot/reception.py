"""What the adapters call when a person does something."""

import asyncio
from dataclasses import replace

import structlog
from redis.exceptions import RedisError

from sayso_bot import lists
from sayso_bot.calls import Calls
from sayso_bot.desk import Desk
from sayso_bot.directory import Directory
from sayso_bot.logs import where
from sayso_core import inbox, people, preferences
from sayso_core.answering import NOT_YOURS, Mistake, may_read
from sayso_core.asking import file_name
from sayso_core.change import Change
from sayso_core.chat import Account, ChatError, File, Interaction, Reply
from sayso_core.clicks import BATCH_VERBS, Click
from sayso_core.forms import corrected
from sayso_core.pages import Reader
from sayso_core.people import Login, Person
from sayso_core.request import Request
from sayso_core.view import Action, Button, Buttons
from sayso_store.pacing import Wait

log = structlog.get_logger()

PATIENCE = 2.0
PERSONAL_VERBS = ("inbox", "say", "settings", "away", "back")
INBOX_WORDS = {"inbox", "pending", "list", "settings", "away", "sayso", "/sayso"}
NOT_STORED = "Your answer could not be saved just now. If the card keeps its buttons, please try again."
STRANGER = "Sayso does not know you as a member here, so nothing was changed."


class Reception:
    def __init__(self, desk: Desk, calls: Calls, directory: Directory, email_digests: bool) -> None:
        self._desk = desk
        self._store = desk.store
        self._platforms = calls.platforms
        self._directory = directory
        self._email_digests = email_digests

    async def interact(self, interaction: Interaction) -> Reply:
        try:
            async with asyncio.timeout(PATIENCE):
                if interaction.action.verb in PERSONAL_VERBS:
                    return await self._personal(interaction)
                if interaction.action.verb == "file":
                    return await self._file(interaction)
                return await self._click(interaction)
        except Exception as error:
            expected = isinstance(error, RedisError | TimeoutError)
            log.error("click_not_stored", error=type(error).__name__ if expected else where(error))
            return Reply(NOT_STORED)

    async def knows(self, platform: str, user: str) -> bool:
        seen = _member(self._store.peek(), platform, user)
        return bool(seen or await self._store.change(lambda change: _member(change, platform, user)))

    async def learn(self, account: Account) -> None:
        await self._desk.act(lambda change: people.learn(change, account))

    async def forget(self, platform: str, user: str, reason: str) -> None:
        await self._desk.act(lambda change: people.lose(change, platform, user, reason))

    def _identify(self, change: Change, event: Interaction) -> tuple[Person, Reader] | None:
        who = _member(change, event.platform, event.user)
        if who is None:
            return None
        account = who.reach[event.platform].account
        assert account
        if (event.zone or account.zone, event.via or account.via) != (account.zone, account.via):
            people.learn(
                change, replace(account, zone=event.zone or account.zone, via=event.via or account.via)
            )
        return who, Reader(
            who.id, who.zone(change.rules.zone), change.now, self._platforms[event.platform].weigh
        )

    async def _click(self, event: Interaction) -> Reply:
        action = event.action
        problem = (
            await self._cannot_take((event.inputs or {}).get("email", "")) if action.verb == "pass" else None
        )

        def respond(change: Change) -> Reply:
            if known := self._identify(change, event):
                return Click(change, event, known[1], problem).respond()
            if request := change.get(Request, action.id):
                details = {"user": event.user, "platform": event.platform, "verb": action.verb[:20]}
                request.log(change, "click_refused", reason=NOT_YOURS, **details)
            return Reply(NOT_YOURS)

        kind = "batch" if action.verb in BATCH_VERBS else "request"
        return await self._desk.act(respond, f"{kind}:{action.id}", urgent=True)

    async def _cannot_take(self, typed: str, even_if_away: bool = False) -> str | None:
        """Why a colleague cannot be handed anything. Checked first, so that a typo loses no request."""
        try:
            email = preferences.read_email(typed, "")
            who, problem = await asyncio.wait_for(self._directory.problem(email), PATIENCE * 0.6)
        except Mistake:
            return None
        except (ChatError, Wait, TimeoutError):
            return "That address could not be checked just now. Please try again."
        problem = problem or ("is away" if who.away(self._store.now()) and not even_if_away else None)
        return problem and f"{email} {problem}."

    async def _file(self, event: Interaction) -> Reply:
        def entitled(change: Change) -> dict[str, str]:
            known, request = self._identify(change, event), change.get(Request, event.action.id)
            allowed = known and request and may_read(change, request, known[0].id)
            return (
                {str(at): file.name for at, file in enumerate(request.ask.attachments)}
                if allowed and request
                else {}
            )

        name = (await self._desk.act(entitled)).get(event.action.arg)
        data = name and await self._store.file(file_name(event.action.id, int(event.action.arg)))
        return Reply(file=File(name, data)) if name and data else Reply("This file is not available to you.")

    async def _personal(self, event: Interaction) -> Reply:
        verb, sent = event.action.verb, event.inputs
        if verb == "say" and (sent or {}).get("text", "").strip().lower() not in INBOX_WORDS:
            await self._desk.act(lambda change: self._identify(change, event))
            return Reply(view=inbox.pointer())
        problem = await self._cannot_take(sent.get("deputy", ""), True) if verb == "away" and sent else None
        result = await self._desk.act(lambda change: self._adjust(change, event, problem))
        if isinstance(result, Reply):
            return result
        skip = int(event.action.arg[:5]) if event.action.arg.isdigit() else 0
        view = await lists.inbox_view(self._store, *result, skip)
        # Where a stored message cannot show it, the inbox opens beside that message.
        return Reply(view=view) if event.shows_view else Reply(dialog=view)

    def _adjust(
        self, change: Change, event: Interaction, problem: str | None
    ) -> Reply | tuple[Person, Reader]:
        """Save a person's settings, or give them the form. Otherwise says whose inbox to draw."""
        known = self._identify(change, event)
        if known is None:
            return Reply(STRANGER)
        who = people.person(change, known[0].id)
        verb, sent, errors = event.action.verb, event.inputs, dict[str, str]()
        if verb == "back":
            preferences.set_away(change, who.id, "", who.preferences.deputy, by=who.id)
        if verb not in ("settings", "away"):
            return who, known[1]
        try:
            if sent is not None and verb == "settings":
                preferences.save_settings(change, who, sent, list(self._platforms))
            elif sent is not None:
                deputy = (
                    preferences.read_email(sent["deputy"], "deputy")
                    if sent.get("deputy", "").strip()
                    else None
                )
                if problem:
                    raise Mistake({"deputy": problem})
                preferences.set_away(change, who.id, sent.get("until", ""), deputy, by=who.id)
        except Mistake as mistake:
            errors = mistake.errors
        if sent is not None and not errors:
            return who, replace(known[1], zone=who.zone(change.rules.zone))
        settings = preferences.settings_form(who, list(self._platforms), self._email_digests)
        form = settings if verb == "settings" else preferences.away_form(who)
        if event.shows_view and event.message:
            form.blocks.append(Buttons([Button("Back", Action("inbox"))]))
        return Reply(dialog=corrected(form, sent or {}, errors))


def _member(change: Change, platform: str, user: str) -> Person | None:
    """The person behind an account, unless it has been deactivated or has become a guest's."""
    login = change.look(Login, f"{platform}:{user}")
    who = change.look(Person, login.email) if login else None
    reach = who.reach.get(platform) if who else None
    return who if reach and reach.account and reach.account.user == user and not reach.problem else None
