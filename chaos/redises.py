"""A Redis primary with a replica and three sentinels."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from harness.processes import HOST, redis_server, reserve_port, until

from chaos.proxy import Proxy
from sayso.transport.link import Link

SERVICE = "sayso"
PASSWORD = "fault-run-password"


class Redises:
    """The servers and sentinels. Clients reach each through a proxy, and their own traffic goes direct."""

    async def start(self, stack: AsyncExitStack, folder: Path) -> None:
        self.ports = [reserve_port(stack) for _ in range(2)]
        self.proxies = [await stack.enter_async_context(Proxy([port])) for port in self.ports]
        self.direct = [Link(f"redis://:{PASSWORD}@{HOST}:{port}") for port in self.ports]
        self.servers = []
        for at, port in enumerate(self.ports):
            lines = [f"requirepass {PASSWORD}", f"masterauth {PASSWORD}", "appendonly yes"]
            lines += ["appendfsync always", "repl-diskless-sync-delay 0"]
            lines += [f"replicaof {HOST} {self.ports[0]}"] if at else []
            self.servers.append(await redis_server(stack, folder / f"redis-{at}", port, lines))
            stack.push_async_callback(self.direct[at].close)
        await until(lambda: self._replicated(0), "the replica")

        ports = [reserve_port(stack) for _ in range(3)]
        for port in ports:
            lines = [f"myid {port:040}", f"monitor {SERVICE} {HOST} {self.ports[0]} 2"]
            lines += [f"auth-pass {SERVICE} {PASSWORD}", f"known-replica {SERVICE} {HOST} {self.ports[1]}"]
            # Sentinel pings once a second, so a shorter limit fails a healthy primary over by chance.
            lines += [f"down-after-milliseconds {SERVICE} 2500", f"failover-timeout {SERVICE} 3000"]
            lines += [f"known-sentinel {SERVICE} {HOST} {p} {p:040}" for p in ports if p != port]
            await redis_server(
                stack, folder / f"sentinel-{port}", port, [f"sentinel {x}" for x in lines], "--sentinel"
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
        """The index of the primary, once the sentinels agree."""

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
        """Wait until the replica has what was written without one, which no client could protect."""
        await until(self.healthy, "a replica")
        await asyncio.sleep(1)

        async def caught_up() -> bool:
            primary = await self.primary()
            written = (await self.direct[primary].call("ROLE"))[1]
            await asyncio.sleep(0.1)
            replica = await self.direct[1 - primary].call("ROLE")
            return bool(replica[0] == b"slave" and replica[4] >= written)

        await until(caught_up, "the replica to catch up")

    async def promoted(self, old: int) -> None:
        async def moved() -> bool:
            return await self.primary() != old

        await until(moved, "a failover")

    async def kill_primary(self) -> int:
        """Kill the primary, and return which server it was once the other has taken over."""
        old = await self.primary()
        await self.servers[old].stop()
        await self.promoted(old)
        return old

    async def rejoin(self, old: int) -> None:
        """Start a dead primary as the other server's replica."""
        with (self.servers[old].folder / "redis.conf").open("a") as conf:
            print(f"replicaof {HOST} {self.ports[1 - old]}", file=conf)
        await self.servers[old].start()

    async def force_failover(self) -> None:
        """Promote the replica. The old primary takes writes until a sentinel demotes it, seconds later."""
        old = await self.primary()

        async def moved() -> bool:
            if await self.primary() != old:
                return True
            # Sentinel refuses while one is under way, and gives one up if the replica has only just started.
            await self.sentinels[0].call("SENTINEL", "FAILOVER", SERVICE)
            return False

        await until(moved, "a failover")


def _bulk(port: int) -> bytes:
    return b"$%d\r\n%d\r\n" % (len(str(port)), port)


def _url(ports: list[int]) -> str:
    return f"redis+sentinel://:{PASSWORD}@{','.join(f'{HOST}:{port}' for port in ports)}/{SERVICE}"
