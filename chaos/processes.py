"""Child processes, and a Redis primary with a replica and three sentinels."""

import asyncio
import socket
import subprocess
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from redis.exceptions import RedisError

from chaos.proxy import HOST, Proxy
from sayso.link import Link

SERVICE = "sayso"
PASSWORD = "fault-run-password"


async def until(check: Callable[[], Awaitable[Any]], what: str, timeout: float = 90) -> Any:
    give_up = asyncio.get_running_loop().time() + timeout
    while asyncio.get_running_loop().time() < give_up:
        with suppress(RedisError, OSError):
            if found := await check():
                return found
        await asyncio.sleep(0.1)
    raise TimeoutError(f"Waited {timeout} s for {what}.")


def reserve_port(stack: AsyncExitStack) -> int:
    """It stays bound, so that nothing else is given the port while its server is dead."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    return int(holder.getsockname()[1])


class Child:
    """Runs until the stack closes. Its output goes to NAME.log."""

    def __init__(
        self,
        stack: AsyncExitStack,
        folder: Path,
        name: str,
        *command: Any,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.log = folder / f"{name}.log"
        self._command = list(map(str, command))
        self._env = env
        self.start()
        stack.callback(self.kill)

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.log.parent,
                env=self._env,
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Redises:
    """Clients reach every server through a proxy. Replication and the sentinels' own traffic go direct."""

    async def start(self, stack: AsyncExitStack, folder: Path) -> None:
        self.ports = [reserve_port(stack) for _ in range(2)]
        self.proxies = [await stack.enter_async_context(Proxy([port])) for port in self.ports]
        self.direct = [Link(f"redis://:{PASSWORD}@{HOST}:{port}") for port in self.ports]
        self.servers = []
        for at, port in enumerate(self.ports):
            lines = [f"requirepass {PASSWORD}", f"masterauth {PASSWORD}", 'save ""', "appendonly yes"]
            lines += ["appendfsync always", "repl-diskless-sync-delay 0"]
            lines += [f"replicaof {HOST} {self.ports[0]}"] if at else []
            self.servers.append(redis_server(stack, folder, f"redis-{at}", port, lines))
            stack.push_async_callback(self.direct[at].close)
            await until(lambda at=at: self.direct[at].call("PING"), "Redis")
        await until(lambda: self._replicated(0), "the replica")

        ports = [reserve_port(stack) for _ in range(3)]
        for port in ports:
            lines = [f"myid {port:040}", f"monitor {SERVICE} {HOST} {self.ports[0]} 2"]
            lines += [f"auth-pass {SERVICE} {PASSWORD}", f"known-replica {SERVICE} {HOST} {self.ports[1]}"]
            # Sentinel pings once a second, so a shorter limit fails a healthy primary over by chance.
            lines += [f"down-after-milliseconds {SERVICE} 2500", f"failover-timeout {SERVICE} 3000"]
            lines += [f"known-sentinel {SERVICE} {HOST} {p} {p:040}" for p in ports if p != port]
            redis_server(
                stack, folder, f"sentinel-{port}", port, [f"sentinel {x}" for x in lines], "--sentinel"
            )
        self.sentinels = [Link(f"redis://{HOST}:{port}") for port in ports]
        for sentinel in self.sentinels:
            stack.push_async_callback(sentinel.close)
        await until(self.healthy, "the sentinels")
        swaps = {_bulk(port): _bulk(proxy.port) for port, proxy in zip(self.ports, self.proxies, strict=True)}
        fronts = [await stack.enter_async_context(Proxy([port], swaps)) for port in ports]
        self.proxies += fronts
        self.url, self.direct_url = _url([front.port for front in fronts]), _url(ports)

    async def primary(self) -> int:
        """Which server it is, once the sentinels agree."""

        async def agreed() -> set[int] | None:
            asked = (s.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE) for s in self.sentinels)
            named = {int(port) for _, port in await asyncio.gather(*asked)}
            return named if len(named) == 1 else None

        return self.ports.index(*await until(agreed, "the sentinels to agree"))

    async def _replicated(self, primary: int) -> bool:
        role = await self.direct[primary].call("ROLE")
        return role[0] == b"master" and bool(role[2])

    async def healthy(self) -> bool:
        primary = await self.primary()
        for sentinel in self.sentinels:
            replicas = await sentinel.call("SENTINEL", "REPLICAS", SERVICE)
            if [replica[replica.index(b"flags") + 1] for replica in replicas] != [b"slave"]:
                return False
        return await self._replicated(primary)

    async def protected(self) -> None:
        """Until the replica has what was written without one, which no client could protect."""
        await until(self.healthy, "a replica")
        await asyncio.sleep(1)

        async def caught_up() -> bool:
            primary = await self.primary()
            written = (await self.direct[primary].call("ROLE"))[1]
            await asyncio.sleep(0.1)
            replica = await self.direct[1 - primary].call("ROLE")
            return replica[0] == b"slave" and replica[4] >= written

        await until(caught_up, "the replica to catch up")

    async def promoted(self, old: int) -> None:
        async def moved() -> bool:
            return await self.primary() != old

        await until(moved, "a failover")

    async def kill_primary(self) -> int:
        """Kill the primary, and return which server it was once the other has taken over."""
        old = await self.primary()
        self.servers[old].kill()
        await self.promoted(old)
        return old

    def rejoin(self, old: int) -> None:
        """Start a dead primary as the other server's replica."""
        with (self.servers[old].log.parent / f"redis-{old}" / "redis.conf").open("a") as conf:
            print(f"replicaof {HOST} {self.ports[1 - old]}", file=conf)
        self.servers[old].start()

    async def force_failover(self) -> None:
        """The old primary lives on, and takes writes until a sentinel demotes it some seconds later."""
        old = await self.primary()
        await until(lambda: self.sentinels[0].call("SENTINEL", "FAILOVER", SERVICE), "a failover to start")
        await self.promoted(old)


def redis_server(
    stack: AsyncExitStack, folder: Path, name: str, port: int, lines: list[str], *more: str
) -> Child:
    home = folder / name
    home.mkdir()
    (home / "redis.conf").write_text("\n".join([f"bind {HOST}", f"port {port}", f'dir "{home}"', *lines, ""]))
    return Child(stack, folder, name, "redis-server", home / "redis.conf", *more)


def _bulk(port: int) -> bytes:
    return b"$%d\r\n%d\r\n" % (len(str(port)), port)


def _url(ports: list[int]) -> str:
    return f"redis+sentinel://:{PASSWORD}@{','.join(f'{HOST}:{port}' for port in ports)}/{SERVICE}"
