"""The locks that keep one record's transactions in order."""

import asyncio

import pytest

from sayso_store.locks import Locks


@pytest.mark.parametrize("cancelled", ["before its turn", "as its turn comes"])
async def test_a_lock_goes_to_each_waiter_in_turn_past_one_that_is_cancelled(cancelled):
    locks, served = Locks(), []

    async def use(number):
        async with locks["a"]:
            served.append(number)
            await asyncio.sleep(0)
            served.append(number)

    await locks.acquire("a")
    await locks.acquire("b")
    tasks = [asyncio.create_task(use(number)) for number in range(3)]
    await asyncio.sleep(0)
    assert not served
    steps = [tasks[0].cancel, lambda: locks.release("a")]
    for step in steps if cancelled == "before its turn" else reversed(steps):
        step()
    await asyncio.wait(tasks, timeout=5)
    await asyncio.wait_for(use(3), 5)
    assert served == [1, 1, 2, 2, 3, 3]
