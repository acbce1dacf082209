"""A person's own page: their inbox, their settings and their leave."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from sayso_bot.delivery import drawing
from sayso_bot.delivery.directory import Directory
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.notices import INBOX, follow_inbox, refresh
from sayso_core.outbox.platform import Interaction, Reply
from sayso_core.people.availability import set_away
from sayso_core.people.errors import FormError
from sayso_core.people.groups import all_groups
from sayso_core.people.person import Person, person
from sayso_core.requests.grants import end_own
from sayso_core.views import inbox, settings
from sayso_core.views.forms import corrected
from sayso_core.views.pages import Reader
from sayso_core.views.standing import END
from sayso_core.views.view import Action, Button, Buttons, Note, View
from sayso_store.queries.outlook import leave_outlook

WORDS = dict.fromkeys(("inbox", "pending", "list", "sayso", "/sayso"), "inbox")
WORDS |= {"settings": "settings", "away": "away", "help": "help"}
STRANGER = "Sayso does not know you as a member here, so nothing was changed."
FORESEE_WITHIN = 1.0
"""Seconds for trying out a leave, which leaves time to answer the click."""


class Inbox:
    VERBS = ("inbox", "say", "settings", "away", "back", END)

    def __init__(
        self, transactions: Transactions, directory: Directory, platforms: list[str], email_digests: bool
    ) -> None:
        self._transactions = transactions
        self._store = transactions.store
        self._directory = directory
        self._platforms = platforms
        self._email_digests = email_digests

    async def respond(self, event: Interaction) -> Reply:
        verb, sent = event.action.verb, event.inputs
        if verb == "say":
            verb, sent = WORDS.get(event.word, ""), None
        known = await self._transactions.run(lambda change: self._identify(change, event, verb))
        if verb in ("", "help"):
            return Reply(view=inbox.help_page() if verb else inbox.pointer())
        if known is None:
            return Reply(STRANGER)
        who, reader = known
        if verb == "inbox":
            return await self._inbox(event, who, reader)
        if verb == END:
            ended = await self._transactions.run(lambda change: end_own(change, who.id, event.action.id))
            said = "Ended. You will be asked again." if ended else "That had already ended."
            return await self._inbox(event, who, reader, [Note((said,), "good")])
        if verb == "back":
            who = await self._save(
                lambda change: set_away(change, who.id, "", who.preferences.deputy, by=who.id)
            )
            return await self._inbox(event, who, reader, [Note(("Welcome back.",), "good")])
        if sent is None:
            return show_form(event, await self._form(verb, who))
        try:
            if verb == "settings":
                return await self._save_settings(who, reader, sent)
            return await self._save_leave(event, who, reader, sent)
        except FormError as mistake:
            return show_form(event, corrected(await self._form(verb, who), sent, mistake.errors))

    def _identify(self, change: Change, event: Interaction, verb: str) -> tuple[Person, Reader] | None:
        if (known := self._directory.identify(change, event)) is None:
            return None
        who = person(change, known[0].id)
        if event.home and verb in ("inbox", "back", END):
            follow_inbox(change, who.id, event.platform, event.home)
        return who, replace(known[1], zone=who.zone(change.setup.zone))

    async def _inbox(
        self, event: Interaction, who: Person, reader: Reader, said: Sequence[Note] = ()
    ) -> Reply:
        view = await drawing.inbox_view(self._store, who, reader)
        view.blocks[:0] = said
        # Where a stored message cannot show it, the inbox opens beside that message.
        return Reply(view=view) if event.shows_view else Reply(dialog=view)

    async def _form(self, verb: str, who: Person) -> View:
        if verb == "away":
            groups = [group.id for group in await self._store.change(all_groups)]
            return settings.away_form(
                who.last_day_away(self._store.now(), self._store.setup.zone), who, groups
            )
        if len(self._platforms) > 1:
            # Before their first card, they may never have been looked up on the platform that it would go to.
            await self._directory.refresh(who.id)
            who = await self._store.change(lambda change: person(change, who.id))
        theirs = [name for name in self._platforms if name in who.platforms()]
        return settings.settings_form(who, theirs, self._email_digests)

    async def _save(self, transaction: Callable[[Change], Person]) -> Person:
        """Change a person's record, and have any inbox that they keep in sight show it."""

        def save(change: Change) -> Person:
            who = transaction(change)
            refresh(change, who.id, INBOX)
            return who

        return await self._transactions.run(save)

    async def _save_settings(self, who: Person, reader: Reader, sent: Mapping[str, str]) -> Reply:
        who = await self._save(
            lambda change: settings.save_settings(change, person(change, who.id), sent, self._platforms)
        )
        reader = replace(reader, zone=who.zone(self._store.setup.zone))
        zone = settings.echo_zone(sent.get("zone", ""), who, reader)
        return _saved("Your settings are saved.", [*zone, *settings.describe(who, reader)])

    async def _save_leave(
        self, event: Interaction, who: Person, reader: Reader, sent: Mapping[str, str]
    ) -> Reply:
        last_day = who.last_day_away(reader.now, self._store.setup.zone)
        deputy, problem = await self._directory.colleague(event, "deputy", kept=who.preferences.deputy)
        if problem:
            raise FormError({"deputy": problem})
        leave = settings.read_leave(who, last_day, sent, deputy)
        # The look-up of the deputy has used some of the time.
        outlook = await leave_outlook(self._store, leave, FORESEE_WITHIN - (self._store.now() - reader.now))
        if form := settings.second_thoughts(settings.away_form(last_day, who), leave, outlook, event.action):
            return show_form(event, corrected(form, sent, {}))
        who = await self._save(lambda change: set_away(change, *leave, by=leave.email))
        what = "Your leave is saved." if leave.last_day else "Your choice of deputy is saved."
        return _saved(f"{what} {outlook.summary()}".strip(), [Note((settings.describe_leave(who, reader),))])


def _saved(what: str, details: list[Note]) -> Reply:
    return Reply(dialog=inbox.saved([Note((what,), "good"), *details]))


def show_form(event: Interaction, form: View) -> Reply:
    """Open a form: in a new message if it was asked for by typing, and otherwise as a dialog."""
    if event.in_place:
        form.blocks.append(Buttons([Button("Back", Action("inbox"))]))
    return Reply(view=form) if event.action.verb == "say" else Reply(dialog=form)
