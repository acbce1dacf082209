"""The bot with a bug of each kind planted in it, to show that the checker finds them."""

from sayso_adapters.slack.platform import Slack
from sayso_bot.__main__ import main
from sayso_core import closing, rules
from sayso_core.messages import Submit

receive, decision, claim, update = rules.receive, closing.decision, rules.claim, Slack.update


def drop_a_request(change, agent, message, *rest):
    if not (isinstance(message, Submit) and message.ask.key == "order-000007"):
        receive(change, agent, message, *rest)


def misreport_declines(request):
    told = decision(request)
    wrong = told.status == "declined" and told.key.endswith("0")
    return told.model_copy(update={"status": "cancelled"}) if wrong else told


def forget_earlier_claims(change, request, claim_id):
    request.claim = None
    return claim(change, request, claim_id)


async def skip_some_redraws(slack, ref, view):
    if not ref.id.endswith("0"):
        await update(slack, ref, view)


async def never_find_a_lost_post(*args):
    return None


if __name__ == "__main__":
    rules.receive, closing.decision, rules.claim = drop_a_request, misreport_declines, forget_earlier_claims
    Slack.update, Slack.recover = skip_some_redraws, never_find_a_lost_post
    main()
