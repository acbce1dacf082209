"""One run: start everything, ask and click under faults, let it settle, and gather the evidence."""

import asyncio
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.processes import until

from chaos.agent import read_journal
from chaos.checker import Card, Evidence
from chaos.deployment import Deployment
from chaos.erasing import Eraser
from chaos.faults import Faults
from chaos.pauses import Pauser, mark_pauses
from chaos.reviewers import Reviewers
from chaos.rota import Rota
from chaos.script import CREDENTIALS, part
from chaos.torn import Tears, tear
from sayso_bot.tasks import Tasks
from sayso_core.protocol import keys
from sayso_core.requests.rollback import WHAT_HAPPENED
from sayso_store.audit.log import open_log
from sayso_store.audit.verify import verify

SHORT = 500
"""Up to this many requests, the faults come back to back, without those that take long to mend."""
PAUSES, SHORT_PAUSES = (2.5, 3.0, 1.0), (0.3, 0.4, 0.1)
TEARS = 5
SETTLE_SECONDS, STUCK_SECONDS = 300, 60


@dataclass
class Result:
    evidence: Evidence
    faults: Faults
    twins: int
    rejected: list[str]
    exits: Counter[str]
    tears: Tears


async def run(folder: Path, seed: int, count: int, rate: float, planted: bool = False) -> Result:
    async with AsyncExitStack() as stack:
        deployment, background = Deployment(stack, folder), Tasks()
        reviewers, faults = Reviewers(deployment.sandbox, seed), Faults(deployment)
        await deployment.start(workers=1 if count <= SHORT else 2, planted=planted)
        for tasks in (background, reviewers.tasks, faults.watches):
            stack.push_async_callback(tasks.stop)
        background.start(deployment.supervise())
        rota, shifts = Rota(deployment.store, seed), Tasks()
        stack.push_async_callback(shifts.stop)
        await rota.shift(0)
        shifts.start(rota.keep_changing())
        await deployment.start_agents(seed, count, rate)

        def asked_by_window(number: int) -> bool:
            return bool(faults.window and deployment.agents_began + number / rate <= faults.window[1])

        reviewers.exposed = asked_by_window

        async def asking() -> bool:
            return bool(reviewers.cards)

        await until(asking, "the first card")
        end = time.monotonic() + (count / rate if count > SHORT else 0)
        lanes = zip(faults.lanes(count <= SHORT), PAUSES if count > SHORT else SHORT_PAUSES, strict=True)
        enough = asyncio.Event()
        pausing = background.start(
            Pauser(deployment.store, seed).keep_pausing(0.3 if count <= SHORT else 4, enough)
        )
        eraser = Eraser(deployment, seed)
        async with asyncio.TaskGroup() as group:
            group.create_task(eraser.work(5 if count > SHORT else 0.1, end))
            for at, (lane, pause) in enumerate(lanes):
                group.create_task(faults.work(lane, random.Random(f"{seed}:lane:{at}"), pause, end))

        enough.set()
        await pausing
        await shifts.stop()
        await eraser.finish(faults.window)
        faults.done.update({f"erasure {how}": runs for how, runs in eraser.runs.items()})
        await _settle(deployment, reviewers)
        await faults.watches.stop(SETTLE_SECONDS)
        twins = await _touch_twins(deployment, reviewers)
        if twins:
            await _settle(deployment, reviewers)
        sandbox = deployment.sandbox
        evidence = await _gather(deployment, reviewers, seed, count)
        if faults.window:
            _allow_for_loss(
                evidence, [part(seed, n).key for n in range(count) if asked_by_window(n)], faults.window[0]
            )
        await eraser.check(evidence)
    tears = await tear(folder, 1 if count <= SHORT else TEARS)
    evidence.log_problems += tears.violations
    return Result(
        evidence, faults, twins, sandbox.slack.rejected + sandbox.teams.rejected, +deployment.exits, tears
    )


def _allow_for_loss(evidence: Evidence, asked: list[str], began: float) -> None:
    """Mark the requests that were unfinished when the loss `began`. The log may record that one loss."""
    for story in (evidence.stories[key] for key in asked):
        story.exposed = sum(note["at"] < began for note in story.noted("finished")) < story.askers
    for problem in [p for p in evidence.log_problems if WHAT_HAPPENED["log_went_back"] in p][:1]:
        evidence.log_problems.remove(problem)


async def _settle(deployment: Deployment, reviewers: Reviewers) -> None:
    """Wait for the work to end. What is left when time is up or the agents stick is for the checker."""
    store, began = deployment.store, time.time()

    async def quiet() -> bool:
        if time.time() > STUCK_SECONDS + max(began, *(path.stat().st_mtime for path in deployment.journals)):
            return True
        if len(reviewers.tasks) or any(agent.process.returncode != 0 for agent in deployment.agents):
            return False
        queued = [await store.redis.call("XLEN", keys.queue(agent)) for agent in CREDENTIALS]
        work = await asyncio.gather(store.count("due:outbox"), store.redis.call("KEYS", "sayso:list:lane:*"))
        return not any([*queued, *work])

    with suppress(TimeoutError):
        await until(quiet, "the work to end", SETTLE_SECONDS)


async def _events(deployment: Deployment) -> list[dict[str, Any]]:
    async def read() -> list[list[dict[str, Any]]]:
        with open_log(deployment.store.redis, deployment.folder / "archive") as log:
            return [[entry.event() async for page in log.pages() for entry in page]]

    return list((await until(read, "the audit log"))[0])


async def _touch_twins(deployment: Deployment, reviewers: Reviewers) -> int:
    """Answer on each live twin, a Teams card whose id the bot never got, and count the twins."""
    shown = {(e["person"], e["message"]) for e in await _events(deployment) if e["event"] == "shown"}
    twins = [
        (key, card)
        for (platform, owner, id), (key, card) in reviewers.cards.items()
        if platform == "teams" and (owner, id) not in shown
    ]
    live = [(key, card) for key, card in twins if "Decline" in card.buttons]
    await asyncio.gather(
        *(reviewers.press(deployment.sandbox.teams, card, key, card.buttons[0]) for key, card in live)
    )
    return len(twins)


async def _gather(deployment: Deployment, reviewers: Reviewers, seed: int, count: int) -> Evidence:
    evidence = Evidence()
    stories = evidence.stories
    for planned in (part(seed, number) for number in range(count)):
        stories[planned.key].askers = len(planned.processes)
        stories[planned.key].to_group = planned.to_group
    for note in (note for journal in deployment.journals for note in read_journal(journal)):
        stories[note["key"]].notes.append(note)
    for press in reviewers.presses:
        stories[press.key].presses.append(press)
    for (platform, _, _), (key, card) in reviewers.cards.items():
        stories[key].cards.append(Card(platform, card.text, card.buttons))
    events = await _events(deployment)
    # The log no longer has the key of an erased request.
    key_of = {note["id"]: key for key, story in stories.items() for note in story.noted("submitted")}
    key_of |= {event["request"]: event["ask"]["key"] for event in events if "ask" in event}
    members, evidence.pauses = set[str](), mark_pauses(events)
    for event in events:
        if event["event"] == "group_changed":
            members = members.union(event["added"]).difference(event["removed"])
            evidence.group_changes += 1
        if event["event"] == "voted":
            stories[key_of.get(event["request"], "")].members_at_vote = members
        if id := event.get("request"):
            stories[key_of.get(id, id)].events.append(event)
    with open_log(deployment.store.redis, deployment.folder / "archive") as log:
        report = await until(lambda: verify(log, deployment.store.signer.keys), "the audit log")
    evidence.log_problems = report.problems
    return evidence
