"""Asking Slack, Entra and PagerDuty who is in a group, within their rate limits."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from sayso_adapters.pagerduty import PagerDuty
from sayso_bot.delivery.platforms import Adapter
from sayso_bot.settings import Settings, reveal
from sayso_core.change import Change
from sayso_core.outbox.platform import ChatError, Gone, Misconfigured, Outage, Rate, Throttled
from sayso_core.outbox.sources import Source
from sayso_core.people.groups import MAX_MEMBERS, Group
from sayso_core.people.membership import Member, set_members, source_failed
from sayso_core.people.person import Account
from sayso_store.pacing import Pacer, Wait
from sayso_store.store import Store

T = TypeVar("T")
Polled = list[Member] | ChatError
"""A group's members, or why its source gave none."""
POLL_WITHIN = 15
LONGEST_WAIT = 3
_PLATFORMS = {"slack": "slack", "entra": "teams"}


class Sources:
    def __init__(self, settings: Settings, store: Store, adapters: Mapping[str, Adapter]) -> None:
        self._settings = settings
        self._store = store
        self._adapters = adapters
        self.pacer = Pacer(store, settings.sayso_pacing)

    async def poll(self, groups: Sequence[Group], accounts: dict[str, Member]) -> dict[str, Polled]:
        """What each group's source says, by the group's name. `accounts` gains the ids that were resolved."""
        opened: dict[str, Source] = {}

        async def ask(service: str, id: str) -> Polled:
            try:
                if service not in opened:
                    opened[service] = self._open(service, accounts)
                async with asyncio.timeout(POLL_WITHIN):
                    members = await opened[service].members(id)
            except TimeoutError:
                return Outage("Its source did not answer in time.")
            except Throttled:
                return Outage("Its source is limiting the rate of calls.")
            except ChatError as error:
                return error
            if len(members) > MAX_MEMBERS:
                return Misconfigured(f"It has over {MAX_MEMBERS:,} members. Name a smaller group.")
            return members

        sourced = {group.id: source for group in groups if (source := group.table.source())}
        answers = await asyncio.gather(*(ask(*source) for source in sourced.values()))
        return dict(zip(sourced, answers, strict=True))

    async def zone(self, account: Account) -> str:
        """The time zone that this account's platform has for it, or an empty string."""
        adapter = self._adapters.get(account.platform)
        return await adapter.zone(account, self._paced) if adapter else ""

    def _open(self, service: str, accounts: dict[str, Member]) -> Source:
        if service not in _PLATFORMS:
            settings = self._settings
            return PagerDuty(reveal(settings.pagerduty_token), settings.pagerduty_api_url, self._paced)
        if adapter := self._adapters.get(_PLATFORMS[service]):
            return adapter.groups(self._paced, accounts)
        platform = _PLATFORMS[service].title()
        raise Misconfigured(f"Its members come through the {platform} app. Set {platform} up first.")

    async def _paced(self, rate: Rate, call: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                await self.pacer.admit([rate])
                return await call()
            except Throttled as throttled:
                until = (await self.pacer.hold(rate, throttled.seconds)).until
            except Wait as wait:
                until = wait.until
            if (seconds := until - self._store.now()) > LONGEST_WAIT:
                raise Throttled(seconds)
            await asyncio.sleep(seconds)


def take_answer(change: Change, group: Group, answer: Polled, missed: Mapping[str, str], by: str) -> None:
    """Store what a group's source said. `missed` says why no platform reaches some people."""
    if isinstance(answer, ChatError):
        return source_failed(change, group, str(answer), gone=isinstance(answer, Gone))
    listed = sorted(member.email for member in answer)
    left_out = {email: missed[email] for email in listed if email in missed}
    left_out |= {member.email: member.obstacle for member in answer if member.obstacle}
    return set_members(change, group, listed, left_out, by)
