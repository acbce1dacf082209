"""An operator who erases finished requests while the faults go on, and is killed half of the time."""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress

from harness.processes import until
from redis.exceptions import RedisError

from chaos.agent import read_journal
from chaos.checker import Evidence
from chaos.deployment import Deployment
from chaos.script import number_in, part
from sayso_core.erasure import UNFINISHED
from sayso_store.audit.log import open_log
from sayso_store.audit.verify import verify
from sayso_store.erasing.find import documents
from sayso_store.soundness import LOG_HEAD

TRIES = 5


class Eraser:
    def __init__(self, deployment: Deployment, seed: int) -> None:
        self.ended: dict[str, float] = {}
        """For each key that it began on, when a run last succeeded, or 0."""
        self.runs: Counter[str] = Counter()
        self._on, self._seed = deployment, seed
        self._heads: list[tuple[float, str]] = []

    async def work(self, pause: float, end: float) -> None:
        """Erase one request after another: at least two, and more until the `end`."""
        dice = random.Random(f"{self._seed}:eraser")
        while len(self.ended) < 2 or time.monotonic() < end:
            await asyncio.sleep(dice.uniform(0, 2 * pause))
            key = dice.choice(await until(self._finished, "a request to finish"))
            head = await until(lambda: self._on.store.redis.call("GET", LOG_HEAD), "the log's head")
            self._heads.append((time.time(), head.decode()))
            self.ended[key] = 0
            await self._erase(key, kill_after=dice.uniform(0, 0.2) if len(self.ended) % 2 == 0 else None)

    async def _finished(self) -> list[str]:
        notes = (note for journal in self._on.journals for note in read_journal(journal))
        ends = Counter(note["key"] for note in notes if note["did"] == "finished")
        askers = {key: len(part(self._seed, number_in(key) or 0).processes) for key in ends}
        return sorted(key for key in ends if ends[key] >= askers[key] and key not in self.ended)

    async def _erase(self, key: str, kill_after: float | None = None) -> None:
        """Run the command. `kill_after` counts from the moment at which it has stored what it will erase."""
        store, began = self._on.store, await until(self._begun, "the erasures under way")
        child = await self._on.command("erase", key, "--yes")
        while kill_after is not None and child.process.returncode is None:
            with suppress(RedisError):
                if set(await store.names(UNFINISHED)) - began[0]:
                    await asyncio.sleep(kill_after)
                    await child.stop()
            await asyncio.sleep(0.01)
        status = await child.process.wait()
        self.runs["finished" if status == 0 else "killed" if status < 0 else "failed"] += 1
        self.ended[key] = time.time() if status == 0 else 0

    async def _begun(self) -> list[set[str]]:
        return [set(await self._on.store.names(UNFINISHED))]

    async def finish(self, loss: tuple[float, float] | None) -> None:
        """Run again each erasure that did not succeed, or that Redis may have lost."""
        for key, at in self.ended.items():
            self.ended[key] = 0 if loss and loss[0] <= at <= loss[1] else at
            for _ in range(TRIES):
                if not self.ended[key]:
                    await self._erase(key)
        self._heads = [(at, head) for at, head in self._heads if not (loss and loss[0] - 1 <= at <= loss[1])]

    async def check(self, evidence: Evidence) -> None:
        """Add to the evidence what is left of the erased requests, and any earlier head that was lost."""
        store = self._on.store
        stored = [document async for _, document in documents(store, "request:*")]
        for key in self.ended:
            story = evidence.stories[key]
            cards = [card.text for card in story.cards if card.platform == "slack" and not story.exposed]
            places = {"the log": map(str, story.events), "a record": stored, "a card": cards}
            evidence.not_erased += [
                f"{key}: it is in {place}"
                for place, texts in places.items()
                if any(key in text for text in texts)
            ]
        with open_log(store.redis, self._on.folder / "archive") as log:
            known = (await verify(log, store.signer.keys)).problems
            for _, head in self._heads[:1] + self._heads[-1:]:
                problems = (await verify(log, store.signer.keys, head)).problems
                evidence.log_problems += [problem for problem in problems if problem not in known]
