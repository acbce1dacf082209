"""A connection to Redis, on which concurrent commands share one pipeline. The bot uses it too."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import hiredis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError, ReadOnlyError, RedisError, ResponseError

from sayso.transport.sentinels import Sentinels

TIMEOUT = 5.0
STALE_AFTER = 1.5
"""Seconds without a reply after which a hasty link replaces a connection that has been answering quickly."""
REPLICA_WAIT_MS = 1000
Arg = str | bytes | int | float
_pack: Callable[[Any], bytes] = hiredis.pack_command
_ROLE, _FENCE, _WAIT = _pack(("ROLE",)), _pack(("WAIT", 1, 0)), _pack(("WAIT", 1, REPLICA_WAIT_MS))
_INFO = _pack(("INFO", "replication"))
_LAGGING = "Redis's replica does not confirm writes, so a failover could lose them"


def pool(url: str, library: Any = redis.asyncio) -> Any:
    """A pool for a redis, rediss, unix or redis+sentinel URL. With `redis` as `library`, it blocks."""
    # A `Link` keeps its own time. A blocking caller would wait for ever on a stalled connection.
    timeout = None if library is redis.asyncio else TIMEOUT
    fixed = {"protocol": 2, "socket_connect_timeout": 2, "socket_timeout": timeout}
    # No CLIENT SETINFO, which an agent's user may not run. Older releases of redis-py spell that differently.
    fixed |= dict.fromkeys(["driver_info"] if hasattr(redis, "DriverInfo") else ["lib_name", "lib_version"])
    fixed["retry"] = library.retry.Retry(NoBackoff(), 0)
    parts = urlsplit(url)
    if not parts.scheme.endswith("+sentinel"):
        made = library.ConnectionPool.from_url(url)
        # A URL may carry its own timeouts, which would break blocking reads.
        made.connection_kwargs.update(fixed, decode_responses=False, health_check_interval=0)
        return made
    hosts = [urlsplit(f"//{host}") for host in parts.netloc.rpartition("@")[2].split(",")]
    service, _, db = parts.path.strip("/").partition("/")
    query = {name: values[-1] for name, values in parse_qs(parts.query).items()}
    tls = {name: value for name, value in query.items() if name.startswith("ssl_")} | {"ssl": True}
    tls = tls if parts.scheme.startswith("rediss") else {}
    login = {"username": query.get("sentinel_username"), "password": query.get("sentinel_password")}
    sentinel = library.sentinel.Sentinel(
        [(host.hostname, host.port or 26379) for host in hosts],
        sentinel_kwargs=fixed | tls | login | {"socket_timeout": 1},
    )
    login = {
        "username": unquote(parts.username or "") or None,
        "password": unquote(parts.password or "") or None,
    }
    return library.sentinel.SentinelConnectionPool(
        service, sentinel, db=int(db or 0), **fixed, **tls, **login
    )


class Link:
    """One connection, which batches the commands of concurrent callers. Its calls raise `RedisError`.

    A command whose reply was lost is sent once more, so each must bear repeating. A `hasty` link gives a
    reply up for lost sooner, which suits small exchanges that someone waits for.
    """

    def __init__(self, url: str, hasty: bool = False) -> None:
        self.connects = 0
        self._hasty = hasty
        self._took = 0.0
        self._pool = pool(url)
        self._connection = self._pool.make_connection()
        self._queued: list[tuple[bytes, asyncio.Future[Any]]] = []
        self._durable = False
        self._blocks = 0.0
        self._flusher: asyncio.Task[None] | None = None
        self._sentinels = Sentinels(self._pool) if hasattr(self._pool, "sentinel_manager") else None
        self._replicas: int | None = None
        self._counted = 0.0

    @property
    def replicated(self) -> bool:
        """Whether a durable call may have a replica to wait for."""
        return self._replicas != 0

    def call(self, *command: Arg, durable: bool = False, blocks: float = 0) -> "asyncio.Future[Any]":
        """Send a command. A `durable` one waits for a replica. One that `blocks` needs its own link."""
        loop = asyncio.get_running_loop()
        reply = loop.create_future()
        self._queued.append((_pack(command), reply))
        self._durable |= durable
        self._blocks = blocks
        if self._flusher is None:
            self._flusher = loop.create_task(self._flush())
        return reply

    async def _flush(self) -> None:
        batch = self._queued
        try:
            while self._queued:
                batch, durable = self._queued, self._durable
                self._queued, self._durable = [], False
                batch = [entry for entry in batch if not entry[1].done()]
                results = await self._attempt([packed for packed, _ in batch], durable)
                for (_, reply), result in zip(batch, results, strict=False):
                    if reply.done():
                        continue
                    if isinstance(result, Exception):
                        reply.set_exception(result)
                    else:
                        reply.set_result(result)
        except BaseException:
            for _, reply in batch + self._queued:
                reply.cancel()
            raise
        finally:
            self._flusher = None

    async def _attempt(self, commands: list[bytes], durable: bool) -> list[Any]:
        may_be_stale, began = self._connection.is_connected, time.monotonic()
        patience = STALE_AFTER if self._hasty and may_be_stale and self._took < STALE_AFTER / 2 else TIMEOUT
        try:
            if not may_be_stale:
                async with asyncio.timeout(TIMEOUT):
                    await self._connection.connect()
                self.connects += 1
                self._replicas = None
            async with asyncio.timeout(patience + self._blocks + sum(map(len, commands)) / 1e6):
                results = await self._exchange(commands, durable)
            self._took = time.monotonic() - began
            return results
        except (RedisError, OSError) as error:
            await self._connection.disconnect(nowait=True)
            if may_be_stale:
                return await self._attempt(commands, durable)
            if isinstance(error, RedisError):
                return [error] * len(commands)
            return [ConnectionError("Redis did not answer in time")] * len(commands)

    async def _exchange(self, commands: list[bytes], durable: bool) -> list[Any]:
        watchful = durable or bool(self._sentinels)
        old = time.monotonic() > self._counted + (0.25 if self._sentinels else 5)
        if watchful and (self._replicas is None or (old and not self._replicas)):
            await self._connection.send_packed_command(_ROLE, check_health=False)
            await self._count_replicas()
            old = False
        fenced = durable and bool(self._replicas)
        recount = watchful and bool(self._replicas) and old
        # A primary that has been replaced would still take these commands, and publish their answers. It has
        # lost its replica, though, so a WAIT in front holds them back until we hang up, which discards them.
        packed = [_FENCE * fenced, *commands, _WAIT * fenced, _ROLE * recount]
        await self._connection.send_packed_command(b"".join(packed), check_health=False)
        if fenced and await self._read(timeout=REPLICA_WAIT_MS / 1000) is None:
            raise ConnectionError(_LAGGING)
        results = [await self._read() for _ in commands]
        if fenced and await self._read() == 0:
            raise ConnectionError(_LAGGING)
        if recount:
            await self._count_replicas()
        return results

    async def _read(self, timeout: float | None = None) -> Any:
        try:
            return await self._connection.read_response(timeout=timeout)
        except ReadOnlyError:
            raise
        except ResponseError as refusal:
            return refusal

    async def _count_replicas(self) -> None:
        """Read the reply to ROLE. Raises if the server has no replicas because it has been replaced."""
        role = await self._read()
        if isinstance(role, list):
            self._replicas = len(role[2]) if role[0] == b"master" else 0
        else:
            # Some managed services have no ROLE.
            await self._connection.send_packed_command(_INFO, check_health=False)
            info = await self._read()
            self._replicas = info.count(b",state=online") if isinstance(info, bytes) else 0
        if self._sentinels and not self._replicas:
            server = self._connection
            if not await self._sentinels.confirm(server.host, server.port, wary=bool(self._counted)):
                raise ConnectionError("Redis is failing over")
        self._counted = time.monotonic()

    async def subscribe(self, channel: str) -> AsyncGenerator[bytes | None, None]:
        """Yields None once subscribed, then each message. Never reconnects, so that no gap goes unnoticed."""
        connection = self._pool.make_connection()
        try:
            async with asyncio.timeout(TIMEOUT):
                # Only `connect` asks the sentinels. Sending would connect by itself, to localhost:6379.
                await connection.connect()
                await connection.send_command("SUBSCRIBE", channel)
                await connection.read_response()
            yield None
            pinged = False
            while True:
                reply = await connection.read_response(timeout=TIMEOUT)
                if reply is None and pinged:
                    raise TimeoutError
                if pinged := reply is None:
                    await connection.send_command("PING")
                elif reply[0] == b"message":
                    yield reply[2]
        except OSError:
            raise ConnectionError("Redis stopped answering") from None
        finally:
            await connection.disconnect(nowait=True)

    async def close(self) -> None:
        if self._flusher:
            self._flusher.cancel()
        await self._connection.disconnect(nowait=True)
        if self._sentinels:
            await self._sentinels.close()
