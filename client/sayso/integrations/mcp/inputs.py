"""A server's questions in the middle of a call, and the host's answers."""

from typing import Any

from sayso.integrations.mcp.lines import Message, id_of

PARAMS = {"inputResponses", "requestState"}
"""What a host adds when it repeats a call to answer the server's questions."""
LABEL = "(answers)"


def continues(params: Message) -> bool:
    """Whether a call goes on from one that the server paused."""
    return any(params.get(name) is not None for name in PARAMS)


def need_no_card(answers: Any) -> bool:
    """Whether each answer is only a no, or the folders that the host was set up with."""
    if not isinstance(answers, dict):
        return answers is None
    return all(
        each in ({"action": "decline"}, {"action": "cancel"})
        or (isinstance(each, dict) and each.keys() == {"roots"})
        for each in answers.values()
    )


def in_words(questions: Any) -> str:
    """Why an approved call has a second card."""
    asked = (
        [each for each in questions.values() if isinstance(each, dict)] if isinstance(questions, dict) else []
    )
    words = filter(None, (id_of(each.get("params"), "message") for each in asked))
    return " ".join(["This call was approved, and the server then asked for more.", *map(str, words)])
