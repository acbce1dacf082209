"""Refusals that the running bot met on a chat platform: logged, and kept for a day for `sayso doctor`."""

import json
import math
import time

import structlog

from sayso_bot.tasks import Tasks
from sayso_core.outbox.platform import Finding
from sayso_core.protocol.keys import PREFIX
from sayso_core.text import stamp
from sayso_store.connection import pairs
from sayso_store.store import Store

log = structlog.get_logger()

KEY = PREFIX + "incidents"
KEPT_FOR = 24 * 3600
QUIET_FOR = 60
"""Seconds between two records of one subject. Anyone who can reach the bot can cause some of them."""


class Incidents:
    """Records the latest incident of each subject. The adapters name only a few, which bounds the record."""

    def __init__(self, store: Store, tasks: Tasks) -> None:
        self._store = store
        self._tasks = tasks
        self._noted_at: dict[str, float] = {}

    def note(self, incident: Finding) -> None:
        if time.monotonic() < self._noted_at.get(incident.subject, -math.inf) + QUIET_FOR:
            return
        self._noted_at[incident.subject] = time.monotonic()
        log.warning("chat_incident", subject=incident.subject, detail=incident.detail, fix=incident.fix)
        self._tasks.start(self._keep(incident))

    async def _keep(self, incident: Finding) -> None:
        record = json.dumps([self._store.now(), incident.detail, incident.fix])
        await self._store.redis.call("HSET", KEY, incident.subject, record)
        await self._store.redis.call("EXPIRE", KEY, KEPT_FOR)


async def recent(store: Store) -> list[Finding]:
    """A warning for each kind of incident that any replica met in the last day."""
    flat = await store.redis.call("HGETALL", KEY)
    findings = []
    for subject, record in sorted(pairs(flat)):
        at, detail, fix = json.loads(record)
        if store.now() - at < KEPT_FOR:
            findings.append(Finding(subject.decode(), f"{detail} Last seen {stamp(at)}.", "warning", fix=fix))
    return findings
