"""Running an agent's command, from its queue or over HTTP, within the limits on new requests."""

from sayso_bot.desk import Desk
from sayso_core import rules
from sayso_core.change import Change
from sayso_core.messages import Command, Submit, SubmitBatch, ticket_id
from sayso_core.request import Request
from sayso_store import fitness, queues
from sayso_store.commit import Entry
from sayso_store.store import Locks

AT_ONCE = 96
"""The commands that a replica takes from the queues at a time."""
NEARLY_FULL = "Sayso's Redis is nearly out of memory and takes no new requests; ask its operator for more."


class Admission:
    """Counts an agent's open requests only now and then, until it is close to its limit."""

    def __init__(self, desk: Desk, max_open: int) -> None:
        self._desk = desk
        self._store = desk.store
        self._max_open = max_open
        self._headroom: dict[str, int] = {}
        self._near_limit = Locks()
        self._nearly_full = False

    async def refresh(self) -> float:
        self._headroom.clear()
        self._nearly_full = await fitness.nearly_full(self._store.redis)
        return 0.5

    async def admit(self, agent: str, message: Command, entry: Entry | None = None) -> str | None:
        """Returns the reason if it turned new requests away. Raises `TooEarly`, given an entry."""
        size = len(message.items) if isinstance(message, SubmitBatch) else int(isinstance(message, Submit))
        if size and self._nearly_full and await fitness.nearly_full(self._store.redis):
            return await self._turn_away(agent, message, entry, NEARLY_FULL)
        if size and self._headroom.get(agent, 0) < size:
            async with self._near_limit[agent]:
                if self._headroom.get(agent, 0) < size:
                    free = self._max_open - await self._store.count(f"open:{agent}")
                    self._headroom[agent] = free - AT_ONCE * size
                    if free < size:
                        reached = f"The agent {agent} has {self._max_open:,} open requests, its limit"
                        return await self._turn_away(
                            agent, message, entry, f"{reached}; cancel some or wait."
                        )
                    if self._headroom[agent] < size:
                        await self.run(agent, message, entry, in_order=True)
                        return None
        self._headroom[agent] = self._headroom.get(agent, 0) - size
        await self.run(agent, message, entry, in_order=entry is None)
        return None

    async def run(self, agent: str, message: Command, entry: Entry | None, in_order: bool) -> None:
        at = queues.queued_at(entry, self._store.now()) if entry else self._store.now()
        await self._desk.act(
            lambda change: rules.receive(change, agent, message, at, in_order),
            *_locks(agent, message),
            entry=entry,
        )

    async def _turn_away(self, agent: str, message: Command, entry: Entry | None, reason: str) -> str:
        assert isinstance(message, Submit | SubmitBatch)
        items = message.items if isinstance(message, SubmitBatch) else []
        seeds = [message.seed, *(item.seed for item in items)]

        def answer(change: Change) -> None:
            # A key that is on record adds no request, and its sender may be waiting for it to be asked anew.
            if isinstance(message, Submit) and change.get(Request, ticket_id(agent, message.seed)):
                rules.receive(change, agent, message, change.now)
            else:
                rules.turn_away(change, agent, seeds, reason)

        await self._desk.act(answer, entry=entry)
        return reason


def _locks(agent: str, message: Command) -> list[str]:
    """Messages about one request, or with one key, are dealt with in the order in which they came."""
    if isinstance(message, SubmitBatch):
        return [f"batch:{ticket_id(agent, message.seed)}"]
    if isinstance(message, Submit):
        key = [f"key:{agent}:{message.ask.key}"] if message.ask.key else []
        return [f"request:{ticket_id(agent, message.seed)}", *key]
    return [f"request:{message.id}"]
