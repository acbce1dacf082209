"""Marking someone as away, back or gone. That moves requests for good, so addresses are checked first."""

from sayso_bot.operating.lookups import connected
from sayso_bot.storage import Storage
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.notices import INBOX, refresh
from sayso_core.people.availability import Leave, set_away
from sayso_core.people.errors import FormError, read_email, read_party
from sayso_core.people.groups import groups_of, is_group
from sayso_core.people.identity import set_removed
from sayso_core.people.person import Person, person
from sayso_core.policy.in_force import in_force
from sayso_core.requests.foresight import Outlook
from sayso_store.pacing import Wait
from sayso_store.queries.outlook import leave_outlook


async def begin(
    storage: Storage, typed: str, until: str, typed_deputy: str, anyway: bool
) -> tuple[Person, Outlook]:
    """Mark someone as away. Without a deputy here, the one that they have named stays.

    Leave that would end requests is refused, unless it is wanted `anyway`.
    """
    store, email = storage.store, read_email(typed, "email")
    deputy = read_party(typed_deputy, "deputy") if typed_deputy else None

    def unconfirmed(change: Change) -> list[str]:
        # Someone who can no longer be reached can still be given a deputy, but cannot be one.
        unknown = [] if person(change, email).reach else [email]
        return (
            [*unknown, deputy]
            if deputy and not is_group(deputy) and not person(change, deputy).platforms()
            else unknown
        )

    if emails := await store.change(unconfirmed):
        await _look_up(storage, emails)
    who = await store.change(lambda change: person(change, email))
    leave = Leave(who.id, until, deputy or who.preferences.deputy)
    outlook = await leave_outlook(store, leave)
    if outlook.endings() and not anyway:
        advice = "Nothing was changed. Name a --deputy who is present, or pass --yes."
        raise FormError({"until": f"{outlook.deputy_away} {outlook.endings()} {advice}".strip()})
    return await storage.transactions.run(lambda change: _mark(change, leave)), outlook


def known(change: Change, typed: str) -> Person:
    """The person with the address that an operator typed."""
    email = read_email(typed, "email")
    if change.get(Person, email) is None:
        raise FormError({"email": f"{email} is not on record. `sayso people list` shows who is."})
    return person(change, email)


def end(change: Change, typed: str) -> tuple[Person, bool]:
    """End someone's leave. Returns them, and whether they were away."""
    who = known(change, typed)
    if was_away := who.away(change.now):
        _mark(change, Leave(who.id, "", who.preferences.deputy))
    return who, was_away


async def remove(transactions: Transactions, typed: str) -> tuple[Person, int]:
    """Mark someone as having left. Returns them, and how many requests waited for them."""

    def mark(change: Change) -> tuple[Person, int]:
        email, gates = read_email(typed, "email"), in_force(change).file.gates.values()
        # The rules may name someone who has never had a card.
        if not (groups_of(change, email) or any(email in gate.parties() for gate in gates)):
            known(change, email)
        who = set_removed(change, email, True)
        return who, change.sizes([f"waiting:reviewer:{who.id}"])[0]

    return await transactions.run(mark)


def restore(change: Change, typed: str) -> tuple[Person, bool]:
    """Let a leaver answer again. Returns them, and whether they had left."""
    who = known(change, typed)
    return (set_removed(change, who.id, False), True) if who.removed else (who, False)


def _mark(change: Change, leave: Leave) -> Person:
    refresh(change, leave.email, INBOX)
    return set_away(change, *leave, by="operator")


async def _look_up(storage: Storage, emails: list[str]) -> None:
    async with connected(storage.settings, storage.store) as (directory, _):
        for email in emails:
            try:
                _, problem = await directory.problem(email)
            except Wait:
                raise FormError({"email": f"{email} cannot be looked up just now. Try again."}) from None
            if problem:
                raise FormError({"email": f"{email} {problem}, so nothing was changed. Check the address."})
