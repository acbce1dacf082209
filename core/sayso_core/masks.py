"""Credentials inside text: finding them, masking them and putting them back.

Whoever wrote the text may want to hide something behind a mask. So a mask covers part of one word, straight
after what marks it as a credential, and never a path, a host or a character that a shell would act on.
`literals` says where a symbol is surely just text.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from sayso_core.credentials import Hint, could_be_credential, hint_of
from sayso_core.literals import Span, literal_values, without_symbols

MASK = re.compile(r"\[hidden [0-9]{1,6}\]")
PLAIN_RUN = r"[\w./+=&?~-]*+"
"""What an allowlist's final star takes, in ASCII."""

_FORMAT_CLUES = (
    *("eyj", "akia", "asia", "aiza", "_live_", "_test_", "_pat_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
    *("hf_", "npm_", "whsec_", "shpat_", "xox", "xapp-", "glpat-", "sk-", "pypi-", "ya29.", "hvs."),
)
_CLUES = (
    *("pass", "pwd", "secret", "token", "key", "auth", "bearer", "cookie", "credential", "jwt", "otp", "pin"),
    *("cvv", "cvc", "://", "identified", "curl", "mysql", "redis-cli", "login", *_FORMAT_CLUES),
)
"""Text that holds none of these, in any letter case, is not searched."""
_CLUE = re.compile("|".join(map(re.escape, _CLUES)))
_PREFIX = (
    r"(?<![\w-])(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|sk-|[sr]k_(?:live|test)_|whsec_|shpat_"
    r"|hf_|npm_|pypi-|AIza|AKIA|ASIA|ya29\.|hvs\.)"
)
_KNOWN_FORMAT = re.compile(rf"{_PREFIX}([\w-]{{16,}}+|(?<=_live_)\w{{8,}}+)", re.ASCII)
_JWT = re.compile(r"(?<![\w-])eyJ([\w-]{8,}+\.eyJ[\w-]++\.[\w-]{8,}+)", re.ASCII)
_BEFORE_LONG_KEY = re.compile(
    r"hooks\.slack\.com/services/\w++/\w++/|[?&](?:sig|key|(?:X-Amz-S|s)ignature)=|(?<!PUBLIC)_KEY=[\"']?"
)
"""What marks a credential only if a long and random value follows."""
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([^-]*+)")
_KEY_LINE = re.compile(r"\\[rn]|([A-Za-z0-9+/=]{16,}+)")
_USERINFO = re.compile(r"://([^\s/\\?#:@]*+)(?::([^\s/\\?#]*)@|@)")
_NAMED = re.compile(
    r"""(?P<opening>^[ \t]{0,40}|["'])?(?<![\w.-])(?P<name>(?P<dashes>--)?+[\w.-]{3,80}+)"""
    r"""(?:\\?["']\]?)?"""
    r"""(?P<sign>[ \t]{0,3}(?::=|=>|=|:)[ \t]{0,3}|(?(dashes)[ ]|(?!)))(?P<quote>\\?["'])?"""
    r"(?P<scheme>(?i:bearer|basic|token|bot) )?",
    re.MULTILINE,
)
_BEARER = re.compile(r"[Bb]earer ")
_COOKIES = re.compile(r"(?i:cookie): ([^\"'\n]*+)")
_COOKIE_VALUE = re.compile(r"(?:^|; ?)[\w.-]++=")
_OPTIONS = {
    "curl": re.compile(r"""\s(?:-u ?|--user[ =])["']?[\w.@+-]*+:"""),
    "mysql": re.compile(r"""\s-p["']?(?=[a-zA-Z]*+[0-9_!@])"""),
    "sshpass": re.compile(r"""\bsshpass -p ?["']?"""),
    "redis-cli": re.compile(r"""\s-a ["']?(?=[a-zA-Z]*+[0-9])"""),
    "docker login": re.compile(r"""\s-p ["']?(?=[a-zA-Z]*+[0-9])"""),
    "aws configure": re.compile(r"set aws_(?:secret_access_key|session_token) (?=\S{32})"),
    "": re.compile(r"\b(?:(?i:identified by|with password)|PASSWORD) '"),
}
"""What comes before a password, by the program that the text must name."""
_VALUE = re.compile(
    r"(?:[\w/+]|[%!](?=[a-zA-Z]*+[0-9])|(?<=[=:])-)"
    r"[\w.+=/%~@!*^-]*+(?:#[\w.+=/%~@!*^#-]{0,64}+(?=[\"']))?"
)
_PLACE = re.compile(r"/|\.[a-zA-Z]{2,6}$|^[0-9.]+\.[0-9]+$|@.*\.")
_CODE = re.compile(r"[A-Za-z_.]++(?:[)\[]|,\s)|[\w.]++\(")
_SHELL_SYMBOL = re.compile(r"[;&|<>()$,?{}\[\]]")
_SAMPLE = "Zq7" * 14


class Masked(NamedTuple):
    text: str
    credentials: dict[str, str]
    """What each mask stands for."""


def mask(text: str) -> Masked:
    """Replace each credential with a numbered mask. A typed mask keeps its number, and stays text."""
    if not (spans := _spans(text)):
        return Masked(text, {})
    typed = set(MASK.findall(text))
    unused = (name for number in itertools.count(1) if (name := f"[hidden {number}]") not in typed)
    pieces, credentials, done = [], {}, 0
    for (start, end), name in zip(spans, unused, strict=False):
        pieces += [text[done:start], name]
        credentials[name], done = text[start:end], end
    return Masked("".join(pieces) + text[done:], credentials)


def unmask(text: str, original: str) -> str:
    """Put the credentials of `original` into its masked text, which a reviewer may have edited.

    Raises ValueError if the edit leaves a credential's symbols where something could act on them.
    """
    credentials = mask(original).credentials
    result = MASK.sub(lambda found: credentials.get(found[0], found[0]), text)
    kept = Counter(credentials.get(name, "") for name in MASK.findall(text))
    exposed = kept - Counter(mask(result).credentials.values())
    if any(_SHELL_SYMBOL.search(credential) for credential in exposed):
        raise ValueError(
            "After the reviewer's edit, part of a hidden password could run as a command, so nothing was "
            "claimed. Ask again with the edited text."
        )
    return result


def masks_plainly(text: str) -> bool:
    """Whether each mask in this text, once it is masked, stands for a `PLAIN_RUN`. A typed one does not."""
    hidden = "".join(mask(text).credentials.values())
    return not MASK.search(text) and re.fullmatch(PLAIN_RUN, hidden, re.ASCII) is not None


def masks_in_place(text: str) -> bool:
    """Whether every mask stands where a credential would be masked, as it must after an edit."""
    filled = MASK.sub(_SAMPLE, re.sub(rf"\beyJ{MASK.pattern}", "", text))
    return _SAMPLE not in mask(filled).text


def is_option_value(option: str, value: str) -> bool:
    """Whether an item of a list is the credential that the item before announces, as ``--password`` does."""
    return _VALUE.fullmatch(value.replace(":", "", 1)) is not None and any(
        end == len(option) + len(value) + 6 for _, end in _spans(f"curl {option} {value}")
    )


def has_clue(text: str) -> bool:
    """Whether a text could hold a credential. Nearly none does."""
    lowered = text.lower()
    if len(text) < 200:
        return _CLUE.search(lowered) is not None
    return any(map(lowered.__contains__, _CLUES))


def _spans(text: str) -> list[Span]:
    """Where the credentials are, in order. Of two that overlap, the first wins, and then the longer."""
    if not has_clue(text):
        return []
    lowered, spans = text.lower(), list[Span]()
    formats = _by_format(text) if any(clue in lowered for clue in _FORMAT_CLUES) else ()
    found = [*formats, *_key_lines(text), *_by_marker(text)]
    if literals := literal_values(text):
        found += set(literals).intersection(_by_marker(without_symbols(text, literals)))
    for start, end in sorted(filter(None, found), key=lambda span: (span[0], -span[1])):
        if not spans or start >= spans[-1][1]:
            spans.append((start, end))
    return spans


def _by_marker(text: str) -> Iterator[Span | None]:
    return itertools.chain(_in_urls(text), _by_name(text), _by_context(text))


def _looks_random(word: str) -> bool:
    return len(word) >= 16 and 5 * min(sum(map(str.isupper, word)), sum(map(str.islower, word))) >= len(word)


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def _maskable(value: re.Match[str] | None, hint: Hint = Hint.SECRET) -> Span | None:
    """The span of a value, unless it is a setting, a path, a host or a name in code."""
    if value is None:
        return None
    word = value[0].rstrip(".")
    place = ".." in word or (_PLACE.search(word[:300]) and not (len(word) >= 32 and _looks_random(word)))
    if place or _CODE.match(value.string, value.start()) or not could_be_credential(word, hint):
        return None
    return value.start(), value.start() + len(word)


def _by_format(text: str) -> Iterator[Span]:
    for found in _KNOWN_FORMAT.finditer(text):
        if _has_digit(found[1]) or len(found[1].replace("_", "-").split("-")) == 1:
            yield found.span(1)
    yield from (found.span(1) for found in _JWT.finditer(text))


def _key_lines(text: str) -> Iterator[Span]:
    for key in _PRIVATE_KEY.finditer(text):
        lines = _KEY_LINE.finditer(text, *key.span(1))
        yield from (line.span() for line in lines if line[1] and _is_key_material(line[1]))


def _is_key_material(line: str) -> bool:
    return _looks_random(line) or (len(line) >= 40 and line.count("/") < 3 and not line.islower())


def _in_urls(text: str) -> Iterator[Span | None]:
    for found in _USERINFO.finditer(text):
        if found[2] and found[2] != "x-oauth-basic":
            value = _VALUE.match(text, *found.span(2))
            whole = value and value.end() == found.end(2)
            if value and whole and not re.search(r"@[^@.]*+\.|\.\.", value[0]):
                yield value.span()
            elif value and not value[0].isdigit():
                yield _maskable(value)
        elif len(found[1]) >= 20 and found[1].isalnum() and _has_digit(found[1]):
            yield found.span(1)


def _by_name(text: str) -> Iterator[Span | None]:
    """Assignments, headers and long options. A value in a word of its own needs a digit to count."""
    at = 0
    while found := _NAMED.search(text, at):
        name, sign, at = found["name"], found["sign"], found.end("name")
        if not _CLUE.search(name.lower()):
            continue
        hint = Hint.NONE if name.lower().endswith("cookie") else hint_of(name)
        if not (hint and (value := _VALUE.match(text, found.end()))):
            continue
        at = value.end()
        closed = text.startswith(("'", '"', "\\"), at) and found["opening"] is not None
        tight = (sign == "=" and not found["scheme"]) or closed
        if closed and found["scheme"] and value[0][0] != "/" and ".." not in value[0]:
            # In a quoted header, even a value with dots or slashes is the credential.
            yield value.span()
        elif tight or (_has_digit(value[0]) and len(value[0]) >= 6) or _looks_random(value[0]):
            yield _maskable(value, Hint.SECRET if found["scheme"] else hint)


def _by_context(text: str) -> Iterator[Span | None]:
    for found in _BEARER.finditer(text):
        value = _VALUE.match(text, found.end())
        if value and len(value[0]) >= 8 and (_has_digit(value[0]) or _looks_random(value[0])):
            yield _maskable(value)
    at = 0
    while marker := _BEFORE_LONG_KEY.search(text, at):
        value = _VALUE.match(text, marker.end())
        at = (value or marker).end()
        if value and len(value[0]) >= 20 and _has_digit(value[0]):
            yield _maskable(value)
    for header in _COOKIES.finditer(text):
        for found in _COOKIE_VALUE.finditer(header[1]):
            yield _maskable(_VALUE.match(text, header.start(1) + found.end()), Hint.AMBIGUOUS)
    for program, before in _OPTIONS.items():
        if program in text:
            yield from (_maskable(_VALUE.match(text, found.end())) for found in before.finditer(text))
