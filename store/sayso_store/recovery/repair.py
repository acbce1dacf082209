"""Making the store safe again once it has lost changes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from sayso_core.change import Change
from sayso_core.erasure import begin_again
from sayso_core.people.agent import Agent
from sayso_core.people.identity import set_removed
from sayso_core.people.person import whois
from sayso_core.requests.claims import forbid_rerun
from sayso_core.requests.pausing import pause_again
from sayso_core.requests.request import Request
from sayso_core.requests.revoke import revoke_again
from sayso_core.requests.rollback import LATEST, Cause, Rollback, note_rollback
from sayso_core.transaction import apply
from sayso_store import alarms
from sayso_store.connection import Connection, Script
from sayso_store.recovery.witness import Deed, Witness
from sayso_store.soundness import LOG, RESTORED, UNFINISHED

Commit = Callable[[Callable[[Change], Any]], Awaitable[Any]]
MARGIN = 60
"""Seconds by which a deed's time may be earlier than that of its commit."""
TOGETHER = 200
NO_SECRET = "0" * 64
"""The hash of no known secret."""

_FINISH = Script(f"redis.call('DEL', '{UNFINISHED}', '{RESTORED}')")


async def recover(redis: Connection, commit: Commit, witness: Witness, cause: Cause) -> None:
    """Void the approvals from before, and repeat the deeds that were lost. It can safely be run again."""
    lost = witness.mark if cause == "log_went_back" else None
    if backed_up := await redis.call("GET", RESTORED):
        whole_until = float(backed_up)
    else:
        kept = await redis.call("XREVRANGE", LOG, lost.id if lost else "+", "-", "COUNT", 1)
        whole_until = int(kept[0][0].partition(b"-")[0]) / 1000 if kept else 0

    def note(change: Change) -> Rollback:
        earlier = change.get(Rollback, LATEST)
        # Each replica finds the same loss, and one that was stopped may find it days later.
        if lost and earlier and earlier.at >= lost.at:
            return earlier
        return note_rollback(change, cause, whole_until, lost.head if lost else None)

    rollback = await commit(note)
    if cause != "restored":
        logging.getLogger("sayso").error("%s. Approvals from before cannot be claimed.", rollback.describe())
    deeds = await asyncio.to_thread(witness.deeds, whole_until - MARGIN, max(rollback.at, witness.mark.at))
    # The end of a pause is never repeated: it only shows that there is no need to pause again.
    ended = [deed.pause for deed in deeds if deed.pause and deed.pause.ended]
    over = {(pause.gate, pause.agent, pause.at) for pause in ended}
    deeds = [d for d in deeds if not (d.pause and (d.pause.gate, d.pause.agent, d.pause.at) in over)]
    latest = {deed.person: deed for deed in deeds}
    deeds = [deed for deed in deeds if not deed.person or deed is latest[deed.person]]
    repeats: list[Callable[[Change], None]] = [partial(_repeat, deed) for deed in deeds if not deed.erasure]
    for erasure in {deed.erasure.id: deed.erasure for deed in deeds if deed.erasure}.values():
        # Records lose their content now, before a card can show it. The worker sees to the rest.
        repeats += erasure.steps().values()
        repeats.append(partial(begin_again, lost=erasure))
    for start in range(0, len(repeats), TOGETHER):
        page = repeats[start : start + TOGETHER]
        await asyncio.gather(*(commit(partial(apply, transaction=each)) for each in page))
    await _FINISH.run(redis, durable=True)
    # Agents and due work have gone back too.
    await redis.call(*alarms.ring(alarms.ALL))


def _repeat(deed: Deed, change: Change) -> None:
    if deed.pause:
        pause_again(change, deed.pause)
    elif deed.person:
        if deed.removed and not whois(change, deed.person).removed:
            set_removed(change, deed.person, True)
    elif deed.revoked:
        if request := change.get(Request, deed.request):
            revoke_again(change, request, deed.revoked)
    elif deed.request:
        forbid_rerun(change, deed.request, deed.key, deed.at)
    elif (agent := change.get(Agent, deed.agent)) and agent.secret_hash == deed.secret_hash != NO_SECRET:
        agent.secret_hash, agent.webhook, agent.webhook_secret = NO_SECRET, None, None
        change.put(agent)
        change.log(agent, "agent_locked", agent=agent.id)
