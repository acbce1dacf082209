"""When each person's daily digest goes out, in the chat and by email.

- A time outside their hours, or else their groups', moves to when those begin on that day. That digest is
  left out if the morning's waiting message has just come.
- An hour that the clocks skip comes an hour later, and one that they repeat counts the first time.
- A new hour counts from tomorrow if today's digest has gone out. Otherwise it counts today, at once if it has
  passed.
- After an outage there is one late digest, however many days were missed.
- Each local day's digest is claimed in one commit, so several workers send one. An email can still arrive
  twice, if a worker dies between sending and recording it.
"""

from datetime import datetime, time, timedelta

from sayso_core.change import Change
from sayso_core.outbox.owed import ANY_DAY
from sayso_core.people.groups import next_hours
from sayso_core.people.person import Person, person
from sayso_core.retry import Retry

EXTRA = 1
"""The index that marks a digest that the operator asked for, which is not the day's own."""
AFTER_OPENING = 120
"""Seconds into someone's hours before their digest goes out."""
EMAIL_RETRY = Retry(first=60, longest=3840, tries=8)


def enrol(change: Change, email: str) -> None:
    """Make sure that someone who has never had a card still gets digests."""
    who = person(change, email)
    if who.digest_at is None and who.preferences.digest:
        plan_digest(change, who)


def plan_digest(change: Change, who: Person) -> None:
    """Set the next digest from the person's settings, keeping to one for each of their days."""
    wishes, zone = who.preferences, who.zone(change.setup.zone)
    today = datetime.fromtimestamp(change.now, zone).date()
    owed = who.digest_at is not None and datetime.fromtimestamp(who.digest_at, zone).date() <= today
    overdue = who.digest_at if who.digest_at and who.digest_at <= change.now else None
    who.digest_at = None
    wanted = []
    for day in (today + timedelta(days) for days in range(10 if wishes.digest and not who.removed else 0)):
        if day.weekday() not in wishes.digest_days or (who.digest_day and day <= who.digest_day):
            continue
        # An hour that the clocks skip counts as the hour after; one that they repeat, as its first time.
        starts = [datetime.combine(day, start, zone).timestamp() for start in (wishes.digest_time, time())]
        wanted += [starts[0]] if starts[0] > change.now else []
        # A time outside their hours moves to when those begin, on the same day.
        moved = (_into_hours(change, who, start) for start in starts)
        at = next((at for at in moved if datetime.fromtimestamp(at, zone).date() <= day), None)
        if at and (at > change.now or owed):
            who.digest_at = overdue or at
            break
    if wanted and who.digest_at is None:
        # They have no hours on any of the days that they chose.
        who.digest_at = _into_hours(change, who, wanted[0])
    change.put(who)


def _into_hours(change: Change, who: Person, at: float) -> float:
    """The first moment from `at` that is within someone's hours, and after the morning's waiting message."""
    at = next_hours(change, who, at)
    return max(at, next_hours(change, who, at - AFTER_OPENING) + AFTER_OPENING)


def send_digest(change: Change, email: str, anything: bool, now: bool = False) -> Person | None:
    """Send the digest if it is due, or `now` as an extra one. Returns the person if it goes out."""
    who = person(change, email)
    if not now:
        if who.digest_at is None or who.digest_at > change.now:
            return None
        today = datetime.fromtimestamp(change.now, who.zone(change.setup.zone)).date()
        anything = anything and (who.digest_day is None or today > who.digest_day)
        anything = anything and _into_hours(change, who, change.now) == change.now
        who.digest_day, who.digest_at = today if anything else who.digest_day, None
        plan_digest(change, who)
    if not anything:
        return None
    who.take_samples(change.now)
    # One that is still owed, after an outage, would say the same as this one.
    who.outbox.outgoing = [old for old in who.outbox.outgoing if old.kind != "digest"]
    who.outbox.send("digest", who.id, index=EXTRA if now else 0, latest=0 if now else ANY_DAY)
    if who.preferences.digest_email:
        who.email_at, who.email_tries = change.now, 0
    change.put(who)
    return who


def digest_arrived(change: Change, who: Person) -> None:
    """Count a digest that an outage held past midnight as the new day's too."""
    today = datetime.fromtimestamp(change.now, who.zone(change.setup.zone)).date()
    if who.digest_day and who.digest_day < today:
        who.digest_day, who.digest_at = today, None
        plan_digest(change, who)


def try_email(change: Change, email: str) -> Person | None:
    """Claim an attempt at the email, if one is due. It counts as failed until `emailed` says otherwise."""
    who = change.get(Person, email)
    if who is None or who.email_at is None:
        return None
    # A time further ahead than its pause is from before the clock stepped back.
    if 0 < who.email_at - change.now <= (EMAIL_RETRY.pause(who.email_tries) or 0) + 1:
        return None
    if who.email_tries and (begins := next_hours(change, who, change.now)) > change.now:
        who.email_at = begins
        change.put(who)
        return None
    wanted = who.preferences.digest_email and bool(who.platforms())
    who.email_tries += 1
    pause = EMAIL_RETRY.pause(who.email_tries) if wanted else None
    who.email_at = change.now + pause if pause else None
    change.put(who)
    return who if wanted else None


def emailed(change: Change, tried: Person, sent: bool) -> None:
    """End the tries at the email that `try_email` returned this person for."""
    who = person(change, tried.id)
    # A newer digest may have asked for an email of its own meanwhile.
    if who.samples_until == tried.samples_until:
        who.email_at = None
        change.put(who)
    if sent:
        change.log(who, "sent", kind="digest", person=who.id, platform="email")
