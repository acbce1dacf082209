"""Agents' credentials. They are kept as records, because Redis forgets its users at a restart or failover."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from redis.exceptions import ResponseError

from sayso_core.change import Change, Record
from sayso_core.model import NAME
from sayso_core.people.agent import Agent
from sayso_core.protocol import keys
from sayso_store import queues
from sayso_store.commit import feed_key
from sayso_store.connection import StoreError
from sayso_store.private import USERS_FILE
from sayso_store.records import load
from sayso_store.store import Store


class Removed(Record):
    """Keeps a removed agent's name taken: its answers, keys and unclaimed approvals go by that name."""

    kind: ClassVar[str] = "removed-agent"
    http: bool


def fingerprint(secret: str) -> str:
    """A secret's hash, as Redis's ACL takes it. A plain one is enough for 192 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def holds(agent: Agent, secret: str) -> bool:
    return hmac.compare_digest(agent.secret_hash, fingerprint(secret))


async def everyone(store: Store) -> list[Agent]:
    return await load(store, Agent, await store.names("agents"))


async def _users(store: Store) -> dict[str, bool]:
    """Redis's users, each with whether it is one of our agents. Empty where Redis does not list them."""
    with suppress(ResponseError):
        users = [user.decode().split() for user in await store.redis.call("ACL", "LIST")]
        return {name: f"&{keys.wake(name)}" in rules for _, name, *rules in users}
    return {}


async def _can_make_users(store: Store) -> bool:
    """Whether Redis lets us list, make and delete users. Managed services often allow only the first."""
    with suppress(ResponseError):
        # No agent's name has a dot.
        await store.redis.call("ACL", "SETUSER", "sayso.probe", "off")
        await store.redis.call("ACL", "DELUSER", "sayso.probe")
        return bool(await _users(store))
    return False


async def _delete_user(store: Store, name: str) -> None:
    """Delete the agent's Redis user, if it has one. That also ends its connections."""
    try:
        if (await _users(store)).get(name):
            await store.redis.call("ACL", "DELUSER", name)
    except ResponseError:
        raise StoreError(
            f"Redis will not delete its user {name}, so the old secret still works there. Delete that user "
            "with your provider's tools, and run this again."
        ) from None


async def add(store: Store, name: str, http: bool) -> tuple[Agent, str]:
    """Make an agent and its secret. It is an HTTP agent if asked, and where Redis makes no users for us."""
    if not re.fullmatch(NAME, name):
        raise StoreError(
            "An agent's name is up to 64 letters, digits, - and _, and starts with a letter or digit."
        )
    if name == "default" or (await _users(store)).get(name) is False:
        raise StoreError(f"Redis already has a user named {name}. Choose another name.")
    secret, http = secrets.token_hex(24), http or not await _can_make_users(store)

    def create(change: Change) -> Agent:
        if change.get(Agent, name):
            raise StoreError(f"The agent {name} exists. `sayso agent rotate {name}` gives it a new secret.")
        if change.get(Removed, name):
            raise StoreError(
                f"The agent {name} was removed, and a new one would inherit its decisions. Choose another "
                f"name, or bring it back with `sayso agent rotate {name}`."
            )
        agent = Agent(id=name, secret_hash=fingerprint(secret), http=http, created=change.now)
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
    """Give an agent a new secret. That also brings a removed one back."""
    secret, no_acl = secrets.token_hex(24), not await _can_make_users(store)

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


async def _issue(store: Store, transaction: Callable[[Change], Agent]) -> Agent:
    agent = await store.change(transaction)
    if agent.http:
        await _delete_user(store, agent.id)
    await _grant(store, agent)
    await _save_users(store)
    return agent


async def remove(store: Store, name: str) -> None:
    """Revoke an agent's credential and delete its queue. Running it again finishes an interrupted removal."""

    def delete(change: Change) -> None:
        if not change.get(Removed, name):
            agent = existing(change, name)
            change.drop(agent)
            change.put(Removed(id=name, http=agent.http))
            change.log(agent, "agent_removed", agent=name)

    await store.change(delete)
    await _delete_user(store, name)
    await _save_users(store)
    await store.redis.call("DEL", keys.queue(name), feed_key(name))


async def restore(store: Store, agents: list[Agent]) -> None:
    """Make Redis's users match the records."""
    wanted, managing = {agent.id for agent in agents if not agent.http}, await _can_make_users(store)
    for name, ours in (await _users(store) if managing else {}).items():
        # Checked again, because the agent may have been added since the list was read.
        if ours and name not in wanted and await store.documents([f"{Agent.kind}:{name}"]) == [None]:
            await store.redis.call("ACL", "DELUSER", name)
    for agent in agents:
        # A store that was moved to a Redis that makes no users still serves every agent over HTTP.
        await (_grant(store, agent) if managing else queues.create(store.redis, agent.id))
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
    """Save the private Redis's users to its file. `restore` mends a failed save."""
    with suppress(ResponseError):
        setting = await store.redis.call("CONFIG", "GET", "aclfile")
        if setting and setting[-1].endswith(USERS_FILE.encode()):
            await store.redis.call("ACL", "SAVE")
