"""A group whose members change all through the run."""

import asyncio
import random
from itertools import count

from harness.processes import until

from chaos.script import GROUP, PEOPLE
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.people.groups import Group
from sayso_core.people.membership import check_soon, set_members
from sayso_store.store import Store

GATES_FILE = f"[groups.{GROUP[1:]}]\n"
SIZE, SHIFT_SECONDS = 4, 0.5


class Rota:
    def __init__(self, store: Store, seed: int) -> None:
        self._transactions = Transactions(store)
        self._people = random.Random(f"{seed}:rota").sample(list(PEOPLE), len(PEOPLE))

    async def shift(self, number: int) -> None:
        """Put the next person in the place of the longest serving, as `sayso groups set` does."""

        def fill(change: Change) -> bool:
            if group := change.get(Group, GROUP):
                members = (self._people[(number + at) % len(self._people)] for at in range(SIZE))
                set_members(change, group, members, {}, by="operator")
                check_soon(change)
            return group is not None

        await until(lambda: self._transactions.run(fill), "the group to change")

    async def keep_changing(self) -> None:
        for number in count(1):
            await asyncio.sleep(SHIFT_SECONDS)
            await self.shift(number)
