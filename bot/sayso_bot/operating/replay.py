"""A replay's result, as `sayso gates replay` prints it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from sayso_core.requests.replay import Replay
from sayso_core.text import clip, plural, stamp

COUNTS = (
    "requests",
    "unchanged",
    "become_automatic",
    "become_refused",
    "go_to_a_person",
    "go_to_others",
    "not_replayable",
)


def summary(replay: Replay, since: float) -> dict[str, Any]:
    """The whole result, for JSON."""
    gates = [{"gate": name, **vars(replay.gates[name])} for name in sorted(replay.gates, key=str)]
    total = {count: sum(gate[count] for gate in gates) for count in COUNTS}
    return {"since": stamp(since), "would_go_through": replay.objections, "gates": gates, "total": total}


def objections(result: dict[str, Any]) -> Iterator[str]:
    if not (found := result["would_go_through"]):
        yield "No request that a person declined or edited would now go through."
        return
    yield f"{plural(len(found), 'request')} that a person declined or edited would now go through:"
    for each in found:
        words = f": “{clip(each.guidance, 200)}”" if each.guidance else ""
        yield f"  {each.title} ({each.gate}, {each.asked_at[:10]}, {each.request})"
        yield f"    {each.was} by {each.reviewer}{words}"


def notes(result: dict[str, Any]) -> Iterator[str]:
    for gate in result["gates"]:
        name = gate["gate"] or "no gate"
        if fields := gate["unchecked_fields"]:
            yield f"At {name}, automatic approvals would carry unchecked: {', '.join(_commonest(fields, 30))}"
        if gate["refusals"]:
            yield f"At {name}, requests would become refused because:"
            yield from (f"  {line}" for line in _commonest(gate["refusals"], 5))
    if missing := result["total"]["not_replayable"]:
        yield f"The log has only an excerpt, or no content, of {plural(missing, 'request')}."


def _commonest(counts: Counter[str], most: int) -> list[str]:
    more = [f"and {len(counts) - most:,} more; see --json"] if len(counts) > most else []
    return [f"{text} ({count:,})" for text, count in counts.most_common(most)] + more
