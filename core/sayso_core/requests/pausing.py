"""Pausing and resuming, and what a pause does to a request: its clocks stand still."""

from sayso_core.change import Change
from sayso_core.people.agent import Agent
from sayso_core.people.errors import FormError
from sayso_core.policy.in_force import in_force, pause_on
from sayso_core.policy.pauses import Pause, time_paused
from sayso_core.policy.words import is_named
from sayso_core.requests.assign import quorum_begins
from sayso_core.requests.close import amend
from sayso_core.requests.duty import move_deadline
from sayso_core.requests.request import UNCLAIMED, Request
from sayso_core.sweeps import Sweep, begin_sweep
from sayso_core.text import clip, one_line

MAX_REASON = 200
MAX_PAUSES = 50
"""The most in force at once, and the most that are remembered after they end."""


def check_scope(change: Change, gate: str | None, agent: str | None) -> None:
    """Raise `FormError` for a misspelt name, with which a pause would stop nothing."""
    file = in_force(change).file
    if gate is not None and not 0 < len(gate) <= 200:
        raise FormError({"gate": "Nothing was paused. A gate's name has 1 to 200 characters."})
    if gate and file.gates and not (file.table(gate) or any(is_named(name, gate) for name in file.gates)):
        known = clip(", ".join(file.gates), 200)
        raise FormError({"gate": f"Nothing was paused. There is no gate {gate}; use one of {known}."})
    if agent is not None and change.read(Agent, agent) is None:
        raise FormError({"agent": f"Nothing was paused. There is no agent {agent}; see `sayso agent list`."})


def pause(change: Change, by: str, reason: str, gate: str | None = None, agent: str | None = None) -> Pause:
    """Stop approvals and claims in a scope. If it is paused already, only the reason changes."""
    reason = one_line(reason.strip())
    if not 0 < len(reason) <= MAX_REASON:
        raise FormError({"reason": f"Nothing was paused. Give a reason, of up to {MAX_REASON} characters."})
    rules = in_force(change)
    same = next((old for old in rules.paused() if (old.gate, old.agent) == (gate, agent)), None)
    if not same and (gate or agent) and len(rules.paused()) >= MAX_PAUSES:
        raise FormError({"reason": f"{MAX_PAUSES} pauses are in force. Pause everything, or end some first."})
    new = Pause(gate=gate, agent=agent, reason=reason, by=by, at=same.at if same else change.now)
    _store(change, [*(old for old in rules.pauses if old is not same), new], new.at)
    change.log(rules, "paused", gate=gate, agent=agent, reason=reason, by=by)
    return new


def resume(change: Change, by: str, gate: str | None = None, agent: str | None = None) -> list[Pause]:
    """End the pause of exactly this scope, or given none, every pause. Returns those that it ended."""
    rules = in_force(change)
    lifted = [old for old in rules.paused() if not (gate or agent) or (old.gate, old.agent) == (gate, agent)]
    if lifted:
        ended = [old.model_copy(update={"ended": max(change.now, old.at)}) for old in lifted]
        _store(
            change,
            [*(old for old in rules.pauses if old not in lifted), *ended],
            min(old.at for old in lifted),
        )
    for old in lifted:
        change.log(rules, "resumed", gate=old.gate, agent=old.agent, by=by)
    return lifted


def pause_again(change: Change, lost: Pause) -> None:
    """Put a pause back in force, unless the store has it, or has had a pause of its scope since."""
    same = (old for old in in_force(change).pauses if (old.gate, old.agent) == (lost.gate, lost.agent))
    if not any(not old.ended or old.at >= lost.at for old in same):
        _store(change, [*in_force(change).pauses, lost], lost.at)
        change.log(in_force(change), "paused", **lost.model_dump(exclude={"at"}), again=True)


def _store(change: Change, pauses: list[Pause], since: float) -> None:
    """Put these pauses on record, and have every request follow them that was still of use at `since`."""
    kept = [old for old in pauses if old.ended][-MAX_PAUSES:] + [old for old in pauses if not old.ended]
    change.put(in_force(change).altered(pauses=kept))
    begin_sweep(change, "open")
    running = change.get(Sweep, UNCLAIMED)
    change.put(Sweep(id=UNCLAIMED, began=change.now, after=min(since, running.after if running else since)))


def paused_since(change: Change, agent: str, gate: str | None, at: float) -> bool:
    """Whether this agent has been paused at this gate at any time from `at` on, or may have been."""
    pauses = in_force(change).pauses
    forgotten = len(pauses) >= MAX_PAUSES and (pauses[0].ended or 0) >= at
    return forgotten or any((not old.ended or old.ended >= at) and old.covers(agent, gate) for old in pauses)


def follow_pauses(change: Change, request: Request) -> None:
    """Stop the clocks of an open request or an unclaimed approval, or give back the time of a pause."""
    pauses = in_force(change).pauses
    if not (pauses or request.paused) or (request.verdict and not request.claimable):
        return
    since = max(request.verdict.at if request.verdict else request.created, request.resumed)
    mine = [
        p for p in pauses if (not p.ended or p.ended > since) and p.covers(request.agent, request.ask.gate)
    ]
    lost = time_paused(mine, since, change.now)
    if request.verdict and change.now - lost > request.valid_until() and not request.paused:
        return
    current = pause_on(change, request.agent, request.ask.gate)
    notice = current.notice() if current else None
    if notice == request.paused and (current or not mine):
        return
    request.paused = notice
    if not current:
        request.resumed = max([change.now, *(old.ended or 0 for old in mine)])
        request.put_off(lost)
        if change.now < (request.deadline or 0) and (begins := quorum_begins(change, request)) > change.now:
            move_deadline(change, request, begins)
    if request.verdict:
        amend(change, request)
    request.update(change)
