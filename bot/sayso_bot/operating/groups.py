"""Filling a group by hand, and the doctor's checks of groups and quorums."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from sayso_bot.groups.sources import Answer, Sources
from sayso_bot.operating import lookups
from sayso_bot.settings import Settings
from sayso_bot.storage import Storage
from sayso_core.change import Change
from sayso_core.outbox.platform import ChatError, Finding, Gone, Misconfigured
from sayso_core.people.errors import FormError
from sayso_core.people.groups import MAX_MEMBERS, TRUST_FOR, Group, all_groups, is_group
from sayso_core.people.membership import (
    check_soon,
    define_groups,
    group_check,
    set_members,
    source_failed,
)
from sayso_core.policy.gates import Gates
from sayso_core.requests.coverage import shortfalls
from sayso_core.text import clip, plural, when
from sayso_core.views.settings import read_email
from sayso_store.store import Store


async def fill(storage: Storage, name: str, typed: list[str]) -> tuple[Group, dict[str, str]]:
    """Replace a group's members. Returns it, and why some of them will not count."""
    store, name = storage.store, f"@{name.strip().lower().removeprefix('@')}"
    if len(typed) > MAX_MEMBERS:
        raise FormError({"email": f"A group has up to {MAX_MEMBERS:,} members. Name fewer."})
    emails = [_address(text) for text in typed]
    await store.change(lambda change: _fillable(change, name))
    left_out: dict[str, str] = {}
    if unknown := await lookups.strangers(store, emails):
        # In an outage the rota still changes, and the bot looks them up later.
        with suppress(ChatError):
            async with lookups.connected(storage.settings, store) as (directory, _):
                left_out = await lookups.problems(directory, unknown)
    if emails and set(emails) == set(left_out):
        said = "; ".join(f"{email} {why}" for email, why in left_out.items())
        raise FormError(
            {"email": f"{said}. That leaves nobody, so nothing was changed. Check the addresses."}
        )

    def save(change: Change) -> Group:
        group = _fillable(change, name)
        set_members(change, group, emails, group.left_out, by="operator")
        check_soon(change)
        return _fillable(change, name)

    return await storage.transactions.run(save), left_out


def _address(text: str) -> str:
    try:
        return read_email(text, "email")
    except FormError:
        raise FormError(
            {"email": f"{clip(text, 80)} is not an email address, so nothing was changed."}
        ) from None


def _fillable(change: Change, name: str) -> Group:
    group = change.get(Group, name)
    if group is None:
        fix = f"Add [groups.{name[1:]}] to the gates file of a running bot, or see `sayso groups`."
        raise FormError({"name": f"There is no group {name}. {fix}"})
    if group.table.members is not None or group.table.source():
        raise FormError({"name": f"{name} takes its members from {group.table.origin()}. Change them there."})
    return group


async def examine(settings: Settings, store: Store, gates: Gates) -> list[Finding]:
    """Ask each source and look the reviewers up, then judge the file's groups and quorums."""
    named = [
        party for gate in gates.gates.values() for party in gate.reviewers_named() if not is_group(party)
    ]
    if not (named or gates.groups):
        return []
    answers: dict[str, Answer] = {}
    unable: dict[str, str] = {}

    def as_filed(change: Change) -> list[Group]:
        """The groups as they would be under this file and these answers. Nothing is stored."""
        define_groups(change, gates.groups)
        for group in all_groups(change):
            if isinstance(answer := answers.get(group.id), ChatError):
                source_failed(change, group, str(answer), gone=isinstance(answer, Gone))
            elif answer is not None:
                obstacles = {member.email: member.obstacle for member in answer if member.obstacle}
                set_members(change, group, (member.email for member in answer), obstacles, by="")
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
    change: Change, group: Group, running: Group | None, answer: Answer | None, unable: Mapping[str, str]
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
