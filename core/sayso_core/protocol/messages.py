"""What agents put on their queues, and the bot's receipts."""

import hashlib
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, TypeAdapter
from pydantic_core import from_json

from sayso_core.model import Line, Model, Party, short_hash
from sayso_core.protocol.ask import Ask, Plan
from sayso_core.protocol.decision import Answer, Decision

MAX_MESSAGE = 16 * 1024 * 1024
MAX_VALUES = 250_000
"""The most JSON values in one message. Parsed, a value of three bytes can take a hundred."""
ID = "^[0-9a-f]{24}$"
Id = Annotated[str, StringConstraints(pattern=ID)]
OutcomeNote = Annotated[str, StringConstraints(max_length=300)]


def check_crowding(raw: bytes) -> None:
    """Refuse JSON with too many values, by counting the punctuation outside its strings."""
    if len(raw) <= MAX_VALUES:
        return
    # A value comes with at most two strings, its key and itself.
    parts = raw.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * MAX_VALUES)
    outside = b"".join(parts[::2])
    if len(parts) > 4 * MAX_VALUES or sum(map(outside.count, b",[{")) > MAX_VALUES:
        raise ValueError(f"one message holds at most {MAX_VALUES:,} values; split it")


class Message(Model, ser_json_bytes="base64", val_json_bytes="base64"):
    op: str
    mid: Id
    """Minted by the sender, so that a repeat is recognised. The receipt is stored under it."""
    v: Literal[1] = 1

    def encode(self) -> bytes:
        body = self.__pydantic_serializer__.to_json(self, exclude_defaults=True, exclude={"op"})
        if len(body) > MAX_MESSAGE - 100:
            raise ValueError(f"{len(body):,} bytes is over the limit of 16 MiB for one message; split it")
        check_crowding(body)
        return b'{"v":%d,"op":"%s",%s' % (self.v, self.op.encode(), body[1:])


def ticket_id(agent: str, seed: str) -> str:
    """A request's id. Both sides derive it, so that no agent can take one that belongs to another."""
    return short_hash("ticket", agent, seed)


def receipt_id(mid: str) -> str:
    return f"re:{mid}"


class Item(Model):
    seed: Id
    ask: Ask


class Submit(Message):
    op: Literal["submit"] = "submit"
    seed: Id
    ask: Ask
    files: list[bytes] = Field(default_factory=list)

    def check(self) -> None:
        self.ask.check()
        listed = [(file.size, file.sha256) for file in self.ask.attachments]
        if listed != [(len(data), hashlib.sha256(data).hexdigest()) for data in self.files]:
            raise ValueError("attachments: the files do not match their sizes and SHA-256 sums")


class SubmitBatch(Message):
    op: Literal["batch"] = "batch"
    seed: Id
    title: Line
    plan: Plan
    items: list[Item]

    def check(self) -> None:
        self.plan.check(len(self.items))
        names = {item.ask.key or item.seed for item in self.items}
        if min(len(names), len({item.seed for item in self.items})) < len(self.items):
            raise ValueError("items: two have the same key; give each its own")
        for item in self.items:
            item.ask.check()
            if item.ask.attachments or item.ask.question or item.ask.gate != self.items[0].ask.gate:
                raise ValueError("items: they share one gate, and have neither attachments nor questions")


class Cancel(Message):
    op: Literal["cancel"] = "cancel"
    id: Id


class Lookup(Message):
    op: Literal["lookup"] = "lookup"
    id: Id


class Claim(Message):
    op: Literal["claim"] = "claim"
    id: Id


class Report(Message):
    op: Literal["report"] = "report"
    id: Id
    claim: Id
    """The `mid` of the claim that was granted."""
    outcome: Literal["done", "failed", "unknown"]
    note: OutcomeNote | None = None
    started: bool = True
    """False gives the claim back: its sender stopped waiting for it, and will never act on it."""


class CancelRun(Message):
    op: Literal["cancel_run"] = "cancel_run"
    run: Line


class ListPending(Message):
    op: Literal["pending"] = "pending"
    after: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """The `next` of the page before."""


class AskReviewer(Message):
    op: Literal["reviewer"] = "reviewer"
    email: Party


class ReadFeed(Message):
    op: Literal["feed"] = "feed"
    consumer: Line
    ack: Annotated[str, StringConstraints(pattern="^[0-9]{1,15}-[0-9]{1,15}$")] | None = None
    """The position up to which this consumer is done."""
    count: Annotated[int, Field(ge=0, le=50)] = 50


About = Cancel | Lookup | Claim | Report
"""Messages about a request that has been made."""
Command = Submit | SubmitBatch | About
Query = CancelRun | ListPending | AskReviewer | ReadFeed
"""Messages that need more than the records they name."""


PAUSED = "paused"
"""The `data` of a receipt for a claim that has to wait. The stored decision changes when the wait is over."""


class Receipt(Answer):
    error: str | None = None
    """The name of an error class."""
    message: str = ""
    decision: Decision | None = None
    data: Any = None


@cache
def _parser() -> TypeAdapter[Command | Query]:
    return TypeAdapter(Annotated[Command | Query, Field(discriminator="op")])


def parse(raw: bytes) -> Command | Query:
    """Read an untrusted message, or raise ValueError."""
    if len(raw) > MAX_MESSAGE:
        raise ValueError("the message is over 16 MiB")
    check_crowding(raw)
    message = _parser().validate_json(raw)
    if isinstance(message, Submit | SubmitBatch):
        message.check()
    return message


def salvage(raw: bytes) -> dict[str, Any]:
    """Whatever can be read of a bad message, to tell its sender."""
    try:
        check_crowding(raw)
    except ValueError:
        raw = raw[:MAX_VALUES]
    try:
        found = from_json(raw[:MAX_MESSAGE], allow_partial=True)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
