"""The bot with a bug of each kind planted in it, to show that the checker finds them."""

from typing import Any
from unittest.mock import patch

from sayso_adapters.slack.platform import Slack
from sayso_bot.__main__ import main
from sayso_core.change import Change
from sayso_core.outbox.owed import Ref
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.messages import Command, Receipt, Submit
from sayso_core.requests.claims import claim
from sayso_core.requests.close import decision
from sayso_core.requests.receive import receive
from sayso_core.requests.request import Request

update = Slack.update


def drop_a_request(change: Change, agent: str, message: Command, *rest: Any) -> None:
    if not (isinstance(message, Submit) and message.ask.key == "order-000007"):
        receive(change, agent, message, *rest)


def misreport_declines(request: Request) -> Decision:
    told = decision(request)
    wrong = told.status == "declined" and str(told.key).endswith("0")
    return told.model_copy(update={"status": "cancelled"}) if wrong else told


def forget_earlier_claims(change: Change, request: Request, claim_id: str) -> Receipt:
    request.claim = None
    return claim(change, request, claim_id)


async def skip_some_redraws(slack: Slack, ref: Ref, view: Any) -> None:
    if not ref.id.endswith("0"):
        await update(slack, ref, view)


async def never_find_a_lost_post(*args: Any) -> None:
    return None


if __name__ == "__main__":
    with (
        patch("sayso_bot.agents.limits.receive", drop_a_request),
        patch("sayso_core.requests.receive.claim", forget_earlier_claims),
        patch("sayso_core.requests.close.decision", misreport_declines),
        patch("sayso_core.requests.answer.is_member", return_value=True),
        patch("sayso_core.requests.claims.pause_on", return_value=None),
        patch("sayso_core.requests.answer.pause_on", return_value=None),
        patch("sayso_core.requests.close.pause_on", return_value=None),
        patch.multiple(Slack, update=skip_some_redraws, recover=never_find_a_lost_post),
    ):
        main()
