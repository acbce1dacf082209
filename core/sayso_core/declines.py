"""What a decline means for later requests for the same action."""

import json
from typing import Any, ClassVar

from pydantic import Field

from sayso_core.change import Change, Record
from sayso_core.model import Model, digest
from sayso_core.payload import changes
from sayso_core.policy import Refused
from sayso_core.request import Earlier, Request, Verdict

STANDS_FOR = 86400


class Decline(Model):
    request: str
    round: str
    """The request, or its batch: items that were asked together could not heed each other's guidance."""
    at: float
    title: str
    guidance: str | None
    content: str | None
    """Stands for the payload, until a person approves that after all."""


class History(Record):
    """The last two rounds of declines of one action."""

    kind: ClassVar[str] = "history"
    keep_for: ClassVar[int | None] = 7 * STANDS_FOR
    declines: list[Decline] = Field(default_factory=list)
    settled: bool = False
    """An approval has come since the last decline."""

    def recent(self, now: float) -> list[Decline]:
        return [decline for decline in self.declines if decline.at > now - STANDS_FOR]

    def against(self, payload: Any, now: float) -> bool:
        """Whether a decline of this very payload stands."""
        standing = {decline.content for decline in self.recent(now)}
        return bool(standing) and _content(payload) in standing

    def stop_after_two(self, now: float) -> None:
        rounds = {decline.round: decline.guidance for decline in self.recent(now)}
        if len(rounds) >= 2:
            first, second = (f"“{words}”" if words else "no reason" for words in rounds.values())
            raise Refused(
                f"This was declined twice within a day, first with {first} and then with {second}; "
                "stop asking and tell a person."
            )

    def revised_by(self, title: str) -> str | None:
        """The declined request that a new one follows, where that can be told."""
        last = [decline for decline in self.declines if decline.round == self.declines[-1].round]
        if len(last) > 1:
            last = [decline for decline in last if decline.title == title]
        return last[0].request if len(last) == 1 and not self.settled else None


def _content(payload: Any) -> str:
    return digest(json.dumps(payload, sort_keys=True))


def history(change: Change, request: Request) -> History:
    ask, payload = request.ask, request.as_asked()
    what = ask.target or json.dumps([payload] if payload else ask.title, sort_keys=True)
    id = digest(request.agent, ask.run.id if ask.run else "", ask.gate or "", what)
    return change.get(History, id) or History(id=id)


def remember(change: Change, request: Request, verdict: Verdict) -> None:
    """Note a reviewer's verdict."""
    past = history(change, request)
    if verdict.status == "declined":
        new = Decline(
            request=request.id,
            round=request.id if request.solo else request.batches[0],
            at=change.now,
            title=request.ask.title,
            guidance=verdict.guidance,
            content=_content(request.as_asked()),
        )
        before = next((old.round for old in reversed(past.declines) if old.round != new.round), None)
        past.declines = [*(old for old in past.declines if old.round in (before, new.round)), new]
    elif past.declines:
        approved = _content(request.ask.payload)
        for decline in past.declines:
            if decline.content == approved:
                decline.content = None
    else:
        return
    past.settled = verdict.status == "approved"
    change.put(past)


def earlier(change: Change, request: Request, past: History, replaced: Request | None) -> Earlier | None:
    """What the card says of the decline that this request follows."""
    old = replaced
    if not (old and old.declined) and (id := past.revised_by(request.ask.title)):
        old = change.get(Request, id)
    if not (old and old.verdict and old.declined):
        return None
    # One agent can work for many people, and a shared target must not show one's payload to another.
    same_work = _owner(old) is not None and _owner(old) == _owner(request)
    if not (same_work or set(request.terms.reviewers) <= set(old.readers())):
        return None
    return Earlier(
        reviewer=old.verdict.reviewer,
        guidance=old.verdict.guidance,
        changes=changes(old.ask.payload, request.ask.payload),
        title=None if old.ask.title == request.ask.title else old.ask.title,
    )


def _owner(request: Request) -> str | None:
    return request.ask.run.id if request.ask.run else request.ask.author
