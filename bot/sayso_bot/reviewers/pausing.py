"""Pausing from the chat."""

from sayso_bot.delivery.directory import Directory
from sayso_bot.reviewers.inbox import show_form
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.notices import INBOX, refresh
from sayso_core.outbox.platform import Interaction, Reply
from sayso_core.people.errors import FormError
from sayso_core.policy.in_force import in_force
from sayso_core.views import pausing
from sayso_core.views.forms import corrected
from sayso_store import agents

WORDS = ("pause", "stop")


def wants_pause(event: Interaction) -> bool:
    return event.action.verb == pausing.VERB or event.word in WORDS


async def respond(transactions: Transactions, directory: Directory, event: Interaction) -> Reply:
    """Show an operator the form, or pause as it says."""
    sent = None if event.action.verb == "say" else event.inputs
    known_agents = [agent.id for agent in await agents.everyone(transactions.store)]

    def act(change: Change) -> Reply:
        known = directory.identify(change, event)
        if not (known and pausing.is_operator(change, known[0].id)):
            return Reply(pausing.NOT_AN_OPERATOR)
        form = pausing.pause_form(in_force(change), known_agents)
        if sent is None:
            return show_form(event, form)
        try:
            made = pausing.submit_pause(change, known[0].id, sent)
        except FormError as mistake:
            return show_form(event, corrected(form, sent, mistake.errors))
        refresh(change, known[0].id, INBOX)
        return Reply(dialog=pausing.paused_page(made))

    return await transactions.run(act)
