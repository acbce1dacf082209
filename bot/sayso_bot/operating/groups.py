"""The doctor's checks of groups and quorums."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from sayso_bot.groups.sources import Polled, Sources, take_answer
from sayso_bot.operating import lookups
from sayso_bot.settings import Settings
from sayso_core.change import Change
from sayso_core.outbox.platform import ChatError, Finding, Gone, Misconfigured
from sayso_core.people.groups import TRUST_FOR, Group, all_groups, is_group
from sayso_core.people.membership import (
    define_groups,
    group_check,
)
from sayso_core.policy.gates import Gates
from sayso_core.requests.coverage import shortfalls
from sayso_core.text import clip, plural, when
from sayso_store.store import Store


async def examine(settings: Settings, store: Store, gates: Gates) -> list[Finding]:
    """Ask each source and look the reviewers up, then judge the file's groups and quorums."""
    named = [
        party for gate in gates.gates.values() for party in gate.reviewers_named() if not is_group(party)
    ]
    if not (named or gates.groups):
        return []
    answers: dict[str, Polled] = {}
    unable: dict[str, str] = {}

    def as_filed(change: Change) -> list[Group]:
        """The groups as they would be under this file and these answers. Nothing is stored."""
        define_groups(change, gates.groups)
        for group in all_groups(change):
            if group.id in answers:
                take_answer(change, group, answers[group.id], {}, by="")
        change.written.clear()
        change.events.clear()
        return all_groups(change)

    # A platform that does not connect has a finding of its own.
    with suppress(ChatError):
        async with lookups.connected(settings, store) as (directory, adapters):
            accounts = (await store.change(group_check)).accounts
            answers = await Sources(settings, store, adapters).poll(await store.change(as_filed), accounts)
            new = [email for group in await store.change(as_filed) for email in group.unchecked]
            unable = await lookups.problems(directory, await lookups.strangers(store, [*named, *new]))

    def judge(change: Change) -> list[Finding]:
        running = {group.id: group for group in all_groups(change)}
        found = [
            finding
            for group in as_filed(change)
            for finding in _judge_group(change, group, running.get(group.id), answers.get(group.id), unable)
        ]
        for name, gate in gates.gates.items():
            for short, covered in shortfalls(change, gate, unable):
                why = [f"{email} {unable[email]}." for email in gate.reviewers_named() if email in unable]
                detail = " ".join([short, *dict.fromkeys(why), *["Its deputy stands in."] * covered])
                fix = "Name more reviewers, or lower the quorum. See `sayso groups` and `sayso people list`."
                found.append(Finding(f"Gate {name}", detail, "warning" if covered else "failure", fix=fix))
        return found

    return await store.change(judge)


def _judge_group(
    change: Change, group: Group, running: Group | None, answer: Polled | None, unable: Mapping[str, str]
) -> Iterator[Finding]:
    subject = f"Group {group.id}"
    members = [email for email in group.members(change.now) or () if email not in unable]
    if group.problem:
        kept = (
            f"Its last list stands until {when(group.confirmed + TRUST_FOR)}." if members else "It is empty."
        )
        lasting = isinstance(answer, Misconfigured | Gone)
        fix = "" if lasting else "Check that the bot can reach the source."
        yield Finding(
            subject, f"{group.problem} {kept}", "failure" if lasting or not members else "warning", fix=fix
        )
    elif running and running.problem:
        detail = f"Its source answers here, but did not answer the bot: {running.problem}"
        yield Finding(subject, detail, "warning", fix="Check the bot's settings and network, if it lasts.")
    elif members:
        yield Finding(subject, f"{plural(len(members), 'member')}, from {group.table.origin()}")
    else:
        yield Finding(subject, "Nobody is in it.", "warning", fix=f"Add members in {group.table.origin()}.")
    if left_out := group.left_out | {email: unable[email] for email in group.listed if email in unable}:
        said = clip("; ".join(f"{email} {why}" for email, why in left_out.items()), 300)
        yield Finding(subject, f"Left out: {said}.", "warning", fix="Correct the address, or remove them.")
    if zoneless := group.zoneless():
        detail = f"Hours go by {change.setup.zone} for lack of a time zone: {clip(', '.join(zoneless), 200)}."
        fix = "Have them set one in Settings. For Teams, an admin can grant MailboxSettings.Read instead."
        yield Finding(subject, detail, "warning", fix=fix)
