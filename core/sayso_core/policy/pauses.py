"""The emergency stop: what a pause covers, and how long pauses have lasted."""

from sayso_core.model import Model
from sayso_core.policy.words import is_named
from sayso_core.text import one_line, stamp


class Pause(Model):
    """One stop. With neither a gate nor an agent it covers everything, and with both only where they meet."""

    gate: str | None = None
    """A gate's name, or a pattern of names."""
    agent: str | None = None
    reason: str
    by: str
    at: float
    ended: float | None = None

    def covers(self, agent: str, gate: str | None) -> bool:
        at_gate = self.gate is None or (gate is not None and is_named(gate, self.gate))
        return at_gate and self.agent in (None, agent)

    def scope(self) -> str:
        parts = [self.agent and f"the agent {self.agent}", self.gate and f"the gate {self.gate}"]
        return " at ".join(filter(None, parts)) or "everything"

    def describe(self) -> str:
        """The line that operators are shown."""
        return one_line(f"Paused: {self.scope()}, since {stamp(self.at)}, by {self.by}: {self.reason}")

    def notice(self) -> str:
        """The sentence that agents and reviewers are told."""
        return f"An operator has paused {self.scope()}: {self.reason.rstrip('.')}."


def time_paused(pauses: list[Pause], since: float, now: float) -> float:
    """The seconds between two moments in which any of these pauses was in force."""
    total = 0.0
    for pause in sorted(pauses, key=lambda pause: pause.at):
        end = pause.ended or now
        total += max(0, end - max(pause.at, since))
        since = max(since, end)
    return total
