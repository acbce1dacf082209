"""Whether there are people to ask: in a group now, and for a gate's quorum at all."""

from collections.abc import Collection, Iterator
from itertools import cycle, islice

from sayso_core.change import Change
from sayso_core.people.groups import Group, is_group, members_of
from sayso_core.people.person import whois
from sayso_core.policy.gates import Gate
from sayso_core.protocol.decision import Reviewer
from sayso_core.requests.duty import is_ready, on_duty_from
from sayso_core.text import when


def group_as_reviewer(change: Change, name: str) -> Reviewer:
    """Whether a member of this group would get a card now. It names none of them."""
    group = change.read(Group, name)
    people = [whois(change, email) for email in (group.clocks if group and group.members(change.now) else ())]
    able = [who for who in people if not who.gone()]
    first = min(filter(None, (on_duty_from(change, who, name) for who in able)), default=None)
    if group is None:
        state = "is not a group in the operator's gates file"
    elif not is_ready(change, name):
        state = "has members who are still being looked up. A request waits for that"
    elif first is None:
        state = "has nobody who can answer"
    elif first > change.now:
        state = f"has nobody on duty until {when(first)}. A request waits for that if its deadline can"
    else:
        state = "has someone on duty"
    away = bool(able) and all(who.away(change.now) for who in able)
    return Reviewer(
        email=name, reachable=bool(able), away=away, covered=first == change.now, reason=f"{name} {state}."
    )


def shortfalls(change: Change, gate: Gate, unable: Collection[str]) -> Iterator[tuple[str, bool]]:
    """Each quorum that the gate's reviewers cannot meet, and whether its deputy makes up for that."""

    def able(party: str | None) -> list[str]:
        emails = (members_of(change, party) or () if is_group(party) else [party]) if party else ()
        people = (whois(change, email) for email in emails if email not in unable)
        return [who.id for who in people if not who.gone()]

    needs = dict.fromkeys((tuple(named), quorum) for named, quorum in gate.quorums() if named)
    for named, quorum in needs:
        seats = list(dict.fromkeys(named))
        seats += islice(cycle(filter(is_group, named)), max(0, quorum - len(seats)))
        if (most := _most_seated([able(party) for party in seats])) < quorum:
            covered = _most_seated([able(party) + able(gate.deputy) for party in seats]) >= quorum
            yield f"It needs {quorum} of {', '.join(named)}, and {most or 'none'} can answer.", covered


def _most_seated(seats: list[list[str]]) -> int:
    """How many seats can be filled at once, each by another of the people who could take it."""
    taken: dict[str, int] = {}

    def fill(seat: int, tried: set[str]) -> bool:
        for email in (email for email in seats[seat] if email not in tried):
            tried.add(email)
            if email not in taken or fill(taken[email], tried):
                taken[email] = seat
                return True
        return False

    return sum(fill(seat, set()) for seat in range(len(seats)))
