"""Messages that stand for many requests at once. Each is drawn from a list, and edited in place."""

from typing import ClassVar

from sayso_core.change import Change, Record
from sayso_core.outbox.owed import Ref, WithOutbox
from sayso_core.people.groups import groups_of, next_hours
from sayso_core.people.person import whois
from sayso_core.text import stamp

QUIET_FOR = 600
"""Seconds after a message in which more news of its kind edits it, and interrupts nobody."""
EDIT_EVERY = 5
"""The least seconds between two edits of one notice."""
FOLLOW_INBOX_FOR = 3600
"""Seconds after an inbox was opened in which it follows changes."""
ARRIVES_WITHIN = 2
"""Seconds in which an inbox that was opened is not redrawn, so that no redraw overtakes it."""
MOST_WATCHERS = 20
"""How many inboxes, the latest to be opened, follow a group's queue."""
WAITING, REMINDER, INBOX = "waiting", "reminder", "inbox"
ENDINGS = ("expired", "undeliverable")


class Notice(WithOutbox):
    """One person's message on one topic. Its id is ``person/topic``.

    The topic is `WAITING`, `REMINDER`, `INBOX`, one of `ENDINGS`, or a batch's id.
    """

    kind: ClassVar[str] = "notice"
    keep_for: ClassVar[int | None] = 90 * 86400

    @property
    def person(self) -> str:
        return self.id.partition("/")[0]

    @property
    def topic(self) -> str:
        return self.id.partition("/")[2]

    def mention(self) -> dict[str, str]:
        """What names its latest message in the log, both where that is sent and on each request in it."""
        kind = self.topic if self.topic in (WAITING, REMINDER, *ENDINGS) else "batch"
        return {"person": self.person, "kind": kind, "notice": stamp(self.created)}


class Watchers(Record):
    """The members of a group who have lately opened their inbox. Its id is the group's."""

    kind: ClassVar[str] = "watchers"
    keep_for: ClassVar[int | None] = FOLLOW_INBOX_FOR
    people: list[str] = []


def watching(change: Change, group: str) -> list[str]:
    watchers = change.read(Watchers, group)
    return watchers.people if watchers else []


def in_chat(change: Change, record: WithOutbox | None, person: str) -> bool:
    """Whether a message about the record is on its way to this person, or in a chat that they still have."""
    if record is None:
        return False
    if any(new.kind == "card" and new.person == person for new in record.outbox.outgoing):
        return True
    chats = whois(change, person).chats()
    cards = (card for card in record.outbox.posted if card.person == person and not card.moved)
    return any((card.platform, card.ref.conversation) in chats for card in cards)


def notify(
    change: Change, person: str, topic: str, buried_before: float, latest: float, urgent: bool = False
) -> Notice:
    """Have a notice tell of something new: in a new message, unless one came after `buried_before`.

    It keeps to the person's hours if those begin by `latest`.
    """
    id = f"{person}/{topic}"
    notice = change.get(Notice, id) or Notice(id=id)
    if topic not in ENDINGS and next_hours(change, whois(change, person), change.now) > change.now:
        # Assignment has found that this cannot wait, or that no hours apply to it.
        latest = 0
    for owed in (owed for owed in notice.outbox.outgoing if latest < owed.latest):
        owed.latest, owed.not_before = latest, 0
        change.put(notice)
    if notice.outbox.outgoing or (buried_before < notice.created and in_chat(change, notice, person)):
        refresh(change, person, topic)
        return notice
    if topic in (REMINDER, *ENDINGS):
        # These tell of one moment, so the earlier message stays as it is.
        notice.outbox.posted = []
    notice.created = change.now
    notice.outbox.send("card", person, urgent=urgent, latest=latest)
    change.put(notice)
    return notice


def just_greeted(change: Change, person: str) -> bool:
    """Whether their hours have just begun with a waiting message, which then stands for the day's digest."""
    who, notice, since = (
        whois(change, person),
        change.get(Notice, f"{person}/{WAITING}"),
        change.now - QUIET_FOR,
    )
    recent = notice is not None and notice.created > since and not who.preferences.digest_email
    return recent and next_hours(change, who, since) > since


def refresh(change: Change, person: str, topic: str) -> None:
    """Have a notice redrawn, if there is one. A burst of changes writes it once, not once each."""
    notice = change.get(Notice, f"{person}/{topic}")
    if notice is None or (topic == INBOX and notice.created < change.now - FOLLOW_INBOX_FOR):
        return
    outbox = notice.outbox
    # Without a lease nobody is drawing it, so a redraw that is owed will show this change too.
    if outbox.lease_owner or len(outbox.stale()) < len(outbox.posted):
        outbox.card_version += 1
        change.put(notice)


def follow_inbox(change: Change, person: str, platform: str, home: Ref) -> None:
    """Keep an inbox that has just been drawn up to date for a while."""
    for group in groups_of(change, person):
        others = [other for other in watching(change, group.id) if other != person]
        change.put(Watchers(id=group.id, people=[*others, person][-MOST_WATCHERS:]))
    id = f"{person}/{INBOX}"
    notice = change.get(Notice, id) or Notice(id=id)
    notice.created = change.now
    shown = notice.outbox.adopt(person, platform, home, change.now)
    shown.card_version = notice.outbox.card_version
    shown.not_before = change.now + ARRIVES_WITHIN if change.setup.pacing else 0
    change.put(notice)
