"""The gates of an `.envelope.json`, in the words of the gates file."""

from typing import Annotated, Any, Literal

from pydantic import Field

from sayso_core.model import Count, Duration, Line, Model
from sayso_core.policy.gates import LabelText
from sayso_core.protocol.ask import BatchType, OnReject, Trigger

_BUTTONS = {"approve": "approves", "decline": "declines", "reply": "declines with the reviewer's guidance"}


class _Part(Model, extra="allow"):
    """Envelopes are written for other programs too, so unknown keys are reported rather than refused."""


class RecordAction(_Part):
    label: LabelText
    verb: Literal["approve", "reject", "skip", "reset"]
    style: Literal["primary", "secondary", "danger"] | None = None
    endpointTemplate: Any = None


class Timeout(_Part):
    after: Duration
    behaviour: Literal["halt", "escalate", "proceed"] | None = None


class EnvelopeGate(_Part):
    name: Line
    type: BatchType | None = None
    afterStep: Line | None = None
    triggersStep: Line | None = None
    fields: list[Line] | None = None
    trigger: Trigger | None = None
    thresholdCount: Count | None = None
    onReject: OnReject | None = None
    timeout: Timeout | None = None
    recordActions: list[RecordAction] = Field(default_factory=list)

    def buttons(self) -> dict[str, RecordAction]:
        """The action that labels each of our buttons. Only the verb ``approve`` ever approves."""
        first = {action.verb: action for action in reversed(self.recordActions)}
        skip, reject = first.get("skip"), first.get("reject")
        chosen = {
            "approve": first.get("approve"),
            "decline": skip or reject,
            "reply": (skip and reject) or first.get("reset"),
        }
        return {button: action for button, action in chosen.items() if action}

    def table(self) -> dict[str, Any]:
        """What a ``[gates.NAME]`` table would say."""
        batch = {"type": self.type, "fields": self.fields or None, "trigger": self.trigger}
        styles = {None: "plain", "secondary": "plain"}
        return _given(
            after_step=self.afterStep,
            triggers_step=self.triggersStep,
            expires_in=self.timeout and self.timeout.after,
            on_timeout=self.timeout and self.timeout.behaviour,
            batch=_given(**batch, count=self.thresholdCount, on_reject=self.onReject),
            labels={
                button: {"text": action.label, "style": styles.get(action.style, action.style)}
                for button, action in self.buttons().items()
            },
        )

    def notes(self) -> list[str]:
        """What becomes of each action, and of whatever has no meaning here."""
        effects = {id(action): _BUTTONS[button] for button, action in self.buttons().items()}
        notes = []
        for action in self.recordActions:
            notes.append(f"“{action.label}” ({action.verb}) {effects.get(id(action), 'gets no button')}")
            if action.endpointTemplate is not None:
                notes[-1] += "; its endpointTemplate is never called"
        parts = filter(None, [self, self.timeout, *self.recordActions])
        if unknown := sorted({key for part in parts for key in part.model_extra or ()}):
            notes.append(f"unknown keys are ignored: {', '.join(unknown)}")
        return notes


class Envelope(_Part):
    gates: Annotated[list[EnvelopeGate], Field(min_length=1)]


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def read_envelope(document: Any) -> list[EnvelopeGate]:
    """Read the gates of a whole envelope, or a single gate. Raises ValueError."""
    # An envelope has a name too, so a name alone does not make a gate.
    own = set(EnvelopeGate.model_fields) - {"name"}
    if not isinstance(document, dict) or not ("gates" in document or own & set(document)):
        raise ValueError('gates: there are none; give an object with a "gates" array, or a single gate')
    if "gates" not in document:
        return [EnvelopeGate.model_validate(document)]
    gates = document["gates"]
    return Envelope.model_validate({"gates": [gates] if isinstance(gates, dict) else gates}).gates


def overlay(table: Any, own: Any) -> Any:
    """An envelope's gate with the operator's table of the same name on top."""
    if not (isinstance(table, dict) and isinstance(own, dict)):
        return own
    return table | {key: overlay(table.get(key), value) for key, value in own.items()}
