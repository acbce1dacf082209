"""The sizes of lists, for a transaction that chooses the shortest."""

from collections import Counter

from sayso_core.change import Change
from sayso_store.commit import list_key
from sayso_store.connection import Connection, Script

_SIZES = Script(f"""
local sizes = {{}}
for name in string.gmatch(ARGV[1], '[^\\n]+') do
  sizes[#sizes + 1] = redis.call('ZCARD', '{list_key("")}' .. name)
end
return sizes
""")


class Uncounted(Exception):
    """A transaction needs the sizes of these lists."""


def uncounted(lists: list[str]) -> list[int]:
    """Stands for `Sizes.of` in a transaction's first run, since nearly none needs sizes."""
    raise Uncounted(*lists)


class Sizes:
    """What one transaction knows of the lists' sizes.

    They include what this process's other commits are about to add. So choices that are made at once spread
    out, without having to take turns.
    """

    def __init__(self, arriving: Counter[str]) -> None:
        self._arriving = arriving
        self._counted: dict[str, int] = {}
        self._own: list[str] = []

    def of(self, lists: list[str]) -> list[int]:
        if missing := [name for name in lists if name not in self._counted]:
            raise Uncounted(*missing)
        return [self._counted[name] + self._arriving[name] for name in lists]

    async def count(self, redis: Connection, lists: tuple[str, ...]) -> None:
        self._counted.update(zip(lists, await _SIZES.run(redis, "\n".join(lists)), strict=True))

    def expect(self, change: Change) -> None:
        """Have the others count the requests that this change adds to the counted lists, until `forget`."""
        for name, places in change.placed.items():
            self._own += (places.keys() - change.listed[name].keys()) & self._counted.keys()
        self._arriving.update(self._own)

    def forget(self) -> None:
        self._arriving -= Counter(self._own)
        self._own = []
