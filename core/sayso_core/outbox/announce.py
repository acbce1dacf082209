"""How each person hears of a request: by a card of its own, or folded into a message about many."""

from typing import ClassVar

from sayso_core.change import Change, Record
from sayso_core.outbox.notices import (
    ENDINGS,
    INBOX,
    QUIET_FOR,
    REMINDER,
    WAITING,
    Notice,
    in_chat,
    notify,
    refresh,
    watching,
)
from sayso_core.outbox.owed import ANY_DAY, Told
from sayso_core.people.groups import is_group
from sayso_core.people.person import Person, whois
from sayso_core.requests.assign import spare
from sayso_core.requests.queue import QueueKey
from sayso_core.requests.request import Request

MOST_CARDS = 3
"""How many unanswered cards one agent may put before one person within `QUIET_FOR`."""
_FOLLOWED = ("queue", "decided-for", REMINDER, *ENDINGS)
"""The kinds of list from which notices are drawn."""


class Unanswered(Record):
    """The latest cards from one agent that one person has not answered. Its id is ``person/agent``.

    One that expired or was withdrawn still counts, or an agent could flood someone by asking and cancelling.
    """

    kind: ClassVar[str] = "unanswered"
    keep_for: ClassVar[int | None] = QUIET_FOR
    cards: dict[str, float] = {}
    """When each was sent, by the id of its request or batch."""


def announce(change: Change, request: Request) -> None:
    """Tell whoever has newly to answer a request, and bring the notices that count it up to date."""
    told, present = request.outbox.told, request.present_holders()
    if _keep_to_hours(change, request, present):
        present = request.present_holders()
    for person in list(told):
        if person not in present:
            del told[person]
            if change.setup.pacing and (request.verdict is None or request.verdict.by == "reviewer"):
                _note_answer(change, request, person)
    for person in present:
        if person not in told:
            told[person] = _tell(change, request, person)
    name = request.name
    before, after = change.listed[name], request.places()
    change.placed[name] = after
    for listed in before.keys() ^ after.keys():
        if listed.startswith(_FOLLOWED):
            _follow_list(change, request, listed, entered=listed in after)
    if ("paused" in before) != ("paused" in after):
        for listed in (listed for listed in after if listed.startswith("queue:")):
            _follow_list(change, request, listed, entered=False)


def retell(change: Change, request: Request, person: str) -> None:
    """Have a request announced afresh if what told this person of it is gone, or no longer what they want."""
    told = request.outbox.told.get(person)
    if told == "digest":
        stands = _digest_only(whois(change, person))
    else:
        topic = request.batch if told == "batch" else WAITING
        stands = in_chat(
            change, request if told == "card" else change.get(Notice, f"{person}/{topic}"), person
        )
    if told and not stands:
        del request.outbox.told[person]
        change.put(request)


def _keep_to_hours(change: Change, request: Request, present: list[str]) -> bool:
    """Take back a card that would now arrive outside its reader's hours. Says if anyone was spared."""
    outbox, spared = request.outbox, False
    for person in present:
        cards = [new for new in outbox.outgoing if (new.kind, new.person) == ("card", person)]
        unsent = person not in outbox.told or (cards and outbox.told[person] == "card")
        if unsent and (begins := spare(change, request, person)):
            spared = True
            for card in cards:
                card.not_before = begins
                # One that may have landed is still looked for.
                if not outbox.maybe_sent_since:
                    outbox.outgoing.remove(card)
    return spared


def _tell(change: Change, request: Request, person: str) -> Told:
    if _digest_only(whois(change, person)):
        return "digest"
    latest = request.latest_start()
    if (seat := request.seat(person)) and seat.waited:
        _fold(change, request, notify(change, person, WAITING, change.now - QUIET_FOR, latest))
        return "waiting"
    id, cards = request.batch or request.id, dict[str, float]()
    if change.setup.pacing:
        record = _unanswered(change, request, person)
        cards = {card: at for card, at in record.cards.items() if 0 <= change.now - at + 1 <= QUIET_FOR}
        if id not in cards and len(cards) >= MOST_CARDS:
            # A waiting message from before these cards has scrolled out of sight.
            _fold(change, request, notify(change, person, WAITING, min(cards.values()) - 0.001, latest))
            return "waiting"
        record.cards = {id: change.now} | cards
        change.put(record)
    if request.batch:
        _fold(
            change, request, notify(change, person, request.batch, change.now - QUIET_FOR, latest, not cards)
        )
        return "batch"
    # An agent's first card goes ahead of other agents' later ones.
    request.outbox.send("card", person, urgent=not cards)
    return "card"


def _fold(change: Change, request: Request, notice: Notice) -> None:
    request.log(change, "folded", **notice.mention())


def _digest_only(who: Person) -> bool:
    # For someone who cannot be reached, trying a card is what hands the request on.
    return who.preferences.cards == "digest" and bool(who.platforms())


def _unanswered(change: Change, request: Request, person: str) -> Unanswered:
    id = f"{person}/{request.agent}"
    return change.get(Unanswered, id) or Unanswered(id=id)


def _note_answer(change: Change, request: Request, person: str) -> None:
    record = _unanswered(change, request, person)
    if record.cards.pop(request.batch or request.id, None):
        change.put(record)


def _follow_list(change: Change, request: Request, listed: str, entered: bool) -> None:
    """Update the notices that are drawn from a list which a request has entered or left."""
    kind, _, person = listed.partition(":")
    if kind == "queue":
        person, key = QueueKey.of_list(listed)
        for reader in watching(change, person) if is_group(person) else [person]:
            refresh(change, reader, INBOX)
        if key.told in ("waiting", "batch"):
            refresh(change, person, WAITING if key.told == "waiting" else key.batch)
    elif kind == "decided-for":
        refresh(change, person, INBOX)
    elif entered and kind in (REMINDER, *ENDINGS):
        latest = request.latest_start() if kind == REMINDER else ANY_DAY
        _fold(change, request, notify(change, person, kind, change.now - QUIET_FOR, latest))
