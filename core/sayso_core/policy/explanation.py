"""The gates file in plain words, for the operator who reviews it."""

import re
from collections.abc import Iterator
from datetime import date

from sayso_core.change import Change, Setup
from sayso_core.people.groups import GroupTable, is_group
from sayso_core.policy.evaluation import evaluate
from sayso_core.policy.fields import Refused
from sayso_core.policy.gates import ANY_AGENT, Gate, Gates, Tier
from sayso_core.policy.in_force import adopt_rules
from sayso_core.policy.ledger import Ledger
from sayso_core.policy.standing import Standing
from sayso_core.policy.terms import DEFAULT_EXPIRY
from sayso_core.policy.tiers import unchecked_fields
from sayso_core.policy.words import surely
from sayso_core.protocol.ask import DESCRIPTIONS, Ask, Run
from sayso_core.text import clip, plural, span

_TIMEOUTS = {"halt": "expires", "escalate": "goes to a deputy", "proceed": "goes ahead unreviewed"}
_RUNNERS = re.compile(
    r"(?:(?:ba|da|z)?sh|env|sudo|xargs|time|timeout|watch|ssh|find|fd|rg|sed|awk|sort|uniq|tree|less|file|tar"
    r"|curl|wget|make|npm|npx|node|python3?|pytest|kubectl|git) "
)
"""Well-known commands that look harmless and are not, given the right option. No such list is complete."""
_OPEN_HOST = re.compile(r"(://|@)[^/]*\*$")


def _people(reviewers: list[str], quorum: int) -> str:
    named = list(dict.fromkeys(reviewers))
    if len(named) == 1 and quorum > 1 and is_group(named[0]):
        return f"{quorum} members of {named[0]}"
    words = [f"a member of {party}" if is_group(party) else party for party in named]
    return (
        f"{quorum} of {', '.join(named if quorum > len(named) else words)}"
        if quorum > 1
        else " or ".join(words)
    )


def group(name: str, table: GroupTable) -> str:
    """Who is in a group, and when they are asked."""
    members = f"takes its members from {table.origin()}"
    if table.members is not None:
        members = f"is {clip(', '.join(table.members), 300) or 'empty'}"
    hours = f"within {table.hours} in their own zone" if table.hours else "at any hour that they allow"
    return f"@{name} {members}. One is asked, {hours}, and another after {span(table.next_after)}."


def _decider(gate: Gate, tier: Tier) -> str:
    if tier.decide != "ask":
        return "automatic" if tier.decide == "approve" else "refused"
    named, quorum = gate.asks(tier)
    if named or quorum > 1:
        return _people(named or ["those whom the agent names"], quorum)
    return "the author, or whom the agent names" if gate.self_approval else "whom the agent names"


def _standing(standing: Standing) -> str:
    more = plural(standing.most, "more request")
    return f"one yes may cover {more} of a run for {standing.duration()}, with {standing.sameness()}"


def _cap(gate: Gate) -> str | None:
    allowed = [tier for tier in gate.tiers if tier.decide != "refuse"]
    if gate.tiers and not allowed:
        return "everything is refused"
    # Of the tiers that look at no text, the last takes the highest amount.
    widest = [tier for tier in allowed if tier.when] + [tier for tier in allowed if not tier.when][-1:]
    return "; ".join(tier.condition() for tier in widest) if all(tier.bounded for tier in widest) else None


def rows(gate: Gate) -> list[tuple[str, str]]:
    allow = [
        f"{field}: {', '.join(p or '(absent)' for p in patterns)}" for field, patterns in gate.allow.items()
    ]
    tiers = [f"{tier.condition(whole=True)}: {_decider(gate, tier)}" for tier in gate.tiers]
    batch = gate.batch.model_dump(exclude_none=True, exclude={"fields"})
    first = f", {', '.join(gate.batch.fields)} first" if gate.batch.fields else ""
    found = [
        ("Tool", gate.tool or "not stated"),
        ("Kind", (gate.kind or "not stated") + (", permanent" if gate.permanent else "")),
        ("Shown", f"the whole payload{first}"),
        ("Requires", ", ".join(gate.require)),
        *(("Allowlist", line) for line in allow or ["none"]),
        ("Cap", _cap(gate) or "none"),
        ("Daily total", "" if gate.daily_total is None else f"{gate.daily_total} without a person"),
        ("Daily count", "" if gate.daily_count is None else f"{gate.daily_count} without a person"),
        ("Expiry", f"{span(gate.expires_in or DEFAULT_EXPIRY)}, then it {_TIMEOUTS[gate.on_timeout]}"),
        ("Valid for", span(gate.valid_for)),
        *(("Reviewer", line) for line in tiers or [_decider(gate, Tier())]),
        ("Reviewer", "" if gate.self_approval else "never the author"),
        *(("Standing", f"{t.condition()}: {_standing(t.standing)}") for t in gate.tiers if t.standing),
        ("Deputies", ", ".join(filter(None, [gate.deputy, *gate.deputies]))),
        ("Calibration", f"until people have approved {gate.calibrate}" if gate.calibrate else ""),
        ("Sample", f"{gate.sample.share:%} to {gate.sample.owner}" if gate.sample else ""),
        ("To undo", gate.reversal),
        ("Check", gate.fail_line),
        ("Batches", ", ".join(f"{key} {value}" for key, value in batch.items())),
        ("Step", gate.steps()),
        ("Review by", gate.review_by),
    ]
    return [(label, str(text)) for label, text in found if text]


def flags(gate: Gate, today: date) -> Iterator[str]:
    """What is unbounded or overdue, each with its fix."""
    automatic = [tier for tier in gate.tiers if tier.decide == "approve"]
    on_text = gate.allow or any(tier.when for tier in gate.tiers)
    if not _cap(gate) and (gate.kind == "spend" or not on_text):
        fix = "end" if gate.kind == "spend" else "add allow, or end"
        yield f"unbounded: no cap; {fix} tiers with up_to"
    if gate.kind == "send" and not gate.allow and _cap(gate):
        yield "unbounded: it can send to anyone; add allow"
    for field, patterns in gate.allow.items():
        for pattern in patterns:
            if pattern == "*" or _OPEN_HOST.search(pattern):
                yield f"unbounded: {pattern} lets {field} be at any host; spell out the host's end"
            if " **" in pattern:
                yield f"in allow, {pattern} takes only one word; for more, put it in a tier's when"
    yield from _text_flags(gate)
    yield from _standing_flags(gate)
    if gate.daily_total is None and gate.daily_count is None:
        amounts = all(tier.field for tier in automatic or gate.tiers[:1] or [Tier()])
        limit = "daily_total" if amounts else "daily_count"
        if automatic:
            yield f"unbounded: any number of requests can be approved automatically; set {limit}"
        if gate.on_timeout == "proceed":
            yield f'unbounded: silence approves; set {limit}, or prefer on_timeout = "escalate"'
    if gate.review_by and gate.review_by < today:
        yield f"past its review date of {gate.review_by}; review it and move review_by"


def _text_flags(gate: Gate) -> Iterator[str]:
    """The approving tiers that let through more than their author is likely to mean."""
    for index, tier in enumerate(gate.tiers):
        if tier.decide != "approve":
            continue
        if not (tier.when or tier.bounded) and any(earlier.when for earlier in gate.tiers[:index]):
            yield f"unbounded: tiers[{index}] approves whatever the patterns miss; list what may pass instead"
        for field, patterns in tier.when.items():
            for pattern in patterns:
                if not pattern.split(" ")[0].strip("*") and pattern:
                    yield f"unbounded: {pattern} lets {field} be any command; start it with a word"
                elif _OPEN_HOST.search(pattern) and " " not in pattern:
                    yield f"unbounded: {pattern} lets {field} be at any host; spell out the host's end"
                elif "*" in pattern.partition(" -- ")[0] and _RUNNERS.match(pattern):
                    yield f"unbounded: the options of {pattern} can write or run things; list whole commands"
            for later in gate.tiers[index + 1 :]:
                for stricter in later.when.get(field, ()) if later.decide != "approve" else ():
                    if any(surely(stricter.replace("*", "x"), pattern) for pattern in patterns):
                        yield f"tiers[{index}] approves {stricter} before its own tier is reached; swap them"


def _standing_flags(gate: Gate) -> Iterator[str]:
    """What a standing approval lets vary with no bound, although it says what the action does."""
    for index, tier in enumerate(gate.tiers):
        bounded = [*tier.when, *gate.allow, tier.field if tier.bounded else None]
        for field in tier.standing.fields() if tier.standing else ():
            if field not in bounded and field.rpartition(".")[2] not in DESCRIPTIONS:
                yield f"unbounded: one yes at tiers[{index}] covers any {field}; bound it, or do not vary it"


def bindings(file: Gates) -> Iterator[str]:
    for agent, bound in file.agents.items():
        gates = "any gate, or none" if bound.gates is None else ", ".join(bound.gates) or "no gate"
        people = "anyone" if bound.people is None else ", ".join(bound.people) or "nobody"
        who = "Any other agent" if agent == ANY_AGENT else f"The agent {agent}"
        yield f"{who} may ask at {gates}, and name {people}."
    if ANY_AGENT not in file.agents:
        which = "Any other agent, or one whose name is mistyped here," if file.agents else "Every agent"
        where = "must ask at one of the gates" if file.gates else "asks with no gate"
        yield f"{which} {where}, and may name anyone. Add [agents.NAME] to bind it."


def forecast(file: Gates, agent: str, ask: Ask) -> Iterator[str]:
    """What the rules would do with this on a day when nothing else has been asked."""
    change, gate = Change(0, Setup(), lambda name: None), file.gate(ask.gate)
    adopt_rules(change, file, {})
    if gate:
        change.put(Ledger(id=file.table(ask.gate) or "", calibrated=gate.calibrate))
    try:
        ruling = evaluate(change, agent, ask)
    except Refused as refused:
        yield f"refused: {refused}"
        return
    terms = ruling.terms
    if (table := file.table(ask.gate)) and table != ask.gate:
        yield f'The rules are those of [gates."{table}"].'
    if not (ruling.automatic and gate):
        window, then = span(terms.expires_in or DEFAULT_EXPIRY), _TIMEOUTS[terms.on_timeout]
        if terms.on_timeout == "proceed" and terms.caution:
            then = _TIMEOUTS["halt"]
        yield f"asks {_people(terms.reviewers, terms.quorum)}: after {window} it {then}."
        yield from filter(None, [terms.because])
        if gate and terms.tier is not None and (standing := gate.tiers[terms.tier].standing):
            in_run = ask.model_copy(update={"run": ask.run or Run("test")})
            if evaluate(change, agent, in_run).terms.standing:
                yield f"Standing: {_standing(standing)}."
        asked = {name: table for name, table in file.groups.items() if f"@{name}" in terms.reviewers}
        yield from (group(name, table) for name, table in asked.items())
        if any(table.hours for table in asked.values()):
            yield "Outside those hours it waits, and its time starts with them."
        return
    yield f"approved: {ruling.automatic}"
    if fields := unchecked_fields(gate, gate.tiers[terms.tier or 0], ask.payload):
        yield f"No rule checks {', '.join(fields)}."
    if gate.calibrate:
        yield f"A person is asked instead until people have approved {plural(gate.calibrate, 'request')}."
    if gate.daily_total is not None:
        yield f"A person is asked instead once the daily total of {gate.daily_total} is used up."
    if gate.daily_count is not None:
        yield f"A person is asked instead after {plural(gate.daily_count, 'automatic approval')} in a day."
