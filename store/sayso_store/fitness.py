"""Whether a Redis is fit to hold the store."""

from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from redis.exceptions import ResponseError

from sayso_core.model import FORMAT
from sayso_core.outbox.platform import Finding
from sayso_core.protocol.keys import PREFIX
from sayso_store.connection import Connection, StoreError
from sayso_store.usage import readable

FORMAT_KEY = PREFIX + "format"
SIGNER_KEY = PREFIX + "log-key-id"
FULLEST = 0.9
"""The share of maxmemory past which the rest is kept for claims, outcomes and cancellations."""


async def check_format(redis: Connection) -> None:
    """Mark a new store with its format, and refuse one that a later version wrote."""
    found = await redis.call("GET", FORMAT_KEY)
    if found is None:
        await redis.call("SET", FORMAT_KEY, FORMAT, "NX")
    elif not found.isdigit() or int(found) > FORMAT:
        raise StoreError(
            f"This store has format {found.decode(errors='replace')}, and this version of Sayso reads format "
            f"{FORMAT}. Upgrade Sayso; nothing was changed."
        )


async def check_audit_key(redis: Connection, key_id: bytes, chosen: bool, serving: bool) -> None:
    """Note which key signs the log, and refuse a different one that was only generated here."""
    found = await redis.call("GET", SIGNER_KEY)
    if found not in (None, key_id) and not chosen:
        raise StoreError(
            "The audit log in this Redis was signed with a key that this machine does not have. Set "
            "SAYSO_AUDIT_KEY, on every replica, to the contents of audit.key in the first one's data folder. "
            "If that is lost, set it to any new secret: earlier events can then no longer be verified."
        )
    # A passing command with a mistyped key must not lock out the right one.
    if found is None or (serving and found != key_id):
        await redis.call("SET", SIGNER_KEY, key_id)


async def read_info(redis: Connection, *sections: str) -> dict[str, str]:
    lines = (await redis.call("INFO", *sections)).decode().splitlines()
    return {name: value for name, _, value in (line.partition(":") for line in lines)}


class Memory(NamedTuple):
    used: int
    limit: int
    """Redis's maxmemory, which is 0 if it has none."""

    @property
    def nearly_full(self) -> bool:
        return 0 < FULLEST * self.limit < self.used


async def memory(redis: Connection) -> Memory:
    info = await read_info(redis, "memory")
    used = int(info.get("used_memory", 0)) - int(info.get("mem_not_counted_for_evict", 0))
    return Memory(used, int(info.get("maxmemory", 0)))


async def examine(redis: Connection, every_check: bool = False) -> list[Finding]:
    """The checks of a bot's start, which a failure stops. The doctor asks for `every_check`."""
    info = await read_info(redis)
    findings, password = [_version(info), _eviction(info), _persistence(info)], await _password(redis)
    # A Redis without a port is guarded by its socket's mode.
    if every_check or (password.level == "failure" and info.get("tcp_port") != "0"):
        findings.append(password)
    return findings


async def _password(redis: Connection) -> Finding:
    """Whether any Redis user can write Sayso's keys without a password."""
    subject = "Redis password"
    with suppress(ResponseError):
        for _, name, *rules in (user.decode().split() for user in await redis.call("ACL", "LIST")):
            patterns = [rule.partition("~")[2] for rule in rules if not rule.startswith("%R~")]
            writes = any(fnmatchcase(FORMAT_KEY, pattern) for pattern in patterns)
            if writes and {"on", "nopass"} <= set(rules) and any(rule.startswith("+") for rule in rules):
                detail = f"The user {name} needs none, so whoever reaches Redis can approve anything."
                fix = "Give it a password (requirepass) and put that in REDIS_URL, or turn the user off."
                return Finding(subject, detail, "failure", fix=fix)
        return Finding(subject, "required")
    fix = "Make sure that it refuses a connection without a password."
    return Finding(subject, "This Redis does not say whether it needs one.", "warning", fix=fix)


async def room(redis: Connection) -> list[Finding]:
    """Whether Redis has room in memory and on its disk. A bot starts without, since purging makes room."""
    used, limit = found = await memory(redis)
    detail = f"{readable(used)} of {readable(limit)} used"
    if found.nearly_full:
        fix = "Raise maxmemory, or lower SAYSO_RETENTION."
        in_memory = Finding("Redis memory", f"{detail}, so new requests are refused.", "failure", fix=fix)
    elif limit:
        in_memory = Finding("Redis memory", detail)
    else:
        detail = "Redis has no maxmemory, so it can grow until the system ends it."
        in_memory = Finding("Redis memory", detail, "warning", fix="Set maxmemory to half of its machine's.")
    info = await read_info(redis, "persistence")
    if failed := [name for name, value in info.items() if name.endswith("_status") and value == "err"]:
        fix = "Free space on Redis's disk. Its log has the cause."
        return [in_memory, Finding("Redis disk", f"Saving fails ({', '.join(failed)}).", "failure", fix=fix)]
    return [in_memory]


def _version(info: dict[str, str]) -> Finding:
    version = info.get("redis_version", "0")
    if int(version.split(".")[0]) >= 7 and info.get("cluster_enabled") != "1":
        return Finding("Redis version", version)
    fix = "Use Redis 7.0 or later, or Valkey, without Cluster."
    return Finding("Redis version", f"{version} in this mode is not supported.", "failure", fix=fix)


def _eviction(info: dict[str, str]) -> Finding:
    policy = info.get("maxmemory_policy", "noeviction")
    if policy == "noeviction" or info.get("maxmemory", "0") == "0":
        return Finding("Redis eviction", "never evicts")
    detail = f"maxmemory-policy is {policy}, so Redis would drop Sayso's data when it is full."
    return Finding("Redis eviction", detail, "failure", fix="Set maxmemory-policy to noeviction.")


def _persistence(info: dict[str, str]) -> Finding:
    if info.get("aof_enabled") == "1":
        return Finding("Redis persistence", "append-only file")
    detail = "Redis has no append-only file, so a crash loses requests and decisions."
    return Finding("Redis persistence", detail, "warning", fix="Set appendonly yes and appendfsync always.")
