"""Whether a Redis is fit to hold the store."""

from sayso_core.chat import Finding
from sayso_core.keys import PREFIX
from sayso_core.model import FORMAT
from sayso_store.connection import Connection, Script, StoreError

FORMAT_KEY = PREFIX + "format"
SIGNER_KEY = PREFIX + "log-key-id"
FULLEST = 0.9
"""The share of maxmemory past which the rest is kept for claims, outcomes and cancellations."""
_GATED = PREFIX + "gated"
_SET_GATED = Script(f"redis.call('SET', '{_GATED}', ARGV[1])")


async def check_format(redis: Connection) -> None:
    """Mark a new store with its format, and refuse one that a later version wrote."""
    found = await redis.call("GET", FORMAT_KEY)
    if found is None:
        await redis.call("SET", FORMAT_KEY, FORMAT, "NX")
    elif found != b"%d" % FORMAT:
        raise StoreError(
            f"This store has format {found.decode(errors='replace')}, and this version of Sayso reads format "
            f"{FORMAT}. Upgrade Sayso; nothing was changed."
        )


async def check_audit_key(redis: Connection, key_id: bytes, chosen: bool, serving: bool) -> None:
    """A key that was only generated here must not quietly take over from the one that signed the log."""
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


async def note_gates(redis: Connection, in_force: bool) -> None:
    await _SET_GATED.run(redis, int(in_force))


async def had_gates(redis: Connection) -> bool:
    """Whether the gates file that was last read for this store had any rules."""
    return bool(await redis.call("GET", _GATED) == b"1")


async def _info(redis: Connection, *sections: str) -> dict[str, str]:
    lines = (await redis.call("INFO", *sections)).decode().splitlines()
    return {name: value for name, _, value in (line.partition(":") for line in lines)}


async def nearly_full(redis: Connection) -> bool:
    info = await _info(redis, "memory")
    used = int(info.get("used_memory", 0)) - int(info.get("mem_not_counted_for_evict", 0))
    return 0 < FULLEST * int(info.get("maxmemory", 0)) < used


async def examine(redis: Connection) -> list[Finding]:
    """The bot refuses to start on a failure."""
    info = await _info(redis)
    return [_version(info), _eviction(info), _persistence(info)]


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
