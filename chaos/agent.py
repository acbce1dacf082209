"""An agent process. It writes down what it sees and runs, and after a kill carries on from those notes."""

import asyncio
import json
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from chaos.script import GROUP, Part, part
from sayso import AlreadyRan, AsyncSayso, OutcomeUnknown, StillPending, Unavailable

ACTION_SECONDS = 0.05


def read_journal(path: Path) -> list[dict[str, Any]]:
    # The last line may be half written.
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


class Agent:
    def __init__(self, path: Path) -> None:
        self._sayso = AsyncSayso()
        self._notes: dict[str, dict[str, Any]] = defaultdict(dict)
        for note in read_journal(path):
            self._notes[note["key"]][note["did"]] = note
        # One unbuffered write for each note: the kernel has it, whatever becomes of this process.
        self._journal = path.open("ab", buffering=0)

    def _note(self, key: str, did: str, **details: Any) -> None:
        note = self._notes[key][did] = {"key": key, "did": did, "at": time.time(), **details}
        self._journal.write(json.dumps(note).encode() + b"\n")

    async def see_through(self, mine: Part, at: float) -> None:
        notes = self._notes[mine.key]
        if "claiming" in notes and "finished" not in notes:
            self._note(mine.key, "interrupted")
        await asyncio.sleep(at - time.time())
        while "finished" not in notes:
            try:
                await self._attempt(mine)
            except Unavailable as error:
                self._note(mine.key, "interrupted" if "claiming" in notes else "unavailable", why=str(error))
                await asyncio.sleep(0.5)
                continue
            except (AlreadyRan, OutcomeUnknown) as refusal:
                self._note(mine.key, "refused", why=type(refusal).__name__)
            except Exception as error:
                self._note(mine.key, "error", why=repr(error))
            self._note(mine.key, "finished")

    async def _attempt(self, mine: Part) -> None:
        key = mine.key
        # Only a pause has `submit` repeated once it has returned, or that would hide a lost request.
        if submitted := self._notes[key].get("submitted"):
            ticket = self._sayso.ticket(submitted["id"])
        else:
            expiry = "1s" if mine.ending == "expire" else "1h"
            ticket = await self._sayso.submit(
                "Refund",
                {"order": key},
                key=key,
                author=mine.author,
                reviewers=[GROUP] if mine.to_group else None,
                expires_in=expiry,
            )
            self._note(key, "submitted", id=ticket.id)
        if mine.ending == "cancel":
            with suppress(StillPending):
                await ticket.wait(1)
            await ticket.cancel()
        decision = await ticket.wait()
        if (decision.status, decision.by) == ("refused", "operator"):
            self._notes[key].pop("submitted")
            self._note(key, "paused")
            await asyncio.sleep(0.3)
            return await self._attempt(mine)
        self._note(key, "saw", status=decision.status, reviewer=decision.reviewer)
        if decision.approved:
            self._note(key, "claiming")
            async with ticket.claim() as claim:
                self._note(key, "ran", order=claim.payload["order"])
                await asyncio.sleep(ACTION_SECONDS)
        return None


async def main(journal: Path, process: int, seed: int, count: int, begin: float, rate: float) -> None:
    agent, parts = Agent(journal), enumerate(part(seed, number) for number in range(count))
    await asyncio.gather(
        *(agent.see_through(p, begin + n / rate) for n, p in parts if process in p.processes)
    )


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), *json.loads(sys.argv[2])))
