"""Group commit, apart from any store."""

import asyncio

import pytest
from redis.exceptions import ConnectionError

from sayso_bot.together import MOST, Together


class Commits:
    """Doubles each job. The first commit waits for `go`, and a job that is an error is raised."""

    def __init__(self):
        self.groups, self.began, self.go = [], asyncio.Event(), asyncio.Event()

    async def __call__(self, jobs):
        self.groups.append(jobs)
        self.began.set()
        await self.go.wait()
        for job in jobs:
            if isinstance(job, BaseException):
                raise job
        return [2 * job for job in jobs]


async def test_jobs_that_come_during_a_commit_share_the_next_in_order_and_up_to_a_limit():
    together = Together(commits := Commits())
    first = together.add(-1)
    await commits.began.wait()
    later = [together.add(job) for job in range(MOST + 2)]
    later.pop().cancel()
    commits.go.set()
    assert await asyncio.gather(first, *later) == [2 * job for job in range(-1, MOST + 1)]
    assert commits.groups == [[-1], list(range(MOST)), [MOST]]


async def test_a_job_that_goes_alone_keeps_its_turn():
    together = Together(commits := Commits())
    commits.go.set()
    await asyncio.gather(*(together.add(job, alone=job == 3) for job in range(1, 6)))
    assert commits.groups == [[1, 2], [3], [4, 5]]


async def test_an_error_goes_to_its_own_job_alone():
    together, error = Together(commits := Commits()), ValueError()
    commits.go.set()
    assert await asyncio.gather(*map(together.add, (1, error, 3)), return_exceptions=True) == [2, error, 6]


async def test_after_an_outage_nothing_is_tried_again_since_the_commit_may_have_landed():
    together, error = Together(commits := Commits()), ConnectionError()
    commits.go.set()
    assert await asyncio.gather(*map(together.add, (1, error)), return_exceptions=True) == [error, error]
    assert len(commits.groups) == 1 and await together.add(4) == 8


async def test_nobody_is_left_waiting_when_the_connection_is_closed():
    together = Together(commits := Commits())
    first = together.add(asyncio.CancelledError())
    await commits.began.wait()
    second = together.add(1)
    commits.go.set()
    for result in (first, second):
        with pytest.raises(asyncio.CancelledError):
            await result
    assert await together.add(4) == 8
