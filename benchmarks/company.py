"""The people and the refunds that every product is given."""

import itertools
import re
import secrets
from typing import Any

TEAM = "T0BENCH"
MARK = re.compile(rb"(?:trip|held)-[0-9a-f]+")
"""Marks in titles, by which the stand-in knows cards. It approves a trip at once, and leaves the others."""

_serial = itertools.count(secrets.randbits(24) << 24)


def mint(kind: str) -> str:
    return f"{kind}-{next(_serial):x}"


def email(person: int) -> str:
    return f"p{person}@example.com"


def slack_id(person: int) -> str:
    return f"U{person:08}"


def refund(order: int) -> dict[str, Any]:
    return {"order": order, "amount": "120.00", "currency": "EUR"}


def prose(size: int) -> str:
    lines = (f"Clause {n} binds both parties until the {n % 28 + 1}th. " for n in range(size // 40 + 1))
    return "".join(lines)[:size]


def emails(count: int) -> list[dict[str, Any]]:
    return [{"to": f"customer{n}@example.com", "body": f"Your plan {n} renews soon."} for n in range(count)]


def letter(number: int) -> dict[str, str]:
    """An email of about 80 words, in paragraphs."""
    body = (
        f"Hello Kim,\n\nYour Team plan ({number + 5} seats) renews on 1 March, at the same price as "
        "last year. We will charge the card that ends in 4242, and send the invoice to this address.\n\n"
        "If you would like to change the number of seats, or to pay by transfer, reply before 25 February "
        "and we will arrange it. Otherwise there is nothing that you need to do.\n\n"
        "Thank you for another year with us,\nSam, for Acme"
    )
    return {"to": f"customer{number}@example.com", "subject": "Your plan renews on 1 March", "body": body}
