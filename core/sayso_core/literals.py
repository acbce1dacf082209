"""Values in a command or a settings file whose symbols are surely just text, such as a quoted password.

Quotes alone do not show that: ``ssh host mysql -p'a;reboot'`` reboots the host. So a value counts only if it
is assigned to a name, or given to a program that is known to run no argument as a command.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_EXPANSION = r"\$\{\w++\}|\$(?![({\[])"
_QUOTED = rf"""'[^'\n]*+'|"(?:[^"\\\n`$]|\\.|{_EXPANSION})*+\""""
_COMMAND = re.compile(
    rf"""([ \t]*+#[^\n]*+|(?:[^'"\\`$<>;&|#\n]++|{_QUOTED}|\\[\s\S]|(?!\$')(?:{_EXPANSION})"""
    r"""|(?<![\s;&|()<>])#|<<(?=')|(?!<<)[<>][&|]?)*+)(?:[;&|]|(?:#[\w .,:-]*+)?(?:\n|\Z))"""
)
"""One command or line. It fails at whatever could make a closing quote pass for an opening one."""
_BARE = r"""[^\s'"\\`;&|<>()]*+"""
_ASSIGNMENT = re.compile(rf"""[ \t]*+(?:export |env )?(\w++)=({_QUOTED}|{_BARE})(?!\S)""", re.ASCII)
_SETTING = re.compile(
    r"[ \t-]*+(?:[\w.-]++:|(?=[\w.]{0,80}(?i:pass|pwd|secret|token|key|url|uri|dsn))[\w.]++ =) "
    rf"({_QUOTED}|{_BARE}),?\s*+"
)
_PROGRAM = re.compile(
    r"[ \t]*+(?:(?:sudo )?(?:curl|wget|mysql|mysqldump|mariadb|psql|pg_dump|pg_restore|redis-cli"
    r"""|docker login) |(?i:create|alter) (?i:user|role) [\w'@%. -]++|[{\[ ]*+"[\w.-]++":)"""
)
_SSHPASS = re.compile(rf"[ \t]*+sshpass -p ?({_QUOTED})(?!\S)")
_ARGUMENT = re.compile(
    rf"(?:(?P<named> (?:-u|--user|-H)[ =]?)|(?P<apart> (?:-p|--[\w-]++=)?|:))?({_QUOTED})|\\.|\("
)
_URL = re.compile(r"""[\w+]++://[\w.%-]*+:([^\s/\\?#'"]*)@[\w.:,/?=&%-]++""")
_USER = re.compile(r"[\w.@+-]*+: ?")
_SYMBOL = re.compile(r"[^\w.+=/~-]|^[.=~-]")
_NO_PASSWORD = re.compile(
    r"""[\s'"\\`]|\$[({\[]|\$IFS|\*/|\{.*,.*\}|^\$\w+$|^[<{\[].*[>}\]]$|[&,;]\w{2,}="""
    r"|\.(?:[a-zA-Z]{2,}|[0-9]+\.[0-9]+)(?:[?#:/]|$)"
)
"""Several words, a command, a variable, a placeholder, another field or a host."""
_VARIABLE = re.compile(r"\$\{?(\w+)")
_NAMED_VARIABLE = re.compile(r"^\$[^\W\d]|\$[A-Z_]{3}")
LONGEST = 128


def literal_values(text: str) -> list[Span]:
    """Where the text has one word with symbols in it that nothing will act on, in order."""
    return [
        (start, end)
        for start, end in _values(text)
        if end - start <= LONGEST
        and _SYMBOL.search(word := text[start:end])
        and not _NO_PASSWORD.search(word)
    ]


def without_symbols(text: str, spans: list[Span]) -> str:
    """The text with a digit in place of each symbol in these spans."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], _SYMBOL.sub("7", text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def _values(text: str) -> Iterator[Span]:
    if (url := _URL.fullmatch(text)) and re.fullmatch(_BARE, url[1]):
        yield url.span(1)
        return
    # A variable that the text goes on to use may be run as a command.
    at, used = 0, set(_VARIABLE.findall(text))
    while at < len(text) and (command := _COMMAND.match(text, at)):
        (start, end), at = command.span(1), command.end()
        while found := _ASSIGNMENT.match(text, start, end):
            start = found.end()
            if found[1] not in used:
                yield from _content(text, *found.span(2))
        if found := _SETTING.fullmatch(text, start, end) or _SSHPASS.match(text, start, end):
            yield from _content(text, *found.span(1))
        elif _PROGRAM.match(text, start, end):
            yield from _arguments(text, start, end)


def _arguments(text: str, start: int, end: int) -> Iterator[Span]:
    """A known program's quoted arguments, and the strings of any that is JSON."""
    for found in _ARGUMENT.finditer(text, start, end):
        if found[0] == "(":
            # Another command may begin here.
            return
        if found[3] and found[3].startswith("'{\""):
            yield from _arguments(text, found.start(3) + 1, found.end(3) - 1)
        elif found["named"] or found["apart"]:
            yield from _content(text, *found.span(3), named=bool(found["named"]))


def _content(text: str, start: int, end: int, named: bool = False) -> Iterator[Span]:
    """A value without its quotes, the rest of its URL, or the user or header that it is `named` after."""
    quote = text[start : start + 1]
    if quote in ("'", '"'):
        start, end = start + 1, end - 1
    if url := _URL.fullmatch(text, start, end):
        start, end = url.span(1)
    elif named and (user := _USER.match(text, start, end)):
        start = user.end()
    if quote == "'" or not _NAMED_VARIABLE.search(text[start:end]):
        yield start, end
