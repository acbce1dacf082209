"""Reading the log, and today's people and groups, for a replay. Nothing is written."""

from sayso_core.change import Record
from sayso_core.people.groups import Group
from sayso_core.people.person import Person
from sayso_core.policy.gates import Gates
from sayso_core.policy.ledger import Ledger
from sayso_core.requests.replay import EVENTS, LEAD_IN, Replay
from sayso_core.requests.request import Request
from sayso_store.audit.log import Log, before, of_kinds
from sayso_store.queries.roster import everyone
from sayso_store.records import load
from sayso_store.store import Store

_RELEVANT = of_kinds(*EVENTS)


async def replay_log(store: Store, log: Log, file: Gates, since: float) -> Replay:
    """Run the requests that were asked from `since` until now through these rules."""
    replay = Replay(file, await _records(store, file), since)
    async for page in log.pages(before(since - LEAD_IN)):
        for entry in page:
            if _RELEVANT.match(entry.body):
                replay.take(entry.at, entry.fields())
    replay.finish(await load(store, Request, [f"{Request.kind}:{id}" for id in replay.undecided()]))
    return replay


async def _records(store: Store, file: Gates) -> list[Record]:
    people = await everyone(store)
    accounts = (reach.account for who in people for reach in who.reach.values() if reach.account)
    aliases = [f"{Person.kind}:{alias}" for account in accounts for alias in account.aliases]
    return [
        *people,
        *await load(store, Person, aliases),
        *await load(store, Group, await store.names("groups")),
        *await load(store, Ledger, [f"{Ledger.kind}:{table}" for table in file.gates]),
    ]
