"""A round of the group check: poll the sources, then look up the members who are new."""

import asyncio
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

import structlog

from sayso_bot.delivery.directory import Directory
from sayso_bot.groups.sources import Polled, Sources, take_answer
from sayso_bot.tasks import Tasks
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.platform import ChatError, Misconfigured, Rate
from sayso_core.people.groups import Group, all_groups
from sayso_core.people.identity import learn
from sayso_core.people.membership import GroupCheck, group_check, note_lookups
from sayso_core.people.person import Person, whois
from sayso_store.pacing import Wait

log = structlog.get_logger()
POLL_EVERY = 20
LOOK_UP_WITHIN = 10
LEASE = 30
RETRY_AFTER = 3600
"""Seconds after which a member, or a zone, that was not found is looked for again."""
AT_ONCE = 6
# Half of what Slack allows. The rest is for the people to whom cards are going.
_LOOK_UPS = Rate("groups:look-up", ((8, 19.5),))


@dataclass
class Round:
    """What one round has found out so far."""

    check: GroupCheck
    found: set[str] = field(default_factory=set)
    zones_refused: bool = False


class GroupChecks:
    def __init__(self, transactions: Transactions, directory: Directory, sources: Sources) -> None:
        self.tasks = Tasks()
        self._transactions = transactions
        self._store = transactions.store
        self._directory = directory
        self._sources = sources
        self._zone_failed: set[str] = set()

    async def begin(self) -> None:
        """Start a round, unless another replica has. It runs by itself, so that it holds up no timer."""
        if check := await self._transactions.run(_lease):
            self.tasks.start(self._round(check))

    async def _round(self, check: GroupCheck) -> None:
        try:
            groups = await self._store.change(all_groups)
            answers = await self._sources.poll(groups, check.accounts)
            for group in (group for group in groups if group.id in answers):
                await self._transactions.run(partial(_record, check, group, answers[group.id]))
                _log_outage(group, answers[group.id])
            await self._look_up_newcomers(Round(check))
        finally:
            await self._transactions.run(partial(_release, check))

    async def _look_up_newcomers(self, round: Round) -> None:
        check, missed_before = round.check, dict(round.check.missed)
        wanted = await self._store.change(partial(_newcomers, check))
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_UP_WITHIN):
                for start in range(0, len(wanted), AT_ONCE):
                    some = wanted[start : start + AT_ONCE]
                    if not any(await asyncio.gather(*(self._look_up(round, email) for email in some))):
                        break

        def note(change: Change) -> None:
            for group in all_groups(change):
                # What the source itself holds against someone stands.
                own = {email: why for email, why in group.left_out.items() if missed_before.get(email) != why}
                missed = {email: check.missed[email] for email in group.listed if email in check.missed}
                note_lookups(change, group, round.found, missed | own)

        if wanted:
            await self._transactions.run(note)

    async def _look_up(self, round: Round, email: str) -> bool:
        """Find a member and their zone. Returns False if that must be tried again."""
        who, problem = await self._store.change(lambda change: whois(change, email)), None
        try:
            if not who.platforms():
                await self._sources.pacer.admit([_LOOK_UPS])
                who, problem = await self._directory.problem(email)
        except (ChatError, Wait):
            return False
        if not (problem or who.own_zone() or await self._learn_zone(round, who)):
            return False
        round.check.again = [other for other in round.check.again if other != email]
        if problem:
            round.check.missed[email] = problem
        else:
            round.check.missed.pop(email, None)
            round.found |= {email, who.id}
        return True

    async def _learn_zone(self, round: Round, who: Person) -> bool:
        """Read a member's time zone. Returns False if that is worth one more try."""
        for account in who.accounts():
            try:
                if not round.zones_refused and (zone := await self._sources.zone(account)):
                    await self._transactions.run(partial(learn, account=replace(account, zone=zone)))
            except Misconfigured:
                round.zones_refused = True
            except ChatError:
                self._zone_failed ^= {who.id}
                return who.id not in self._zone_failed
        return True


def _lease(change: Change) -> GroupCheck | None:
    check = group_check(change)
    change.put(check)
    if (check.leased_until or check.at or float("inf")) > change.now:
        return None
    check.leased_until, check.at = change.now + LEASE, None
    if check.retry_at <= change.now:
        groups = all_groups(change)
        listed = {email for group in groups for email in group.listed}
        check.missed = {email: why for email, why in check.missed.items() if email in listed}
        check.accounts = {
            id: one for id, one in check.accounts.items() if one.email in listed and not one.obstacle
        }
        check.again = list(dict.fromkeys([*check.missed, *(email for g in groups for email in g.zoneless())]))
        check.retry_at = change.now + RETRY_AFTER
    return deepcopy(check)


def _release(mine: GroupCheck, change: Change) -> None:
    """Store what the round found, and set the next. With no source and nobody to look for, there is none."""
    check, groups = group_check(change), all_groups(change)
    if check.leased_until != mine.leased_until:
        return
    check.leased_until, check.missed, check.accounts, check.again = 0, mine.missed, mine.accounts, mine.again
    if check.again or any(group.table.source() or group.unchecked for group in groups):
        check.at = check.at or change.now + POLL_EVERY
    elif check.missed or any(group.zoneless() for group in groups):
        check.at = check.at or check.retry_at
    change.put(check)


def _record(check: GroupCheck, polled: Group, answer: Polled, change: Change) -> None:
    group = change.get(Group, polled.id)
    # A round that has outlived its lease must not undo what a later one has found.
    current = group_check(change).leased_until == check.leased_until
    if current and group and (source := group.table.source()) and source == polled.table.source():
        take_answer(change, group, answer, check.missed, by=source[0])


def _newcomers(check: GroupCheck, change: Change) -> list[str]:
    """Whom to look up. A rota's one newcomer goes ahead of a large group's hundreds."""
    wanted = []
    for group in sorted(all_groups(change), key=lambda group: len(group.unchecked)):
        unchecked = set(group.unchecked)
        others = (
            email for email in group.listed if email not in group.clocks and email not in group.left_out
        )
        wanted += [email for email in others if whois(change, email).id in unchecked]
    return list(dict.fromkeys([*wanted, *check.again]))


def _log_outage(before: Group, answer: Polled) -> None:
    if isinstance(answer, ChatError) and not before.problem:
        log.warning("group_source_failing", group=before.id, reason=str(answer))
    elif before.problem and not isinstance(answer, ChatError):
        log.info("group_source_recovered", group=before.id)
