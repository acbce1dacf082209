"""Finding people on the chat platforms."""

import asyncio

from sayso_bot.calls import Calls
from sayso_core import people
from sayso_core.change import Change
from sayso_core.chat import ChatError, Unreachable
from sayso_core.closing import instant
from sayso_core.decision import Reviewer
from sayso_core.people import Person, person
from sayso_core.routing import Find, Round, accounts
from sayso_core.seats import MAX_HANDOVERS
from sayso_store.pacing import Wait
from sayso_store.store import Store


class Directory:
    def __init__(self, store: Store, calls: Calls) -> None:
        self._store = store
        self._calls = calls
        self._lookups: dict[tuple[str, str], asyncio.Task[str | None]] = {}

    async def find(self, step: Find, round: Round) -> None:
        """Look someone up and note the result. Requests for the same newcomer share one call."""
        key = step.email, step.platform
        round.asked.add(key)
        if key not in self._lookups:
            task = self._lookups[key] = asyncio.create_task(self._look_up(step, dict(round.missed)))
            task.add_done_callback(
                lambda done: (self._lookups.pop(key), done.cancelled() or done.exception())
            )
        if problem := await asyncio.shield(self._lookups[key]):
            round.missed[key] = problem

    async def _look_up(self, step: Find, missed: dict[tuple[str, str], str]) -> str | None:
        platform = self._calls.platforms[step.platform]
        try:
            account = await self._calls.make(step.platform, "find", "", lambda: platform.find(step.email))
        except Unreachable as unreachable:
            problem = str(unreachable)
            return await self._store.change(lambda change: _note_miss(change, step, problem))

        def note(change: Change) -> bool:
            who = people.learn(change, account)
            for (email, elsewhere), problem in missed.items():
                if email == who.id and elsewhere != step.platform:
                    people.miss(change, who, elsewhere, problem)
            # An alias is not taken from someone who has an account of their own under it.
            return person(change, step.email).id == who.id

        known = await self._store.change(note)
        return None if known else f"is known to {step.platform.capitalize()} as {account.email}"

    async def problem(self, email: str) -> tuple[Person, str | None]:
        """The person, and why they cannot be reached. Raises `Outage` or `Wait` if unsure."""
        round = Round()
        while True:
            who = await self._store.change(lambda change: person(change, email))
            found = accounts(self._store.now(), who, self._calls.memory, round)
            if not isinstance(found, Find):
                return who, found if isinstance(found, str) else None
            again = (found.email, found.platform) in round.asked
            try:
                await self.find(found, round)
            except (ChatError, Wait):
                if again:
                    raise

    async def reviewer(self, email: str) -> Reviewer:
        """Follows the person's own deputies. A gate's or a request's may cover for them too."""
        who, problem = await self.problem(email)
        away, wishes = who.away(self._store.now()), who.preferences
        reason, stand_in, seen = (
            f"{email} {problem or ('is away' if away else 'is reachable')}",
            who,
            {who.id},
        )
        covered = not (problem or away)
        while not covered and stand_in.preferences.deputy and len(seen) <= MAX_HANDOVERS:
            stand_in, trouble = await self.problem(stand_in.preferences.deputy)
            if stand_in.id in seen:
                break
            seen.add(stand_in.id)
            covered = not (trouble or stand_in.away(self._store.now()))
        if problem or away:
            reason += f"; {stand_in.id} would get the card" if covered else ", and no deputy covers for them"
        until = instant(wishes.away_until) if away and wishes.away_until else None
        return Reviewer(
            email=who.id,
            reachable=not problem,
            away=away,
            away_until=until,
            deputy=wishes.deputy,
            covered=covered,
            reason=reason + ".",
        )


def _note_miss(change: Change, step: Find, problem: str) -> str:
    who = change.get(Person, step.email)
    if who is None:
        # Nobody is put on record merely because an agent named them.
        return problem
    reach = who.reach.get(step.platform)
    # "Has removed the app" says more than the look-up that follows it.
    problem = reach.problem if reach and reach.account and reach.problem else problem
    people.miss(change, who, step.platform, problem)
    return problem
