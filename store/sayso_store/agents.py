"""Agents' credentials. They are kept as records, because Redis forgets its users at a restart or failover."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from redis.exceptions import ResponseError

from sayso_core import keys
from sayso_core.change import Change, Record
from sayso_core.model import NAME
from sayso_core.people import Agent
from sayso_store import queues
from sayso_store.commit import feed_key
from sayso_store.connection import StoreError
from sayso_store.private import USERS_FILE
from sayso_store.queries import load
from sayso_store.store import Store


class Removed(Record):
    """Keeps a removed agent's name taken: its answers, keys and unclaimed approvals go by that name."""

    kind: ClassVar[str] = "removed-agent"
    http: bool


def fingerprint(secret: str) -> str:
    """A secret is 192 random bits, so a plain hash is enough. It is also what Redis's ACL takes."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def holds(agent: Agent, secret: str) -> bool:
    return hmac.compare_digest(agent.secret_hash, fingerprint(secret))


async def everyone(store: Store) -> list[Agent]:
    return await load(store, Agent, await store.names("agents"))


async def acl_users(store: Store) -> dict[str, bool] | None:
    """Whether each Redis user is one of our agents. None where Redis has no ACL commands for us."""
    try:
        rules = [rule.decode() for rule in await store.redis.call("ACL", "LIST")]
    except ResponseError:
        return None
    return {rule.split()[1]: f"&{keys.wake(rule.split()[1])}" in rule.split() for rule in rules}


async def add(store: Store, name: str, http: bool) -> tuple[Agent, str]:
    """The agent and its secret. It is an HTTP agent if asked, and where Redis has no ACL commands."""
    if not re.fullmatch(NAME, name):
        raise StoreError(
            "An agent's name is up to 64 letters, digits, - and _, and starts with a letter or digit."
        )
    users = await acl_users(store)
    if name == "default" or (users and users.get(name) is False):
        raise StoreError(f"Redis already has a user named {name}. Choose another name.")
    secret = secrets.token_hex(24)

    def create(change: Change) -> Agent:
        if change.get(Agent, name):
            raise StoreError(f"The agent {name} exists. `sayso agent rotate {name}` gives it a new secret.")
        if change.get(Removed, name):
            raise StoreError(
                f"The agent {name} was removed, and a new one would inherit its decisions. Choose another "
                f"name, or bring it back with `sayso agent rotate {name}`."
            )
        agent = Agent(
            id=name, secret_hash=fingerprint(secret), http=http or users is None, created=change.now
        )
        change.put(agent)
        change.log(agent, "agent_added", agent=name)
        return agent

    return await _issue(store, create), secret


def existing(change: Change, name: str) -> Agent:
    agent = change.get(Agent, name)
    if agent is None:
        raise StoreError(f"There is no agent named {name!r}. `sayso agent list` shows them.")
    return agent


async def rotate(store: Store, name: str) -> tuple[Agent, str]:
    """A new secret, which also brings a removed agent back."""
    secret, no_acl = secrets.token_hex(24), await acl_users(store) is None

    def renew(change: Change) -> Agent:
        if removed := change.get(Removed, name):
            change.drop(removed)
            agent = Agent(id=name, secret_hash="", http=removed.http, created=change.now)
        else:
            agent = existing(change, name)
        agent.secret_hash, agent.http = fingerprint(secret), agent.http or no_acl
        change.put(agent)
        change.log(agent, "agent_rotated", agent=name)
        return agent

    return await _issue(store, renew), secret


async def _issue(store: Store, rule: Callable[[Change], Agent]) -> Agent:
    agent = await store.change(rule)
    await _grant(store, agent)
    await _save_users(store)
    return agent


async def remove(store: Store, name: str) -> None:
    """Running it again finishes an interrupted removal."""

    def delete(change: Change) -> Removed:
        if removed := change.get(Removed, name):
            return removed
        agent = existing(change, name)
        removed = Removed(id=name, http=agent.http)
        change.drop(agent)
        change.put(removed)
        change.log(agent, "agent_removed", agent=name)
        return removed

    if not (await store.change(delete)).http:
        # Deleting the user also ends its connections.
        await store.redis.call("ACL", "DELUSER", name)
    await _save_users(store)
    await store.redis.call("DEL", keys.queue(name), feed_key(name))


async def restore(store: Store, agents: list[Agent]) -> None:
    """Make Redis's users match the records."""
    wanted, users = {agent.id for agent in agents if not agent.http}, await acl_users(store)
    for name, ours in (users or {}).items():
        # Checked again, because the agent may have been added since the list was read.
        if ours and name not in wanted and await store.documents([f"{Agent.kind}:{name}"]) == [None]:
            await store.redis.call("ACL", "DELUSER", name)
    for agent in agents:
        # A store that was moved to a Redis without ACL commands still serves every agent over HTTP.
        await (queues.create(store.redis, agent.id) if users is None else _grant(store, agent))
    await _save_users(store)


async def _grant(store: Store, agent: Agent) -> None:
    await queues.create(store.redis, agent.id)
    if agent.http:
        return
    # A new password alone would leave the old one's connections open.
    user = await store.redis.call("ACL", "GETUSER", agent.id)
    if user and user[user.index(b"passwords") + 1] != [agent.secret_hash.encode()]:
        await store.redis.call("ACL", "DELUSER", agent.id)
    rules = ["reset", "on", f"#{agent.secret_hash}", "resetchannels", f"&{keys.wake(agent.id)}"]
    rules += ["+ping", "+select", "+role", "+wait", "+subscribe", "+unsubscribe"]
    rules += [
        f"(+xadd %W~{keys.queue(agent.id)})",
        f"(+get +mget %R~{keys.answer(agent.id, '*')} %R~{keys.ALIVE})",
    ]
    await store.redis.call("ACL", "SETUSER", agent.id, *rules)


async def _save_users(store: Store) -> None:
    """Only on the private Redis: any other's files are its operator's. `restore` mends a failed save."""
    with suppress(ResponseError):
        setting = await store.redis.call("CONFIG", "GET", "aclfile")
        if setting and setting[-1].endswith(USERS_FILE.encode()):
            await store.redis.call("ACL", "SAVE")
