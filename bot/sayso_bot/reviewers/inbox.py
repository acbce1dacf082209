"""A person's own page: their inbox, their settings and their leave."""

from collections.abc import Mapping
from dataclasses import replace

from sayso_bot.delivery import drawing
from sayso_bot.delivery.directory import Directory
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.notices import follow_inbox
from sayso_core.outbox.platform import Interaction, Reply
from sayso_core.people.availability import set_away
from sayso_core.people.errors import FormError
from sayso_core.people.person import Person, person
from sayso_core.views import inbox
from sayso_core.views.forms import corrected
from sayso_core.views.pages import Reader
from sayso_core.views.settings import away_form, read_email, save_settings, settings_form
from sayso_core.views.view import Action, Button, Buttons

WORDS = {"inbox", "pending", "list", "settings", "away", "sayso", "/sayso"}
STRANGER = "Sayso does not know you as a member here, so nothing was changed."


class Inbox:
    VERBS = ("inbox", "say", "settings", "away", "back")

    def __init__(
        self, transactions: Transactions, directory: Directory, platforms: list[str], email_digests: bool
    ) -> None:
        self._transactions = transactions
        self._directory = directory
        self._platforms = platforms
        self._email_digests = email_digests

    async def respond(self, event: Interaction) -> Reply:
        verb, sent, problem = event.action.verb, event.inputs or {}, None
        if verb == "say" and sent.get("text", "").strip().lower() not in WORDS:
            await self._transactions.run(lambda change: self._directory.identify(change, event))
            return Reply(view=inbox.pointer())
        if verb == "away":
            problem = await self._directory.cannot_take(sent.get("deputy", ""), even_if_away=True)
        result = await self._transactions.run(lambda change: self._adjust(change, event, problem))
        if isinstance(result, Reply):
            return result
        view = await drawing.inbox_view(self._transactions.store, *result)
        # Where a stored message cannot show it, the inbox opens beside that message.
        return Reply(view=view) if event.shows_view else Reply(dialog=view)

    def _adjust(
        self, change: Change, event: Interaction, problem: str | None
    ) -> Reply | tuple[Person, Reader]:
        """Save a person's settings, or give them the form. Otherwise says whose inbox to draw."""
        known = self._directory.identify(change, event)
        if known is None:
            return Reply(STRANGER)
        who, verb = person(change, known[0].id), event.action.verb
        if verb in ("settings", "away") and event.inputs is None:
            return self._form(event, who, {})
        try:
            if verb == "back":
                set_away(change, who.id, "", who.preferences.deputy, by=who.id)
            elif verb == "away":
                _go_away(change, who, event.inputs or {}, problem)
            elif verb == "settings":
                save_settings(change, who, event.inputs or {}, self._platforms)
        except FormError as mistake:
            return self._form(event, who, mistake.errors)
        if event.home:
            follow_inbox(change, who.id, event.platform, event.home)
        return who, replace(known[1], zone=who.zone(change.setup.zone))

    def _form(self, event: Interaction, who: Person, errors: dict[str, str]) -> Reply:
        if event.action.verb == "settings":
            form = settings_form(who, self._platforms, self._email_digests)
        else:
            form = away_form(who)
        if event.in_place:
            form.blocks.append(Buttons([Button("Back", Action("inbox"))]))
        return Reply(dialog=corrected(form, event.inputs or {}, errors))


def _go_away(change: Change, who: Person, sent: Mapping[str, str], problem: str | None) -> None:
    typed = sent.get("deputy", "").strip()
    deputy = read_email(typed, "deputy") if typed else None
    if problem:
        raise FormError({"deputy": problem})
    set_away(change, who.id, sent.get("until", ""), deputy, by=who.id)
