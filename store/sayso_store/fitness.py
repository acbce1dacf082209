"""Whether a Redis is fit to hold the store."""

from sayso_core.chat import Finding
from sayso_core.keys import PREFIX
from sayso_core.model import FORMAT
from sayso_store.connection import Connection, StoreError

FORMAT_KEY = PREFIX + "format"
SIGNER_KEY = PREFIX + "log-key-id"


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


async def examine(redis: Connection) -> list[Finding]:
    """The bot refuses to start on a failure."""
    lines = (await redis.call("INFO")).decode().splitlines()
    info = {name: value for name, _, value in (line.partition(":") for line in lines)}
    version, policy = info.get("redis_version", "0"), info.get("maxmemory_policy", "noeviction")
    findings = [Finding("Redis version", version), Finding("Redis eviction", "never evicts")]
    if int(version.split(".")[0]) < 7 or info.get("cluster_enabled") == "1":
        fix = "Use Redis 7.0 or later, or Valkey, without Cluster."
        findings[0] = Finding(
            "Redis version", f"{version} in this mode is not supported.", "failure", fix=fix
        )
    if policy != "noeviction" and info.get("maxmemory", "0") != "0":
        detail = f"maxmemory-policy is {policy}, so Redis would drop Sayso's data when it is full."
        findings[1] = Finding("Redis eviction", detail, "failure", fix="Set maxmemory-policy to noeviction.")
    if info.get("aof_enabled") == "1":
        return [*findings, Finding("Redis persistence", "append-only file")]
    detail = "Redis has no append-only file, so a crash loses requests and decisions."
    return [
        *findings,
        Finding("Redis persistence", detail, "warning", fix="Set appendonly yes and appendfsync always."),
    ]
