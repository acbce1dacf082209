"""Who holds a request: reviewers, deputies and hand-overs."""

from sayso_core.change import Change
from sayso_core.people.person import whois
from sayso_core.policy.evaluation import Ruling, evaluate
from sayso_core.policy.fields import Refused
from sayso_core.policy.in_force import in_force
from sayso_core.policy.patterns import matches
from sayso_core.requests.close import close
from sayso_core.requests.request import Batch, Request, Seat

MAX_HANDOVERS = 20


def start_clock(request: Request, at: float) -> None:
    window, first = request.terms.expires_in, request.terms.remind_after
    request.deadline = at + window if window else None
    after = first or (window and window / 2)
    request.remind_at = at + after if after and (window is None or after < window) else None


def seat_reviewers(change: Change, request: Request, cause: str = "") -> None:
    """Give the request to the reviewers that its terms name, and take it from anyone else."""
    named = {whois(change, email).id: email for email in request.terms.reviewers}
    seats, request.seats = request.seats, []
    # A reviewer's own seat comes before one in which they only stand in.
    for seat in sorted(seats, key=lambda seat: bool(seat.trail)):
        owners = (whois(change, email).id for email in (seat.holder, *seat.trail[:1]))
        owner = next((owner for owner in owners if owner in named), None)
        if owner and not _forbidden(change, request, seat.holder):
            del named[owner]
            request.seats.append(seat)
        else:
            request.left[seat.holder] = f"Sent on to {', '.join(request.terms.reviewers)} {cause}."
            request.votes = [v for v in request.votes if v.reviewer != whois(change, seat.holder).id]
    for email in named.values():
        request.seats.append(Seat(holder=email))
        _summon(request, email)


def take_ruling(change: Change, request: Request, ruling: Ruling, cause: str) -> None:
    """Put an open request under new terms. Its clock runs on, and its terms of time can only tighten."""
    old, new = request.terms, ruling.terms
    if ruling.automatic:
        # What a tier would now approve stays with the people who have it, who must answer it.
        old.rules, old.caution = new.rules, "It was put to a person."
        return
    new.expires_in, new.hurried, new.valid_for = (
        old.expires_in,
        old.hurried,
        min(old.valid_for, new.valid_for),
    )
    new.caution = new.caution or old.caution
    if new.on_timeout == "proceed":
        new.on_timeout = old.on_timeout
    request.terms = new
    if old.who() != new.who():
        seat_reviewers(change, request, cause)
        if sum(vote.approved for vote in request.votes) >= new.quorum:
            # They said yes counting on a second look, which no rule asks for any more.
            void_votes(request)


def void_votes(request: Request) -> None:
    """Have everyone who has voted answer again."""
    request.votes = []
    for seat in request.seats:
        if seat.voted and request.solo:
            # A redrawn card tells nobody that their vote has lapsed. A batch sends a new card by itself.
            request.outbox.send("reminder", seat.holder)
        seat.voted = False


def follow_rules(change: Change, request: Request) -> None:
    """Bring an open request under the rules in force, if they have changed since its terms were set."""
    if request.verdict or request.held_at or request.terms.rules == in_force(change).version:
        return
    before = request.terms.model_copy()
    change.put(request)
    try:
        ruling = evaluate(change, request.agent, request.ask, before.caution, new=False)
        if ruling.terms.who() != before.who() and not all(vote.approved for vote in request.votes):
            raise Refused("It had been declined, and those who had the last word are no longer asked.")
    except Refused as refused:
        request.terms.rules = in_force(change).version
        close(change, request, "refused", "policy", f"The operator's rules have changed. {refused}")
        return
    take_ruling(change, request, ruling, "after a change of the rules")
    if request.terms != before.model_copy(update={"rules": request.terms.rules}):
        request.outbox.card_version += 1
        request.log(change, "terms_changed", rules=request.terms.rules, reviewers=request.holders())


def _summon(request: Request, email: str) -> None:
    request.left.pop(email, None)
    if request.solo:
        request.outbox.send("card", email)


def seat_of(change: Change, request: Request, email: str) -> Seat | None:
    """The seat that this person holds, under any of their addresses."""
    aliased = (seat for seat in request.seats if whois(change, seat.holder).id == email)
    return request.seat(email) or next(aliased, None)


def _forbidden(change: Change, request: Request, email: str) -> str | None:
    """Why the terms do not let this person answer."""
    terms, who = request.terms, whois(change, email).id
    if terms.barred and whois(change, terms.barred).id == who:
        return f"{email} is the author, and may not approve their own request."
    if terms.allowed is None or matches(email, terms.allowed) or matches(who, terms.allowed):
        return None
    aliased = any(whois(change, named).id == who for named in terms.reviewers)
    return None if aliased else f"The operator's rules do not let {email} answer this."


def objection(change: Change, request: Request, email: str) -> str | None:
    """Why the request may not be handed to this person."""
    who = whois(change, email).id
    has_it = seat_of(change, request, who) or any(vote.reviewer == who for vote in request.votes)
    return _forbidden(change, request, email) or (f"{email} already has this request." if has_it else None)


def move(change: Change, request: Request, seat: Seat, to: str, cause: str) -> None:
    """`cause` completes "<holder> …", as in "is away"."""
    request.log(change, "handed_over", person=seat.holder, to=to, cause=cause)
    request.left[seat.holder] = f"Handed to {to}."
    seat.cause = f"{seat.holder} {cause}"
    seat.trail.append(seat.holder)
    seat.holder, seat.voted = to, False
    request.outbox.card_version += 1
    _summon(request, to)
    change.put(request)


def hand_to_deputy(change: Change, request: Request, seat: Seat, cause: str) -> bool:
    """Try the gate's deputy, the request's, then the holders' own. Nobody gets a seat twice, so loops end."""
    held = [whois(change, email) for email in (seat.holder, *reversed(seat.trail))]
    for deputy in filter(None, [*request.terms.deputies, *(who.preferences.deputy for who in held)]):
        fresh = whois(change, deputy).id not in {who.id for who in held}
        if fresh and len(seat.trail) < MAX_HANDOVERS and not objection(change, request, deputy):
            move(change, request, seat, deputy, cause)
            return True
    return False


def appeal(change: Change, request: Request, seat: Seat) -> bool:
    """Give a deputy the last word on a decline. Spare reviewers leave, or their yes would overrule it."""
    if request.escalated or not hand_to_deputy(change, request, seat, "declined it"):
        return False
    others = sorted(
        (other for other in request.seats if other is not seat), key=lambda other: not other.voted
    )
    for spare in others[request.terms.quorum - 1 :]:
        request.seats.remove(spare)
        request.left[spare.holder] = f"It was declined, and {seat.holder} has the last word."
    request.escalated = True
    start_clock(request, change.now)
    return True


def _held_by(change: Change, subject: Request | Batch, email: str) -> list[tuple[Request, Seat]]:
    if isinstance(subject, Batch):
        requests = change.all(Request, [entry.id for entry in subject.entries if email in entry.holders])
    else:
        requests = [subject]
    return [(r, seat) for r in requests if email in r.holders() and (seat := r.seat(email))]


def absent(change: Change, subject: Request | Batch, email: str, cause: str) -> None:
    """This person cannot answer. Find a deputy, or end what can no longer be decided."""
    for request, seat in _held_by(change, subject, email):
        if not hand_to_deputy(change, request, seat, cause):
            _vacate(change, request, seat, cause)


def rename(change: Change, subject: Request | Batch, alias: str, email: str) -> None:
    """An address turned out to be another name for someone, who must not get two says."""
    for request, seat in _held_by(change, subject, alias):
        barred = request.terms.barred and whois(change, request.terms.barred).id == email
        if barred or request.seat(email):
            _vacate(change, request, seat, f"is the same person as {email}")
        else:
            seat.holder = email
            _summon(request, email)
            change.put(request)


def _vacate(change: Change, request: Request, seat: Seat, cause: str) -> None:
    request.log(change, "unreachable", person=seat.holder, cause=cause)
    request.seats.remove(seat)
    request.left[seat.holder] = "No longer waits for you."
    request.outbox.card_version += 1
    change.put(request)
    if len(request.seats) < request.terms.quorum:
        chain = "; ".join(filter(None, [seat.cause, f"{seat.holder} {cause}"]))
        reason = f"Nobody can answer: {chain}, and no deputy is left."
        close(change, request, "undeliverable", "system", reason)
        if change.setup.contact:
            request.post(change).outbox.send("undeliverable", change.setup.contact)
