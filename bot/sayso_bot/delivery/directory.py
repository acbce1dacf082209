"""Finding people on the chat platforms, and knowing who is behind an account."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sayso_bot.delivery.calls import Calls
from sayso_core.change import Change
from sayso_core.outbox.platform import ChatError, Interaction, Unreachable
from sayso_core.people.errors import FormError, read_party
from sayso_core.people.groups import all_groups, is_group
from sayso_core.people.identity import heard_since, learn, lose, member, miss
from sayso_core.people.person import Account, Person, name_of, person, whois
from sayso_core.people.reach import Find, Lookups, accounts
from sayso_core.protocol.decision import Reviewer
from sayso_core.requests.assign import MAX_HANDOVERS
from sayso_core.requests.close import instant
from sayso_core.requests.coverage import group_as_reviewer
from sayso_core.text import when
from sayso_core.transaction import apply
from sayso_core.views.forms import Colleague
from sayso_core.views.pages import Reader
from sayso_core.views.view import PICKED
from sayso_store.pacing import Wait
from sayso_store.store import Store

CHECK_WITHIN = 1.2
"""Seconds for looking up a typed address, which leaves time to answer the click."""


class Directory:
    def __init__(self, store: Store, calls: Calls) -> None:
        self._store = store
        self._calls = calls
        self._running: dict[tuple[str, str], asyncio.Task[str | None]] = {}

    def identify(self, change: Change, event: Interaction) -> tuple[Person, Reader] | None:
        """The person behind an interaction. Records a change of their time zone or address."""
        who = member(change, event.platform, event.user)
        if who is None:
            return None
        account = who.reach[event.platform].account
        assert account
        zone, via = event.zone or account.zone, event.via or account.via
        if (zone, via) != (account.zone, account.via):
            learn(change, replace(account, zone=zone, via=via))
        platform, setup = self._calls.platforms[event.platform], change.setup
        return who, Reader(
            who.id,
            who.zone(setup.zone),
            change.now,
            platform.weigh,
            dialog_share=platform.dialog_share,
            name=partial(name_of, change),
            link_hosts=setup.link_hosts,
        )

    async def colleague(self, event: Interaction, input: str, kept: str | None = None) -> Colleague:
        """Whom a form's picker or line names, if anyone. Checked first, so that a typo loses no request.

        `kept` is what the line held at first, which a pick replaces.
        """
        sent = event.inputs or {}
        typed, picked = sent.get(input, "").strip(), sent.get(input + PICKED, "")
        try:
            party = read_party(typed, input) if typed else ""
            async with asyncio.timeout(CHECK_WITHIN):
                if picked:
                    email = await self._picked(event.platform, picked[:100])
                    if party not in ("", kept, email):
                        return Colleague(problem="Pick someone or type a name, but not both.")
                    party = email
                if is_group(party):
                    known = any(group.id == party for group in await self._store.change(all_groups))
                    return Colleague(party, None if known else f"There is no group {party}.")
                problem = (await self.problem(party))[1] if party else None
        except FormError as mistake:
            return Colleague(problem=mistake.errors[input])
        except Unreachable as unreachable:
            return Colleague(problem=f"That person {unreachable}.")
        except (ChatError, Wait, TimeoutError):
            return Colleague(problem="That person could not be checked just now. Please try again.")
        return Colleague(party, problem and f"{party} {problem}.")

    async def _picked(self, platform: str, user: str) -> str:
        """The address of a picked account. A picker also offers guests and bots, who raise `Unreachable`."""
        if who := await self._store.change(lambda change: member(change, platform, user)):
            return who.id
        find = partial(self._calls.platforms[platform].find_picked, user)
        account = await self._calls.make(platform, "find", "", find)
        return (await self._store.change(lambda change: apply(change, partial(learn, account=account)))).id

    async def refresh(self, email: str) -> None:
        """Look someone up wherever that is due, if it can be done quickly."""
        with suppress(ChatError, Wait, TimeoutError):
            await asyncio.wait_for(self.problem(email), CHECK_WITHIN)

    async def find(self, step: Find, lookups: Lookups) -> None:
        """Look someone up and note the result. Requests for the same newcomer share one call."""
        key = step.email, step.platform
        lookups.asked.add(key)
        if key not in self._running:
            task = self._running[key] = asyncio.create_task(self._look_up(step, dict(lookups.missed)))
            task.add_done_callback(
                lambda done: (self._running.pop(key), done.cancelled() or done.exception())
            )
        if problem := await asyncio.shield(self._running[key]):
            lookups.missed[key] = problem

    async def _look_up(self, step: Find, missed: dict[tuple[str, str], str]) -> str | None:
        platform = self._calls.platforms[step.platform]
        before = await self._store.change(lambda change: whois(change, step.email))

        async def find() -> Account:
            known = before.account(step.platform)
            return await (platform.recheck(known) if known else platform.find(step.email))

        try:
            account = await self._calls.make(step.platform, "find", "", find)
        except Unreachable as unreachable:
            problem = str(unreachable)
            return await self._store.change(lambda change: _note_miss(change, step, before, problem))

        def note(change: Change) -> bool:
            who = learn(change, account)
            for (email, elsewhere), problem in missed.items():
                if email == who.id and elsewhere != step.platform and not who.account(elsewhere):
                    miss(change, who, elsewhere, problem)
            # An alias is not taken from someone who has an account of their own under it.
            return person(change, step.email).id == who.id

        known = await self._store.change(lambda change: apply(change, note))
        return None if known else f"is known to {step.platform.capitalize()} as {account.email}"

    async def problem(self, email: str) -> tuple[Person, str | None]:
        """The person, and why they cannot be reached. Raises `Outage` or `Wait` if unsure."""
        lookups = Lookups()
        while True:
            who = await self._store.change(lambda change: person(change, email))
            found = accounts(self._store.now(), who, self._calls.memory, lookups)
            if not isinstance(found, Find):
                return who, found if isinstance(found, str) else None
            again = (found.email, found.platform) in lookups.asked
            try:
                await self.find(found, lookups)
            except (ChatError, Wait):
                if again:
                    raise

    async def reviewer(self, email: str) -> Reviewer:
        """Whether this person or a deputy of their own would get a card now. A gate's deputy is left out."""
        if is_group(email):
            return await self._store.change(lambda change: group_as_reviewer(change, email))
        who, problem = await self.problem(email)
        away, wishes = who.away(self._store.now()), who.preferences
        reason = f"{email} {problem or ('is away' if away else 'is reachable')}"
        stand_in, seen = who, {who.id}
        covered, absent = not (problem or away), [] if problem else [who]
        while not covered and stand_in.preferences.deputy and len(seen) <= MAX_HANDOVERS:
            if is_group(deputy := stand_in.preferences.deputy):
                stand_in, covered = Person(id=deputy), (await self.reviewer(deputy)).covered
                break
            stand_in, trouble = await self.problem(deputy)
            if stand_in.id in seen:
                break
            seen.add(stand_in.id)
            covered = not (trouble or stand_in.away(self._store.now()))
            absent += [] if trouble else [stand_in]
        if problem or away:
            reason += f"; {stand_in.id} would get the card" if covered else ", and no deputy covers for them"
        elif (begins := who.opening(now := self._store.now(), self._store.setup.zone)) and begins > now:
            reason += f", and outside their hours until {when(begins)}"
        if absent and not covered:
            back = when(min(each.preferences.away_until or 0 for each in absent))
            reason += f" now. A request waits if its deadline is after {back}, and is otherwise undeliverable"
        until = instant(wishes.away_until) if away and wishes.away_until else None
        return Reviewer(
            email=who.id,
            reachable=not problem,
            away=away,
            away_until=until,
            deputy=wishes.deputy,
            covered=covered,
            reason=reason + ".",
        )


def _note_miss(change: Change, step: Find, before: Person, problem: str) -> str | None:
    if heard_since(change, before, step.platform):
        return None
    who = change.get(Person, step.email)
    if who is None:
        # Nobody is put on record merely because an agent named them.
        return problem
    if account := who.account(step.platform):
        # They were reachable until now, so what already waits for them must move on too.
        lose(change, step.platform, account.user, problem)
        return problem
    reach = who.reach.get(step.platform)
    # "Has removed the app" says more than the look-up that follows it.
    problem = reach.problem if reach and reach.account and reach.problem else problem
    miss(change, who, step.platform, problem)
    return problem
