"""Blanking the messages that showed an erased request and that no record keeps up to date.

Those are reminders, word of endings, digests, cards that were replaced, and the cards of purged requests.
Only the log still knows them.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sayso_core.change import Change
from sayso_core.model import short_hash
from sayso_core.outbox.notices import ENDINGS, REMINDER, WAITING, Notice
from sayso_core.outbox.owed import Ref, WithOutbox
from sayso_core.people.person import whois
from sayso_core.requests.request import Request

BLANKING = "erased-"
"""Begins the topic of a notice whose messages are to be blanked."""


class Sent(NamedTuple):
    """A message, as the log names it."""

    person: str
    platform: str
    id: str
    request: str
    """The request whose own card it is, if any."""
    topic: str
    """The topic of its notice, if it is no request's own card."""


@dataclass
class _Life:
    """When a request was open, and before whom. Times are the log's, which sort as text."""

    asked: str = ""
    decided: str = "9"
    people: set[str] = field(default_factory=set)
    sampled_for: str | None = None


class MessageFinder:
    """Finds the messages that may show some requests and batches, given the log's events in order."""

    def __init__(self, ids: Container[str]) -> None:
        self.files: set[tuple[str, str, str]] = set()
        """The request, the person and the platform, wherever attachments were sent."""
        self._ids = ids
        self._direct: set[Sent] = set()
        self._folded: set[tuple[str, str, str]] = set()
        self._notices: dict[tuple[str, str, str], list[Sent]] = defaultdict(list)
        self._digests: dict[str, list[tuple[str, Sent]]] = defaultdict(list)
        self._lives: dict[str, _Life] = defaultdict(_Life)

    def see(self, event: dict[str, Any]) -> None:
        request, kind = event.get("request", ""), event.get("kind", "")
        ours = any(id in self._ids for id in (request, event.get("batch"), *event.get("requests", ())))
        if "message" in event and "person" in event and (ours or kind):
            sent = Sent(
                event["person"], event["platform"], event["message"], request, event.get("batch", kind)
            )
            if kind == "digest":
                self._digests[sent.person].append((event["at"], sent))
            elif ours:
                self._direct.add(sent)
            # A waiting message shows only what is open, and is blanked once another replaces it.
            elif "notice" in event and kind != WAITING:
                self._notices[sent.person, kind, event["notice"]].append(sent)
        if request in self._ids:
            self._follow(self._lives[request], event)

    def _follow(self, life: _Life, event: dict[str, Any]) -> None:
        life.asked = life.asked or event["at"]
        life.people.update(filter(None, map(event.get, ("person", "to", "reviewer"))))
        life.people.update(event.get("terms", {}).get("reviewers", ()))
        match event["event"]:
            case "decided":
                life.decided = event["at"]
            case "sampled":
                life.sampled_for = event["person"]
            case "folded":
                self._folded.add((event["person"], event["kind"], event["notice"]))
            case "file_offered" | "file_arrived":
                self.files.add((event["request"], event["person"], event["platform"]))

    def messages(self) -> set[Sent]:
        noticed = (sent for notice in self._folded for sent in self._notices.get(notice, ()))
        return {
            *self._direct,
            *noticed,
            *(sent for life in self._lives.values() for sent in self._listing(life)),
        }

    def _listing(self, life: _Life) -> Iterator[Sent]:
        for person in life.people:
            # A digest is drawn a moment before it is logged, and a sample comes in the next one.
            later = [(at, sent) for at, sent in self._digests.get(person, ()) if at >= life.asked]
            after = (
                [at[:16] for at, _ in later if at > life.decided][:1] if person == life.sampled_for else []
            )
            yield from (sent for at, sent in later if at[:16] <= max([life.decided[:16], *after]))


def blank(change: Change, person: str, messages: Sequence[Sent]) -> int:
    """Owe the blanking of some of one person's messages. Returns how many are in chats that are lost."""
    notice = Notice(
        id=f"{person}/{BLANKING}{short_hash(*(sent.id for sent in messages))}", created=change.now
    )
    reach, lost = whois(change, person).reach, 0
    for sent in messages:
        owner: WithOutbox | None = (
            change.get(Request, sent.request)
            if sent.request
            else change.get(Notice, f"{person}/{sent.topic}")
        )
        tracked = owner and next((card for card in owner.outbox.posted if card.ref.id == sent.id), None)
        if owner and tracked:
            if sent.topic not in (REMINDER, *ENDINGS):
                # Its own record draws it afresh.
                continue
            owner.outbox.posted.remove(tracked)
            change.put(owner)
        if account := sent.platform in reach and reach[sent.platform].account:
            ref = Ref(account.conversation, sent.id, account.via)
            notice.outbox.adopt(person, sent.platform, ref, change.now).moved = True
        else:
            lost += 1
    if notice.outbox.posted:
        change.put(notice)
    return lost
