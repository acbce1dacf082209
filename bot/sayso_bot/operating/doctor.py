"""`sayso doctor`: every check of the set-up, each going on whatever the others found."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress

from redis.exceptions import RedisError

from sayso_bot import gates_file, safety
from sayso_bot.delivery import incidents, platforms
from sayso_bot.jobs import email
from sayso_bot.operating import durability, groups, room
from sayso_bot.settings import Settings, load
from sayso_bot.storage import AUDIT_KEY, open_storage
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.platform import ChatError, Finding, Misconfigured, Platform
from sayso_core.policy.evaluation import DOCTOR
from sayso_core.policy.gates import ANY_AGENT, Gates
from sayso_core.policy.in_force import in_force, version_of
from sayso_core.protocol.ask import Ask
from sayso_core.protocol.messages import Submit, ticket_id
from sayso_core.requests.receive import receive, withdraw
from sayso_core.requests.request import Request
from sayso_core.text import plural, span
from sayso_store import agents, feed, fitness, presence
from sayso_store.connection import StoreError


def _failure(subject: str, detail: object, fix: str = "") -> Finding:
    """A failed check. One of our own errors needs no `fix`, since its message ends with one."""
    return Finding(subject, str(detail), "failure", fix=fix)


async def examine(person: str | None, wait: float) -> AsyncIterator[Finding]:
    settings, mistakes = _settings()
    for finding in mistakes or [Finding("Settings", "understood")]:
        yield finding
    gates = None
    try:
        file = gates_file.load(settings.sayso_config)
        gates = file.rules
        held = f"{file.path} has {plural(len(file.rules.gates), 'gate')}"
        yield Finding("Gates file", held if file.texts else "none, so every request goes to a person")
    except Misconfigured as error:
        yield _failure("Gates file", error)
    for finding in [*await _platforms(settings), *room.disks(settings)]:
        yield finding
    try:
        async for finding in _store(settings, gates, person, wait):
            yield finding
    except (StoreError, RedisError, OSError) as error:
        yield _failure("Redis", error, "Check that Redis runs, and that REDIS_URL names the right one.")
        unchecked = "The bot, the worker and the test card" if person else "The bot and the worker"
        yield Finding("Processes", f"{unchecked} were not checked.", "warning", fix="Mend Redis first.")


def _settings() -> tuple[Settings, list[Finding]]:
    """The settings and their mistakes. A bad one gives way to its default, so the rest can be checked."""
    defaults: dict[str, object] = {}
    mistakes = []
    while True:
        try:
            settings = load(**defaults)
            break
        except Misconfigured as error:
            name = str(error).partition(":")[0].lower()
            if name in defaults or name not in Settings.model_fields:
                raise
            defaults[name] = Settings.model_fields[name].get_default(call_default_factory=True)
            mistakes.append(_failure("Settings", error, f"Correct {name.upper()}, or unset it."))
    for check in (email.relay, safety.check):
        try:
            check(settings)
        except Misconfigured as error:
            mistakes.append(_failure("Settings", error))
    return settings, mistakes


async def _platforms(settings: Settings) -> list[Finding]:
    findings = []
    try:
        adapters = platforms.configured(settings)
    except Misconfigured as error:
        findings, adapters = [_failure("Chat", error)], {}
        # An unreadable certificate says nothing about Slack.
        without_teams = {name: None for name in Settings.model_fields if name.startswith("teams_")}
        with suppress(Misconfigured):
            adapters = platforms.configured(settings.model_copy(update=without_teams))
    for found in await asyncio.gather(*map(_platform, adapters.values())):
        findings += found
    return findings


async def _platform(platform: Platform) -> list[Finding]:
    """Check one platform without listening, or Slack would hand this process some of the bot's clicks."""
    subject = platform.name.title()
    try:
        await platform.connect()
        return await platform.examine()
    except Misconfigured as error:
        return [_failure(subject, error)]
    except ChatError as error:
        return [_failure(subject, error, f"Check that this machine can reach {subject}, and try again.")]
    finally:
        await platform.close()


async def _store(
    settings: Settings, gates: Gates | None, person: str | None, wait: float
) -> AsyncIterator[Finding]:
    async with open_storage(settings) as storage:
        store = storage.store
        found = await fitness.examine(store.redis, every_check=True) + await durability.examine(storage)
        for finding in [*found, *await room.in_redis(store, settings), *await incidents.recent(store)]:
            yield finding
        if not (storage.private or settings.sayso_audit_key):
            path = settings.folder / AUDIT_KEY
            fix = "Set SAYSO_AUDIT_KEY to that file's contents, for every process."
            yield Finding("Audit key", f"It exists only in {path}.", "warning", fix=fix)
        for name in sorted(
            set(gates.agents if gates else ()) - {ANY_AGENT, *(a.id for a in await agents.everyone(store))}
        ):
            fix = f"Correct the name, or run `sayso agent add {name}`."
            yield Finding("Gates file", f"[agents.{name}] names no agent.", "warning", fix=fix)
        for finding in await groups.examine(settings, store, gates) if gates else ():
            yield finding
        for pause in (await store.change(in_force)).paused():
            yield Finding("Emergency stop", pause.describe(), "warning", fix="End it with `sayso resume`.")
        bot, worker = await presence.running(store)
        if bot and gates and version_of(gates) != (await store.change(in_force)).version:
            fix = "Deploy the same file to every replica."
            yield Finding("Gates file", "The rules in force are not this file's.", "warning", fix=fix)
        for subject, alive, part, loss in [
            ("Bot", bot, "web", "no card goes out"),
            ("Worker", worker, "worker", "there are no digests or webhooks, and nothing is purged"),
        ]:
            fix = f"Start `sayso serve`, or `sayso {part}`, with these settings."
            yield Finding(subject, "running") if alive else _failure(subject, f"None runs, so {loss}.", fix)
        if person and bot:
            yield await _test_card(storage.transactions, person, wait)
        elif person:
            yield _failure("Test card", "It was not sent.", "Start the bot first.")


async def _test_card(transactions: Transactions, person: str, wait: float) -> Finding:
    """Ask an ordinary request, which the running bot delivers, and judge how it ends."""
    mid = secrets.token_hex(12)
    ask = Ask(
        title="Test card from sayso doctor",
        why="Someone is checking that cards reach you. Press Approve or Decline: neither does anything.",
        author=person,
        # An action of its own, so that earlier declines do not count against it.
        payload={"check": mid[:6]},
        expires_in=wait * 3,
        valid_for=1,
    )

    def current(change: Change) -> Request:
        request = change.get(Request, ticket_id(DOCTOR, mid))
        assert request
        return request

    def take_back(change: Change) -> Request:
        withdraw(change, current(change), "operator")
        return current(change)

    await transactions.run(
        lambda change: receive(change, DOCTOR, Submit(mid=mid, seed=mid, ask=ask), change.now)
    )
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                while not (await transactions.store.change(current)).verdict:
                    await asyncio.sleep(0.1)
    finally:
        request = await transactions.run(take_back)
        await feed.delete(transactions.store, DOCTOR)
    return _judge(request, person, wait)


def _judge(request: Request, person: str, wait: float) -> Finding:
    subject, verdict = "Test card", request.verdict
    assert verdict
    if verdict.by == "reviewer":
        detail = f"{verdict.status} by {verdict.reviewer}"
        if cause := next((seat.cause for seat in request.seats if seat.cause), None):
            return Finding(subject, f"{detail}, as {cause}.", "warning", fix="See `sayso people`.")
        return Finding(subject, detail)
    if verdict.status == "refused":
        return _failure(subject, verdict.reason)
    if verdict.status == "undeliverable":
        return _failure(
            subject,
            verdict.reason,
            "Check the address. In Teams, have them add the app and send it a message.",
        )
    if not request.outbox.posted:
        fix = "See the bot's /readyz and its log, and `sayso people` for someone who takes digests only."
        return _failure(subject, f"No card went to {person} within {span(wait)}.", fix)
    fix = (
        "If they did press a button, check Slack's Interactivity setting or the Azure Bot's messaging "
        "endpoint. Otherwise raise --wait."
    )
    return _failure(subject, f"The card went out, and no click came back within {span(wait)}.", fix)
