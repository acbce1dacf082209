"""How a child process is told what to do: a line of JSON in, a line of JSON out.

The peers' environments import this, so it uses the standard library alone.
"""

import asyncio
import json
import os
import sys

LONGEST_LINE = 1 << 28


async def obey(servant: object) -> None:
    """Run the methods that the parent names, until it closes our input or dies."""
    # Some products print, which must not end up among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    orders, loop = asyncio.StreamReader(LONGEST_LINE), asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    while line := await orders.readline():
        name, arguments = json.loads(line)
        print(json.dumps(await getattr(servant, name)(**arguments)), file=answers, flush=True)
