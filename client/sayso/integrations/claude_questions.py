"""Claude's AskUserQuestion tool, as Sayso questions."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from sayso.integrations.calls import Call
from sayso_core.protocol.ask import Ask
from sayso_core.text import clip, one_line

TOOL = "AskUserQuestion"


class _Option(BaseModel):
    label: str
    description: str = ""


class _Question(BaseModel):
    question: str
    options: list[_Option] = Field(default_factory=list)
    multiSelect: bool = False


class _Input(BaseModel):
    questions: list[_Question] = Field(min_length=1, max_length=10)


def questions(call: Call) -> dict[str, tuple[Call, dict[str, Any]]]:
    """For the text of each question, the call that its card shows and the options that make it a question."""
    try:
        asked = _Input.model_validate(call.arguments).questions
    except ValidationError:
        raise ValueError(f"The input of {TOOL} is not a list of 1 to 10 questions.") from None
    found = {}
    for number, each in enumerate(asked):
        title = clip(one_line(each.question), 200)
        options = {"title": title, "question": True, "choices": _choices(each), "editable": None, "quorum": 1}
        shown = [] if title == each.question else [each.question]
        shown += [": ".join(filter(None, [option.label, option.description])) for option in each.options]
        if each.multiSelect:
            shown.append("Name any that apply, with commas between them.")
        own = replace(call, arguments="\n".join(shown) or None, id=f"{call.id}/{number}")
        found[each.question] = own, options
    return found


def _choices(question: _Question) -> list[str] | None:
    """The labels, or None where the answer has to be typed: several may apply, or they fit no buttons."""
    labels = [option.label for option in question.options]
    try:
        Ask.model_validate({"title": TOOL, "question": True, "choices": labels}).check()
    except ValueError:
        return None
    return None if question.multiSelect else labels
