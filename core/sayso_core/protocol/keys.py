"""The Redis names that clients and the bot share."""

PREFIX = "sayso:"
ALIVE = PREFIX + "alive"
"""Exists while a bot is running."""


def queue(agent: str) -> str:
    return f"{PREFIX}queue:{agent}"


def answer(agent: str, id: str) -> str:
    """Holds a request's decision, a batch's release or the receipt for a message."""
    return f"{PREFIX}answer:{agent}:{id}"


def wake(agent: str) -> str:
    """The channel that announces each answer, as its id, a space and its JSON."""
    return f"{PREFIX}wake:{agent}"
