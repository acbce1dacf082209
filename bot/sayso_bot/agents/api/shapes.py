"""The bodies that the API takes and gives."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Base64Bytes, BaseModel, Field, create_model
from pydantic_core import to_jsonable_python

from sayso.hidden import read_decision
from sayso_core import exact_json
from sayso_core.model import Line, Model, Prose
from sayso_core.protocol.ask import MAX_ITEMS, Ask, Plan
from sayso_core.protocol.decision import INTERNAL, Decision, Pending, Status
from sayso_core.protocol.messages import Id, OutcomeNote, ReadFeed, Receipt

LONGEST_WAIT = 25
"""Routers and load balancers often give up on a call after 30 seconds."""
Payload = dict[str, Any] | str


class Upload(Model):
    name: str
    content: Base64Bytes


def _fields(model: type[Model], *without: str) -> dict[str, Any]:
    return {
        name: (field.annotation, field) for name, field in model.model_fields.items() if name not in without
    }


_ASK: dict[str, Any] = _fields(Ask, "types", "seals", "plain_masks", "locked") | {
    "payload": (Payload | None, None),
    "attachments": (list[Upload], Field(default_factory=list)),
    "reveal": (list[str], Field(default_factory=list, description="Names that only look like secrets.")),
}
NewRequest: type[Model] = create_model("NewRequest", __base__=Model, **_ASK)


class NewItem(Model):
    payload: Payload
    label: Line | None = None
    target: Annotated[str, Field(max_length=1000)] | None = None
    why: Prose | None = None
    key: Annotated[str, Field(min_length=1, max_length=1000)] | None = None


_NOT_FOR_A_BATCH = {*NewItem.model_fields, "replace", "attachments", "question", "choices"}
_BATCH = {name: field for name, field in _ASK.items() if name not in _NOT_FOR_A_BATCH} | _fields(Plan)
_BATCH["items"] = list[NewItem], Field(min_length=1, max_length=MAX_ITEMS)
_BATCH["release_at"] = datetime | None, None
NewBatch: type[Model] = create_model("NewBatch", __base__=Model, **_BATCH)
FeedQuery: type[Model] = create_model("FeedQuery", __base__=Model, **_fields(ReadFeed, "op", "mid", "v"))


class State(Model):
    id: str
    status: Status | Literal["open"]
    request: Pending | None = None
    decision: Decision | None = None

    @classmethod
    def of(cls, id: str, lookup: Receipt) -> "State":
        if lookup.decision is None:
            return cls(id=id, status="open", request=lookup.data)
        decision = read_decision(lookup.decision.model_copy(update={"error": None}))
        return cls(id=id, status=decision.status, decision=decision)

    def as_of(self, now: float) -> "State":
        """The state for a submit. A key can bring back an old approval, and its sender may not claim."""
        if self.decision is None or not self.decision.key:
            return self
        decision = self.decision.as_of(now)
        return State(id=self.id, status=decision.status, decision=decision)


class BatchState(Model):
    id: str
    released: bool = Field(description="Its trigger has been met, or no longer can be.")
    items: list[State]


class FeedPage(Model):
    decisions: list[Decision]
    position: str | None = Field(description="Pass it as `ack` once these are handled.")


class Page(Model):
    requests: list[Pending]
    next: float | None = Field(description="Pass it as `after` for more. Pages can overlap.")


class NewClaim(Model):
    claim: Id | None = Field(None, description="24 hex digits of your own, which make a retry safe.")
    secrets: dict[str, Any] = Field(
        default_factory=dict, description="Hidden values by label, for a request from the Python client."
    )


class Granted(Model):
    claim: str
    payload: Any = Field(description="Run exactly this.")


class Outcome(Model):
    claim: Id
    outcome: Literal["done", "failed", "unknown"]
    note: OutcomeNote | None = None


class Problem(Model):
    error: str
    message: str
    decision: Decision | None = None


def encode(body: Any) -> str:
    """A body as JSON, in which a decimal is a number with all of its digits, as it was sent."""

    def simplify(value: Any) -> Any:
        if not isinstance(value, BaseModel):
            return to_jsonable_python(value)
        return {name: part for name, part in value if not (isinstance(value, Decision) and name in INTERNAL)}

    return exact_json.write(body, simplify)
