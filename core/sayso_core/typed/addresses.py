"""Email addresses, as they are typed or pasted from a mail program."""

import re
from email.utils import getaddresses

ADDRESS = re.compile(r"[^\s@<>(),;:\"\[\]]+@[^\s@<>(),;:\"\[\]]+\.[^\s@<>(),;:\"\[\].]+")


def read_addresses(text: str) -> list[str] | None:
    """The bare addresses, without names. None unless every part of the text belongs to exactly one."""
    if text.count("(") > 100:
        # The parser recurses into each comment.
        return None
    text = re.sub(r"(?i)\bmailto:", "", text)
    text = re.sub(r"(?<!\S)(\S+) <\1>", r"\1", text)
    if re.search(r"@[^,;<>\n]*<", text):
        # Someone's name is another address, so either may be meant.
        return None
    found: list[str] = []
    for entry in filter(None, (part.strip(" \t,") for part in re.split(r"[;\n；]", text))):
        words = re.split(r"[\s,，、]+", entry)
        if not all(map(ADDRESS.fullmatch, words)):
            # Outlook writes "Tan, Chloe <…>" with no quotes.
            entry = re.sub(r'^([^@<>",]+, [^@<>",]+?) ?(<[^<>]+>)$', r'"\1" \2', entry)
            words = [address for _, address in getaddresses([entry])]
            # The parser mends what it cannot read, as by joining a name to the address after it.
            if set(filter(ADDRESS.fullmatch, re.split(r'[\s<>(),"]', entry))) != set(words):
                return None
        found += words
    return found


def bare(text: str) -> str:
    """The one address that the text holds, or else the text as it is."""
    found = read_addresses(text) if len(text) <= 1000 else None
    return found[0] if found and len(found) == 1 else text
