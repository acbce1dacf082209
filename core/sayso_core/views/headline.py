"""What a request is, in one line: its title, and what tells it from the next one."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from sayso_core.payload import HIDDEN, TEXT, rows, spell
from sayso_core.policy.titles import fill_title
from sayso_core.requests.request import Request
from sayso_core.text import clip, clip_middle
from sayso_core.views.diff import first_change, replacements
from sayso_core.views.literal import readable_line, without_colours

LONGEST = 190
"""What Teams shows of a notification, less a little."""
_FACTS, _LEAST_ROOM, _ROOM, _ROWS_READ = 4, 40, 110, 40
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
COMMAND, PLACE, AMOUNT, PARTY, SUBJECT, OTHER, REMARK = range(7)
_RANKS = {
    word: rank
    for rank, words in {
        COMMAND: "command commands cmd argv script sql query statement",
        PLACE: "path paths file filename url uri folder cwd",
        AMOUNT: "amount total price sum cost currency",
        PARTY: "to recipient recipients payee customer email account iban user channel",
        SUBJECT: "subject title name id order",
        REMARK: "description reason why timeout",
    }.items()
    for word in words.split()
}


def title(request: Request) -> str:
    """The gate's title with the payload's present values, or else the agent's."""
    if not request.terms.title:
        return readable_line(request.ask.title)
    values = dict(rows(request.ask.payload))

    def value(label: str) -> str:
        return _brief(values[label], 60) if label in values else f"(no {label})"

    return clip(readable_line(fill_title(request.terms.title, value)), 400)


def headline(request: Request, values: bool = True) -> str:
    """A request for notifications and lists. Without `values`, only a gate's title draws on the payload."""
    ask, name = request.ask, title(request)
    facts = [clip_middle(ask.target, 50)] if ask.target else []
    if values:
        where = [f"in {clip_middle(ask.folder, 40)}"] if ask.folder else []
        where += [f"on {clip(ask.server, 30)}"] if ask.server else []
        if not request.terms.title:
            said = " ".join([name, *facts])
            room = max(_LEAST_ROOM, min(_ROOM, LONGEST - len(said) - sum(map(len, where)) - 12))
            facts += _facts(ask.payload, said, room)
        facts += where
    rest = readable_line(" · ".join(["", *facts]))
    name = clip_middle(name, max(60, LONGEST - len(rest)))
    return name + clip_middle(rest, LONGEST - len(name))


@lru_cache(maxsize=1024)
def rank(label: str) -> int:
    """How much a field says about its request, going by its name. The lowest says most."""
    words = _WORDS.findall(label)
    return min((_RANKS[word] for word in map(str.lower, words[-2:]) if word in _RANKS), default=OTHER)


def _facts(payload: Any, said: str, room: int) -> Iterator[str]:
    """The values that say most, as far as they fit, without any that has been `said`."""
    words, taken = said.split(), 0
    for label, value in sorted(_first_rows(payload), key=_order):
        kind = rank(label)
        if taken == _FACTS or room < 20 or (kind == REMARK and taken):
            return
        if value is None or value in ("", HIDDEN) or value in words:
            continue
        lead = "" if kind <= PLACE or label == TEXT else f"{clip_middle(label, 24)}: "
        text = _brief(value, max(12, min(room - len(lead), 100 if kind == COMMAND or lead == "" else 45)))
        if text not in words and not (" " in text and text in said):
            yield lead + text
            taken, room = taken + 1, room - len(lead) - len(text) - 3


def _order(row: tuple[str, Any]) -> int:
    """A row's rank. A value inside a list's record says less than its name would suggest."""
    return OTHER if "]." in row[0] else rank(row[0])


def _first_rows(payload: Any) -> Iterator[tuple[str, Any]]:
    """Some rows of each of the first fields, so that a long list does not keep out what follows it."""
    if type(payload) is not dict:
        yield from rows(payload)
        return
    pairs = replacements(payload)
    for key, part in islice(payload.items(), _ROWS_READ):
        if key in pairs:
            yield "change", " → ".join(map(spell, first_change(part, payload[pairs[key]])))
        elif type(part) is str or type(part) is int:
            if key not in pairs.values():
                yield key, part
        else:
            yield from islice(rows({key: part}), _ROWS_READ // 4)


def _brief(value: Any, most: int) -> str:
    """A value's beginning and end, with its lines run together."""
    text = str(value) if value and type(value) in (str, int) else spell(value)
    if text.isprintable():
        return clip_middle(text, most)
    text = clip_middle(text, 20 * most)
    if "\n" in text:
        text = " ↵ ".join(filter(None, map(str.strip, without_colours(text)[0].split("\n"))))
    return clip_middle(text, most)
