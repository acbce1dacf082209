"""Run the stand-in that the argument names, and obey orders."""

import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial

import uvloop

from benchmarks.orders import obey
from benchmarks.standins.lean_slack import LeanSlack, LeanSlackOverHttp
from benchmarks.standins.lean_teams import LeanTeams
from benchmarks.standins.reviewers import Reviewers
from benchmarks.standins.strict import Strict

KINDS: dict[str, Callable[[AsyncExitStack], Reviewers]] = {
    "lean-slack": LeanSlack,
    "lean-slack-http": LeanSlackOverHttp,
    "lean-teams": LeanTeams,
    "strict-slack": partial(Strict, platform="slack"),
    "strict-teams": partial(Strict, platform="teams"),
}


async def main() -> None:
    async with AsyncExitStack() as stack:
        await obey(KINDS[sys.argv[1]](stack))


uvloop.run(main())
