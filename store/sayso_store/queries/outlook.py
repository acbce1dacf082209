"""Trying out a leave on the stored requests, without writing anything."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sayso_core.change import Change
from sayso_core.people.availability import Leave
from sayso_core.people.errors import FormError
from sayso_core.requests.foresight import Outlook, foresee
from sayso_store.store import Store

T = TypeVar("T")
Documents = dict[str, bytes | None]
PAGE = 100


async def leave_outlook(store: Store, leave: Leave, within: float = math.inf) -> Outlook:
    """What this leave would do, as far as can be told `within` so many seconds. Raises its `FormError`."""
    stop, shared = time.monotonic() + within, Documents()
    outlook = await _rehearse(store, partial(foresee, leave=leave, ids=[]), shared)
    names = await store.names(f"waiting:reviewer:{leave.email}")
    for start in range(0, len(names), PAGE):
        if time.monotonic() > stop:
            outlook.unchecked = len(names) - start
            break
        page = names[start : start + PAGE]
        shared.update(zip(page, await store.documents(page), strict=True))
        ids = [name.partition(":")[2] for name in page]
        outlook.fates += (await _rehearse(store, partial(foresee, leave=leave, ids=ids), shared)).fates
        for name in page:
            del shared[name]
    return outlook


async def _rehearse(store: Store, transaction: Callable[[Change], T], known: Documents) -> T:
    """Run a transaction on a scratch change, again if it took a record for absent that is not."""
    missed: list[str] = []

    def load(name: str) -> bytes | None:
        if name not in known:
            missed.append(name)
        return known.get(name)

    async def any_present() -> bool:
        found = await store.documents(missed)
        known.update(zip(missed, found, strict=True))
        return any(found)

    while True:
        missed.clear()
        try:
            result = transaction(Change(store.now(), store.setup, load))
        except FormError:
            if not await any_present():
                raise
        else:
            if not await any_present():
                return result
