"""`sayso doctor`'s checks of whether the store has lost changes, or could."""

from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError, ResponseError

from sayso.transport.link import pool
from sayso_bot.storage import Storage
from sayso_core.outbox.platform import Finding
from sayso_core.requests.rollback import LATEST, WHAT_HAPPENED, Rollback
from sayso_store.store import Store

NEWS_FOR = 7 * 86400
SHORTEST_DOWN_AFTER_MS = 2000
"""Sentinel pings once a second, so with less it takes a healthy primary for dead."""


async def examine(storage: Storage) -> list[Finding]:
    store = storage.store
    findings = [await _history(store), *await _syncing(store), *await _waiting(store)]
    if not store.witness.lasting:
        detail = f"{storage.settings.folder} cannot be written, so a restore by hand would go unnoticed."
        findings.append(Finding("Data folder", detail, "warning", fix="Set SAYSO_DATA_DIR to one that can."))
    if storage.url.partition(":")[0].endswith("+sentinel"):
        findings += await _failover(pool(storage.url))
    return findings


async def _history(store: Store) -> Finding:
    subject = "Store"
    found = await store.damage()
    for cause, words in WHAT_HAPPENED.items():
        if cause == found:
            fix = "Start the bot, which voids the approvals from before. Then run `sayso audit verify`."
            return Finding(subject, f"{words}.", "failure", fix=fix)
    rollback = await store.change(lambda change: change.read(Rollback, LATEST))
    if rollback and store.now() < rollback.at + NEWS_FOR:
        fix = "Check what ran around then, and repeat what operators had changed, such as removing an agent."
        return Finding(subject, f"{rollback.describe()}.", "warning", fix=fix)
    return Finding(subject, "no lost writes seen")


async def _syncing(store: Store) -> list[Finding]:
    """Warn if Redis acknowledges writes before they are on disk. Many managed services do not say."""
    with suppress(ResponseError):
        if (await store.redis.call("CONFIG", "GET", "appendfsync"))[1:] in ([b"everysec"], [b"no"]):
            detail = "Redis acknowledges a write before it is on disk, so a power cut loses the latest."
            return [Finding("Redis syncing", detail, "warning", fix="Set appendfsync always.")]
    return []


async def _waiting(store: Store) -> list[Finding]:
    try:
        await store.redis.call("WAIT", 0, 1)
    except ResponseError:
        detail = "This Redis refuses WAIT, so a write is acknowledged before any replica has it."
        return [Finding("Redis failover", detail, "warning", fix="Allow WAIT, if it has replicas.")]
    return []


async def _failover(servers: Any) -> list[Finding]:
    """Check that a failover would lose nothing, on every sentinel and every server."""
    subject, findings, addresses = "Redis failover", [], set()
    for sentinel in servers.sentinel_manager.sentinels:
        async with sentinel:
            with suppress(RedisError):
                primary = await sentinel.sentinel_master(servers.service_name)
                replicas = await sentinel.sentinel_slaves(servers.service_name)
                addresses |= {(server["ip"], server["port"]) for server in (primary, *replicas)}
                if (limit := primary["down-after-milliseconds"]) < SHORTEST_DOWN_AFTER_MS:
                    detail = f"down-after-milliseconds is {limit}, so a stale server can be promoted."
                    findings.append(Finding(subject, detail, "failure", fix="Set it to 5000 or more."))
    login = {
        k: v for k, v in servers.connection_kwargs.items() if k in ("username", "password") or "ssl" in k
    }
    once = Retry(NoBackoff(), 0)
    tls = "SSL" in servers.connection_class.__name__
    for host, port in sorted(addresses):
        try:
            async with Redis(host=host, port=port, ssl=tls, socket_timeout=2, retry=once, **login) as server:
                info = await server.info("replication")
        except RedisError:
            findings.append(Finding(subject, f"{host}:{port} does not answer.", "warning", fix="Start it."))
            continue
        # Redis gives this count only where both min-replicas settings are above 0.
        if "min_slaves_good_slaves" not in info:
            detail = f"{host}:{port} would take writes with no replica, and a failover could lose them all."
            findings.append(Finding(subject, detail, "failure", fix="Set min-replicas-to-write 1 on it."))
    return list({found.detail: found for found in findings}.values()) or [
        Finding(subject, "every write needs a replica")
    ]
