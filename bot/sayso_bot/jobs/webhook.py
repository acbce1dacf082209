"""Posting each decision to its agent's webhook, signed as Standard Webhooks describes."""

import asyncio
import base64
import hmac
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_address
from typing import ClassVar

import aiohttp
import structlog
from yarl import URL

from sayso.hidden import read_decision
from sayso_bot.agents.api.shapes import encode
from sayso_bot.transactions import Transactions
from sayso_core.change import Change, Record
from sayso_core.due import named
from sayso_core.model import short_hash
from sayso_core.people.agent import Agent
from sayso_core.requests.close import decision
from sayso_core.requests.request import Request
from sayso_core.retry import Retry
from sayso_core.text import DAY
from sayso_store import agents, due

log = structlog.get_logger()
TIMEOUT = 10
AT_ONCE = 16
"""Posts in flight to one agent."""
TURN_WITHIN = 15
LEASE = TURN_WITHIN + TIMEOUT + 5
RETRY = Retry(first=5, longest=3600)
SECRET_PREFIX = "whsec_"


class Attempts(Record):
    """The tries at posting one decision. Its id is the message's.

    Every write of a request makes its webhook due again, so this is what spaces the tries.
    """

    kind: ClassVar[str] = "webhook"
    keep_for: ClassVar[int | None] = 7 * DAY
    first: float
    next: float = 0
    count: int = 0


@dataclass(frozen=True)
class Post:
    id: str
    url: str = field(repr=False)
    secret: str = field(repr=False)
    body: bytes = field(repr=False)

    def headers(self, now: int) -> dict[str, str]:
        key = base64.b64decode(self.secret.removeprefix(SECRET_PREFIX))
        signature = hmac.digest(key, f"{self.id}.{now}.".encode() + self.body, "sha256")
        return {
            "content-type": "application/json",
            "webhook-id": self.id,
            "webhook-timestamp": str(now),
            "webhook-signature": "v1," + base64.b64encode(signature).decode(),
        }


def point(change: Change, name: str, url: str | None) -> str | None:
    """Set or remove an agent's webhook. Returns the new signing secret."""
    agent = agents.existing(change, name)
    agent.webhook = url
    agent.webhook_secret = url and SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    change.put(agent)
    # The rest of the address can hold a token.
    change.log(agent, "webhook_set" if url else "webhook_removed", agent=name, host=url and URL(url).host)
    return agent.webhook_secret


def acceptable(url: str) -> bool:
    """Whether this is https, or http on loopback, as read by the parser that will post to it."""
    with suppress(ValueError):
        parsed = URL(url)
        if not parsed.host or parsed.user or parsed.password or " " in url or not url.isprintable():
            return False
        if parsed.scheme == "http":
            return parsed.host == "localhost" or ip_address(parsed.host).is_loopback
        return parsed.scheme == "https"
    return False


def _owed(change: Change, name: str) -> tuple[Request, Attempts] | None:
    request = named(change, name)
    if not (isinstance(request, Request) and request.verdict and request.webhook == "due"):
        return None
    # A key that is asked again keeps its request's id, and each decision or revocation is another message.
    id = "msg_" + short_hash(request.id, repr((request.revoked or request.verdict).at))
    return request, change.get(Attempts, id) or Attempts(id=id, first=change.now)


def _begin(name: str, change: Change) -> Post | float | None:
    """Claim a try, or say when the next is due. None if nothing is owed."""
    if (owed := _owed(change, name)) is None:
        return None
    request, attempts = owed
    # A try that is further off than its pause was set before Redis's clock stepped back.
    if 0 < attempts.next - change.now <= max(LEASE, RETRY.pause(attempts.count) or 0) + 1:
        return attempts.next
    agent = change.get(Agent, request.agent)
    if not (agent and agent.webhook and agent.webhook_secret):
        return _settle(change, request, attempts, "the agent no longer has a webhook", again=False)
    attempts.count += 1
    attempts.next = change.now + LEASE
    change.put(attempts)
    told = read_decision(decision(request))
    body = {"type": "request.decided", "timestamp": told.at, "data": told}
    return Post(attempts.id, agent.webhook, agent.webhook_secret, encode(body).encode())


def _end(name: str, id: str, problem: str | None, change: Change) -> float | None:
    owed = _owed(change, name)
    if owed is None or owed[1].id != id:
        return None
    return _settle(change, *owed, problem, again=change.now < owed[1].first + DAY)


def _settle(
    change: Change, request: Request, attempts: Attempts, problem: str | None, again: bool
) -> float | None:
    """Log how a try went. Returns the time of the next, if there is to be one."""
    if problem:
        request.log(change, "webhook_failed", attempt=attempts.count, problem=problem, again=again)
    else:
        request.log(change, "webhook_sent", attempt=attempts.count)
    if problem and again and (pause := RETRY.pause(attempts.count)):
        attempts.next = change.now + pause
        change.put(attempts)
        return attempts.next
    request.webhook = "failed" if problem else "sent"
    change.put(request)
    change.drop(attempts)
    return None


class _Endpoint:
    """One agent's connections and turns, which no other agent waits for."""

    def __init__(self) -> None:
        self.users = 0
        self.turns = asyncio.Semaphore(AT_ONCE)
        self.http = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())

    async def post(self, post: Post, now: float) -> str | None:
        """Send it, and return any problem. That quotes neither address nor answer, which can hold secrets."""
        try:
            async with (
                asyncio.timeout(TIMEOUT),
                self.http.post(
                    post.url, data=post.body, headers=post.headers(int(now)), allow_redirects=False
                ) as response,
            ):
                return None if 200 <= response.status < 300 else f"it answered {response.status}"
        except TimeoutError:
            return f"no answer within {TIMEOUT} seconds"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return f"the connection failed ({type(error).__name__})"


class Webhooks:
    def __init__(self, transactions: Transactions) -> None:
        self._transactions = transactions
        self._store = transactions.store
        self._endpoints: dict[str, _Endpoint] = {}

    async def send(self, name: str) -> None:
        if (owed := await self._store.change(partial(_owed, name=name))) is None:
            return
        agent, decided = owed[0].agent, owed[0].lists()["closed"]
        # Thousands can wait here for their turn, and need not hold their payloads meanwhile.
        del owed
        async with self._endpoint(agent) as endpoint:
            try:
                await asyncio.wait_for(endpoint.turns.acquire(), TURN_WITHIN)
            except TimeoutError:
                # The older a backlog, the less often it comes round to crowd the list.
                now = self._store.now()
                await due.postpone(self._store, "webhook", name, now + min(RETRY.longest, now - decided))
                return
            try:
                again = await self._try(name, agent, endpoint)
            finally:
                endpoint.turns.release()
        if again:
            await due.postpone(self._store, "webhook", name, again)

    async def _try(self, name: str, agent: str, endpoint: _Endpoint) -> float | None:
        post = await self._transactions.run(partial(_begin, name), name)
        if not isinstance(post, Post):
            return post
        if problem := await endpoint.post(post, self._store.now()):
            log.warning("webhook_failed", request=name.partition(":")[2], agent=agent, problem=problem)
        return await self._transactions.run(partial(_end, name, post.id, problem), name)

    @asynccontextmanager
    async def _endpoint(self, agent: str) -> AsyncIterator[_Endpoint]:
        endpoint = self._endpoints[agent] = self._endpoints.get(agent) or _Endpoint()
        endpoint.users += 1
        try:
            yield endpoint
        finally:
            endpoint.users -= 1
            if not endpoint.users:
                await self._endpoints.pop(agent).http.close()
