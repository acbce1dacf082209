"""Leases on outboxes. One delivery at a time works on each, and another takes over if it dies."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct, field

from sayso_core.change import Change, Parsed
from sayso_core.outbox.owed import WithOutbox
from sayso_core.outbox.plan import Progress, Step, plan, redraw_at
from sayso_core.people.reach import Platforms
from sayso_core.retry import Retry

LEASE = 12.0
"""Seconds: a little longer than a call to a chat platform may take."""
RETRY = Retry(first=1, longest=30)


class Lease(Struct):
    """One delivery's hold on one record's outbox."""

    name: str
    after_click: bool
    """Someone is watching for its redraws."""
    owner: str = field(default_factory=lambda: os.urandom(6).hex())
    progress: Progress = field(default_factory=Progress)
    lanes: dict[str, float] = {}
    """The rate limits that turned its steps away, and until when."""
    failed: bool = False
    drawn_from: Parsed | None = None
    """The record that its steps were given. Once they have ended, nobody else holds it."""


class Work(NamedTuple):
    """Steps to take at once, under a lease that the same commit took or renewed."""

    lease: Lease
    record: WithOutbox
    steps: list[Step]


def take_leases(
    change: Change, platforms: Platforms | None, after_click: bool, own: Mapping[str, Lease]
) -> list[Work]:
    """Plan for each outbox that the change has written. With no `platforms`, leave it to another process."""
    work = []
    for name, record in change.written.items():
        if isinstance(record, WithOutbox) and (
            record.outbox.due or record.outbox.lanes or record.outbox.owed
        ):
            lease = own.get(name) or Lease(name, after_click)
            if steps := _take(change, record, lease, platforms):
                work.append(Work(lease, record, steps))
    return work


def _take(change: Change, record: WithOutbox, lease: Lease, platforms: Platforms | None) -> list[Step]:
    outbox = record.outbox
    if outbox.lease_owner not in ("", lease.owner) and outbox.due:
        # A lease that ends later than a new one would is from before the clock stepped back.
        if change.now < outbox.due <= change.now + LEASE + 1:
            # Its owner sees this change when it next commits.
            return []
        outbox.maybe_sent_since = outbox.maybe_sent_since or min(outbox.due, change.now) - LEASE
    if platforms is None:
        outbox.lease_owner, outbox.due = "", change.now
        return []
    owed = outbox.owed
    steps = plan(change, record, platforms, lease.progress) if owed else []
    outbox.lease_owner, outbox.due, outbox.lanes = "", None, {}
    if steps:
        outbox.lease_owner, outbox.due = lease.owner, change.now + LEASE
    elif owed and outbox.owed:
        outbox.lanes = dict(lease.lanes)
        later = [at for card in outbox.stale() if (at := redraw_at(change, record, card)) > change.now]
        later += [new.not_before for new in outbox.outgoing if new.not_before > change.now]
        if lease.failed or not (lease.lanes or later):
            later.append(change.now + (RETRY.pause(outbox.failures) or 0))
        outbox.due = min(later, default=None)
    else:
        outbox.failures = 0
    if not outbox.outgoing:
        outbox.maybe_sent_since = None
    return steps
