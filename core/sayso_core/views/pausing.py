"""The emergency stop in the chat, for the people whom the gates file names as operators."""

from collections.abc import Mapping, Sequence

from sayso_core.change import Change
from sayso_core.policy.in_force import RulesInForce, in_force
from sayso_core.policy.patterns import names
from sayso_core.policy.pauses import Pause
from sayso_core.requests.pausing import MAX_REASON, check_scope, pause
from sayso_core.text import one_line
from sayso_core.views.inbox import inbox_button
from sayso_core.views.view import Action, Block, Button, Buttons, Input, Note, View

VERB = "pause"
NOT_AN_OPERATOR = "Only the operators whom the gates file names can pause Sayso, so nothing was changed."
SHOWN = 3


def is_operator(change: Change, email: str) -> bool:
    return names(change, in_force(change).file.operators, email)


def banner(change: Change, email: str) -> list[Block]:
    """What stands at the top of an operator's inbox."""
    if not is_operator(change, email):
        return []
    notes = [Note((one_line(each.notice()),), "warning") for each in in_force(change).paused()[-SHOWN:]]
    return [*notes, Buttons([Button("Pause agents…", Action(VERB))])]


def pause_form(rules: RulesInForce, agents: Sequence[str]) -> View:
    about = "Nothing is approved or claimed until someone runs sayso resume. Nothing that waits is lost."
    blocks: list[Block] = [
        Note((about,)),
        Input("reason", "Why? Reviewers and agents read this.", required=True, max_length=MAX_REASON),
        *_scope_input("gate", list(rules.file.gates)),
        *_scope_input("agent", agents),
    ]
    return View("Pause agents", blocks, "Pause agents", Button("Pause", Action(VERB), "danger"))


def _scope_input(name: str, known: Sequence[str]) -> list[Input]:
    label = f"Only this {name} (all, if left empty)"
    if len(known) > 100 or not all(len(each) <= 75 and each == one_line(each) for each in known):
        return [Input(name, label, max_length=200)]
    return [Input(name, label, "choice", options={each: each for each in known})] if known else []


def submit_pause(change: Change, email: str, sent: Mapping[str, str]) -> Pause:
    """Act on the form. Raises `FormError`."""
    gate, agent = (sent.get(name, "").strip() or None for name in ("gate", "agent"))
    check_scope(change, gate, agent)
    return pause(change, email, sent.get("reason", ""), gate, agent)


def paused_page(made: Pause) -> View:
    said = one_line(f"You have paused {made.scope()}. To carry on, run sayso resume on the server.")
    return View("Paused", [Note((said,), "warning"), inbox_button()], said)
