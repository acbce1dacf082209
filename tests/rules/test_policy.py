"""What the operator's rules approve, refuse and send to whom."""

import re
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import SecretStr

from office import ANA, BEN, CY, DAY, DEE, HOUR, TIERS, Office
from sayso_core.policy.patterns import matches


def test_tiers_compare_decimals_and_refuse_what_is_no_amount():
    office = Office(TIERS)
    for amount in (0, 49.99, "49.99", Decimal("49.999999999999999999999999999999")):
        assert office.fate({"amount": amount}) == "approved"
    for amount in (50, "50.00", Decimal("2E+2")):
        assert office.fate({"amount": amount}) == [ANA]
    for amount in ("200.000000000000000000000000000001", 5000):
        assert office.fate({"amount": amount}) == [BEN]
    odd = ["5000.01", -1, "-0", True, False, None, float("nan"), Decimal("NaN"), float("inf"), "", "ten"]
    odd += ["1,000", "1_0", " 1", "1\n", "٤", "0x1", "1e999999", [1], {"value": 1}, SecretStr("1"), 10**60]
    for payload in [{}, None, "1", *({"amount": amount} for amount in odd)]:
        assert office.fate(payload) == "refused", payload
    decision = office.ask({"amount": 1}).decision
    assert (decision.by, decision.reviewer) == ("policy", None) and "amount below 50" in decision.reason


def test_a_key_that_could_pass_for_a_checked_field_is_refused():
    office = Office('tiers = [{ field = "order.total", below = 50, decide = "approve" }]')
    assert office.fate({"order": {"total": 1, "subtotal": 900}, "total": 900}) == "approved"
    for twin in ("Total", "total ", "to\u200btal", "ｔotal", "to_tal"):
        assert office.fate({"order": {"total": 1, twin: 900}}) == "refused"
    for extra in ({"order.total": 900}, {"ORDER": {"total": 900}}):
        assert office.fate({"order": {"total": 1}} | extra) == "refused"
    assert office.fate({"order": [{"total": 1}, {"total": 900}]}) == "refused"


def test_allowlists_match_whole_values_and_every_member():
    office = Office(
        'allow = { to = ["*@Acme.com"], "cc.email" = ["*@acme.com", ""], url = ["https://acme.com/*", ""] }',
        'tiers = [{ decide = "approve" }]',
    )
    for to in ("x@acme.com", "X.Y+z@ACME.com", ["a@acme.com", "b@acme.com"]):
        assert office.fate({"to": to, "url": "https://acme.com/a/b?c=d"}) == "approved"
    assert office.fate({"to": "x@acme.com", "cc": [{"email": "y@acme.com"}]}) == "approved"
    outside = ["x@acme.com.evil.example", "a@evil.example, b@acme.com", "a@evil.example\nb@acme.com"]
    outside += ["x@acme.com\n", "a%evil.example@acme.com", "x@acmeXcom", "x@аcme.com", "x@notacme.com"]
    outside += [["a@acme.com", ["b@evil.example"]], {"a@acme.com": 1}, [], None, SecretStr("x@acme.com")]
    for to in outside:
        assert office.fate({"to": to}) == "refused", to
    others = [{"cc": "a@evil.example"}, {"cc": [{"email": "y@acme.com"}, {"email": "a@evil.example"}]}]
    others += [{"url": "https://acme.com/../x"}, {"url": "https://acme.com/a https://evil.example"}]
    for other in others:
        assert office.fate({"to": "x@acme.com"} | other) == "refused", other


@pytest.mark.parametrize(
    ("url", "fate"),
    [
        ("https://acme.com/pub/a?token=abc123def", "approved"),
        ("https://acme.com/pub/token=%2e%2e%2f%2e%2e%2f%2e%2e%2fadmin", "refused"),
        ("https://acme.com/pub/a?token=abc123*", "refused"),
        ("https://acme.com/pub/[hidden 1]?token=abc123def", "refused"),
        ("https://acme.com/pub[hidden 1]", "refused"),
        ("token=abc123def", "refused"),
    ],
)
def test_a_mask_gets_nothing_past_an_allowlist(url, fate):
    office = Office('allow.url = ["https://acme.com/pub/*", "token=/*"]', 'tiers = [{ decide = "approve" }]')
    payload = {"url": url, "header": "Bearer abc123def456"}
    assert office.fate(payload) == office.fate(payload, reveal=["url", "header"]) == fate


@pytest.mark.parametrize(
    "tail", ["token=" + "a1" * 2000, "a" * 1965 + "&token=a1b2"], ids=["shorter", "longer"]
)
def test_an_allowlist_judges_a_long_value_alike_with_and_without_its_mask(tail):
    office = Office('allow.url = ["https://acme.com/pub/*"]', 'tiers = [{ decide = "approve" }]')
    payload = {"url": f"https://acme.com/pub/?{tail}"}
    assert office.fate(payload) == office.fate(payload, reveal=["url"]) == "approved"


@settings(max_examples=400)
@given(st.lists(st.text("a-/", max_size=2), min_size=2, max_size=4), st.text("a-/", max_size=9))
def test_a_pattern_matches_what_trying_every_split_would(texts, value):
    pattern = "*".join(["a" + texts[0], *texts[1:]])
    body = "[a-]*".join(map(re.escape, pattern.removesuffix("*").split("*")))
    expected = re.fullmatch(body + ("[-a/]*" if pattern.endswith("*") else ""), value)
    assert matches(value, [pattern]) == bool(expected)


def test_a_full_payload_of_near_misses_is_matched():
    """Trying every split of these would take minutes, which is past the limit on any test."""
    office = Office('allow.files = ["*-*-*.csv", "*--*--*.tsv", "*-*-*.txt", "-*"]')
    for _ in range(20):
        assert office.fate({"files": ["-" * 400] * 600}) == [ANA]


def test_the_daily_total_rolls():
    office = Office(TIERS, "daily_total = 100")
    assert [office.fate({"amount": n}) for n in (49, 49, 3, 2, "0.01")] == [
        *["approved"] * 2,
        [ANA],
        "approved",
        [ANA],
    ]
    assert "daily total of 100" in office.ask({"amount": 1}).card()
    office.wait(DAY + HOUR)
    assert office.fate({"amount": 49}) == "approved"


def test_calibration_ends_only_when_people_have_approved_that_many():
    office = Office(TIERS, "calibrate = 3")
    asked = [office.ask({"amount": 1, "order": n}) for n in range(50)]
    assert all(one.fate == [ANA] for one in asked) and "people have approved 3" in asked[0].card()
    for one in asked[:3]:
        one.decline()
    asked[3].cancel()
    for n, one in enumerate(asked[4:7]):
        assert office.fate({"amount": 1, "order": 100 + n}) == [ANA]
        one.approve()
    assert office.fate({"amount": 1, "order": 200}) == "approved"


def test_a_share_of_automatic_approvals_goes_to_its_owner():
    office = Office(TIERS, 'sample = { share = 0.1, owner = "CY@example.com" }')
    for _ in range(30):
        office.ask({"amount": 1})
    assert len(office.listed(f"sampled:{CY}")) == 3
    assert [event["person"] for event in office.events if event["event"] == "sampled"] == [CY] * 3


def test_the_gates_terms_are_on_the_card_and_an_agent_can_only_tighten_them():
    terms = ['reversal = "No way back."', 'fail_line = "Decline without a photo."', 'expires_in = "4h"']
    office = Office(*terms, 'valid_for = "1h"', 'require = ["why", "order.id"]')
    payload = {"order": {"id": 0}}
    for bad, why in ((payload, None), (payload, " "), ({"order": {"id": {}}}, "Broken"), ({}, "Broken")):
        assert office.fate(bad, why=why) == "refused"
    lax = {"reversal": "Easily undone", "expires_in": None, "valid_for": "9d", "on_timeout": "escalate"}
    asked = office.ask(payload, why="Broken", **lax)
    card, terms = asked.card(), asked.request.terms
    assert "No way back." in card and "without a photo" in card and "Easily" not in card
    assert (terms.expires_in, terms.valid_for, terms.on_timeout) == (4 * HOUR, HOUR, "halt")
    terms = office.ask(payload, why="Broken", expires_in="1h", valid_for="1m").request.terms
    assert (terms.expires_in, terms.valid_for) == (HOUR, 60)


@pytest.mark.parametrize("expires_in", [None, "365d"])
def test_an_agent_cannot_put_off_a_gates_escalation(expires_in):
    office = Office('on_timeout = "escalate"', f'deputy = "{DEE}"')
    asked = office.ask(expires_in=expires_in)
    office.wait(72 * HOUR)
    assert asked.fate == [DEE]


def test_a_deputy_gets_the_second_half_of_an_agents_patience():
    office = Office('on_timeout = "escalate"', f'deputy = "{DEE}"')
    asked = office.ask(gives_up_after="8m")
    office.wait(241)
    assert asked.fate == [DEE]
    office.wait(240)
    assert asked.fate == "expired"


def test_an_automatic_approval_goes_stale():
    office = Office(TIERS, 'valid_for = "1m"')
    asked = office.ask({"amount": 1})
    office.wait(61)
    assert "stale" in asked.claim().decision.reason


def test_agents_are_bound_to_gates_and_people():
    people = f'people = ["{ANA.upper()}", "b*@example.com"]'
    office = Office("[gates.other]", "[agents.support]", 'gates = ["g"]', people)
    assert office.fate(reviewers=[BEN]) == [BEN]
    for options in ({"gate": None}, {"gate": "other"}, {"author": CY}, {"reviewers": [CY]}, {"deputy": CY}):
        assert office.fate(**options) == "refused"
    assert "no gate named G" in office.ask(gate="G", agent="free").decision.reason


def test_once_there_are_gates_an_unbound_agent_must_name_one():
    office = Office(TIERS)
    assert '[agents."*"]' in office.ask({"amount": 90_000}, gate=None).decision.reason
    office.rules(TIERS, '[agents."*"]')
    assert office.fate({"amount": 90_000}, gate=None) == [ANA]
    office.rules(TIERS, '[agents."*"]', 'gates = ["g"]', "[agents.trusted]")
    assert office.fate(gate=None) == "refused" and office.fate(gate=None, agent="trusted") == [ANA]
    assert Office().fate(gate=None) == Office().fate(gate="anything") == [ANA]


def test_an_answer_to_a_question_is_no_approval_of_a_payload():
    assert Office("").fate({"amount": 900}, question=True, choices=["No"]) == "refused"


def test_a_quorum_is_of_different_people_through_pass_to():
    office = Office(f'reviewers = ["{BEN}", "{CY}"]', "quorum = 2", f'deputies = ["{DEE}"]')
    assert office.fate(reviewers=[BEN, ANA]) == office.fate(reviewers=[BEN]) == "refused"
    asked = office.ask(quorum=1, deputy=ANA)
    asked.approve(BEN)
    assert "already answered" in asked.approve(BEN)
    assert "already has" in asked.pass_to(BEN, by=CY) and "do not let" in asked.pass_to(ANA, by=CY)
    asked.pass_to(DEE, by=CY)
    assert "no longer yours" in asked.approve(CY)
    asked.approve(DEE)
    votes = [(vote.reviewer, vote.acting_for) for vote in asked.decision.votes]
    assert asked.fate == "approved" and votes == [(BEN, None), (DEE, CY)]


def test_one_decline_declines_a_quorum():
    asked = Office(f'reviewers = ["{BEN}", "{CY}", "{DEE}"]', "quorum = 2").ask()
    asked.approve(BEN)
    asked.decline(by=CY)
    assert asked.fate == "declined"


def test_the_author_cannot_approve_where_self_approval_is_off():
    office = Office("self_approval = false")
    assert office.fate() == office.fate(reviewers=[ANA.upper()]) == "refused"
    asked = office.ask(reviewers=[ANA, BEN])
    assert "is the author" in asked.pass_to(ANA) and "not yours" in asked.approve(ANA)
    assert asked.fate == [BEN]


def test_an_edit_goes_through_the_tiers_again():
    asked = Office(TIERS).ask({"amount": 150}, editable=["amount"])
    assert "does not allow" in asked.edit(amount=9000)
    asked.edit(amount=500)
    assert "no longer yours" in asked.approve(ANA)
    asked.edit(amount=20)
    assert asked.fate == [BEN]
    asked.approve()
    assert (asked.decision.reviewer, asked.decision.payload) == (BEN, {"amount": 20})


def test_a_batch_gets_no_more_than_its_items_would():
    office = Office(TIERS, "daily_total = 60", f'deputy = "{CY}"')
    items = office.batch([{"amount": amount} for amount in (40, 41, 9000)], plan={"on_reject": "escalate"})
    items[1].decline()
    assert [item.fate for item in items] == ["approved", "declined", "refused"]


@pytest.mark.parametrize("again", [{"why": "Broken"}, {"why": "Broken", "target": "Visa"}])
def test_a_refusal_does_not_use_up_its_key(again):
    office = Office('require = ["why"]')
    assert "ask again with it" in office.ask(key="k").decision.reason
    assert office.fate(key="k") == "refused" and office.fate(key="k", **again) == [ANA]


def test_a_batchs_refused_items_can_be_asked_again_under_their_keys():
    office = Office('require = ["why"]')
    assert [item.fate for item in office.batch(["a", "b"], "keys")] == ["refused"] * 2
    assert [item.fate for item in office.batch(["a", "b"], "keys", why="Broken")] == [[ANA]] * 2


def test_only_a_digest_and_an_excerpt_of_a_large_refusal_are_kept():
    office = Office(TIERS)
    asked = office.ask({"amount": 9000, "notes": "x" * 250_000}, why="y" * 9000)
    [event] = asked.events("asked")
    assert len(str(office.events)) < 3000 and len(office.records[f"request:{asked.id}"]) < 2000
    assert event["ask"]["payload"].startswith('{"amount":9000') and event["excerpt"]["size"] > 250_000
    assert office.ask({"amount": 9000}).events("asked")[0]["ask"]["payload"] == {"amount": 9000}


def test_a_tier_does_not_approve_what_expired_in_the_queue():
    office = Office(TIERS, "daily_total = 49")
    assert office.fate({"amount": 49}, expires_in="1m", queued=61) == "expired"
    assert office.fate({"amount": 49}, queued=4 * DAY) == "expired"
    assert office.fate({"amount": 49}) == "approved"


def test_a_tier_waits_for_the_rest_of_a_backlog():
    office = Office(TIERS)
    kept, cancelled, replaced = (office.ask({"amount": 1}, key=key, queued=30) for key in "abc")
    assert cancelled.cancel().status == "cancelled" and kept.claim().error == "StillPending"
    newer = office.ask({"amount": 2}, key="c", replace=True, queued=29)
    office.wait(0)
    assert [one.fate for one in (kept, cancelled, replaced, newer)] == [
        "approved",
        *["cancelled"] * 2,
        "approved",
    ]


def test_a_yes_counts_only_from_someone_who_can_open_every_file():
    asked = Office().ask(attachments=[("invoice.pdf", b"%PDF")])
    assert "cannot open every attached file" in asked.approve() and "[Approve]" not in asked.card()
    asked.decline()
    assert asked.fate == "declined"


@pytest.mark.parametrize(
    "money", [{"currency": "KWD"}, {"currencyCode": "KWD"}, {"ccy": "KWD"}, {"to": [{"currency": "KWD"}]}]
)
def test_no_rule_approves_an_amount_in_a_currency_that_it_does_not_name(money):
    office = Office(TIERS, 'on_timeout = "proceed"')
    small, large = office.ask({"amount": 49, **money}), office.ask({"amount": 99, **money})
    assert small.fate == [ANA] and "do not say in which currency" in small.card()
    office.wait(9 * DAY)
    assert small.fate == large.fate == "expired"


def test_a_rule_approves_an_amount_whose_currency_is_named_or_not_given():
    euros = {"amount": 49, "currency": "EUR", "card_currency": "USD"}
    assert Office(TIERS, 'allow.currency = ["EUR"]').fate(euros) == "approved"
    tier = '{ field = "amount", below = 50, when.currency = ["EUR"], decide = "approve" }'
    assert Office(f"tiers = [{tier}]").fate(euros) == "approved"
    assert Office(TIERS).fate({"amount": 49, "currency": None, "concurrency": 2}) == "approved"
    assert Office('tiers = [{ decide = "approve" }]').fate(euros) == "approved"


@pytest.mark.parametrize("copy", ["bcc", "Cc", "bccRecipients", "cc_emails", "cc_list"])
def test_no_rule_that_checks_the_recipient_approves_an_unchecked_copy(copy):
    rules = ('allow.to = ["*@acme.com"]', 'tiers = [{ decide = "approve" }]')
    office, mail = Office(*rules), {"to": "kim@acme.com", "account": "1"}
    asked = office.ask(mail | {copy: ["spy@evil.example"]})
    assert asked.fate == [ANA] and f"allow has no {copy}." in asked.card()
    assert office.fate(mail | {copy: []}) == "approved"
    assert Office(*rules, f'allow.{copy}_self = ["*"]').fate(mail | {copy: "a", f"{copy}_self": "b"}) == [ANA]
    checked = Office(*rules, f'allow.{copy} = ["*@acme.com"]')
    assert checked.fate(mail | {copy: ["lee@acme.com"]}) == "approved"
