"""Which requests get a card of their own, and how the rest are folded."""

from office import ANA, BEN, CY, HOUR, MINUTE, Office


def ask_many(office, count, **options):
    return [office.ask({"n": office.mint()}, **options) for _ in range(count)]


def test_after_three_unanswered_cards_the_rest_fold_into_one_message():
    office = Office(pacing=True)
    asked = ask_many(office, 300, expires_in="1m")
    assert office.told() == [*(one.id for one in asked[:3]), "waiting"]
    office.wait(HOUR)
    assert {one.fate for one in asked} == {"expired"} and office.told()[4:] == ["reminder", "expired"]


def test_the_limit_is_for_one_agent_and_one_person():
    office = Office(pacing=True)
    ask_many(office, 10)
    other, bens = office.ask(agent="deploys"), office.ask(author=BEN)
    assert other.id in office.told() and office.told(BEN) == [bens.id]


def test_an_answer_makes_room_for_a_card_and_a_withdrawal_does_not():
    office = Office(pacing=True)
    first, second, _ = ask_many(office, 3)
    office.deliver()
    first.cancel()
    folded = office.ask("a")
    second.decline()
    carded = office.ask("b")
    assert carded.id in office.told() and folded.id not in office.told()


def test_someone_who_keeps_answering_keeps_getting_cards():
    office = Office(pacing=True)
    for n in range(10):
        asked = office.ask({"n": n})
        assert office.told()[-1] == asked.id
        asked.approve()


def test_a_later_burst_brings_the_waiting_message_down_below_its_cards():
    office = Office(pacing=True)
    ask_many(office, 5)
    office.wait(9 * MINUTE)
    ask_many(office, 5)
    assert len(office.told()) == 4
    office.wait(2 * MINUTE)
    ask_many(office, 5)
    assert len(office.told()) == 8 and office.told().count("waiting") == 2


def test_a_trickle_edits_the_waiting_message_only_now_and_then():
    office = Office(pacing=True)
    for _ in range(100):
        ask_many(office, 1)
        office.wait(0.2)
    office.wait(10)
    assert 3 <= office.redraws.count((ANA, "waiting")) <= 5 and not office.listed("due:outbox")


def test_a_batch_is_one_message_and_counts_as_one_card():
    office = Office(pacing=True)
    batches = [office.batch([{"n": n, "of": of} for n in range(20)]) for of in range(30)]
    assert office.told() == [*(items[0].request.batch for items in batches[:3]), "waiting"]


def test_without_pacing_every_request_gets_its_card():
    office = Office()
    assert [one.id for one in ask_many(office, 20)] == office.told()


def test_a_card_that_comes_late_brings_no_reminder_with_it():
    office = Office(pacing=True)
    queued = office.ask({"n": 1}, expires_in="4h", queued=3 * HOUR)
    office.wait(MINUTE)
    assert office.told() == [queued.id]
    office.wait(HOUR / 2)
    assert office.told() == [queued.id, "reminder"]

    office = Office(pacing=True)
    office.platforms["chat"].faults = ["outage"] * 1000
    held = office.ask({"n": 1}, expires_in="10m")
    office.wait(6 * MINUTE)
    office.platforms["chat"].faults = []
    office.wait(MINUTE)
    assert office.told() == [held.id]


def test_a_request_with_no_deadline_gets_the_reminder_that_it_asks_for():
    office = Office(pacing=True)
    asked = office.ask(expires_in=None, remind_after="1h")
    office.wait(2 * HOUR)
    assert office.told() == [asked.id, "reminder"]


def test_reminders_that_are_far_apart_each_get_a_message():
    office = Office(pacing=True)
    for hours in (2, 4):
        office.ask({"n": hours}, expires_in=hours * HOUR)
    office.wait(5 * HOUR)
    assert sorted(office.told()[2:]) == ["expired", "expired", "reminder", "reminder"]


def test_folded_requests_go_to_the_deputy_of_someone_who_cannot_be_reached():
    office = Office(pacing=True)
    asked = ask_many(office, 20, author="nobody@example.com", deputy=CY)
    lost = ask_many(office, 5, author="unknown@example.com")
    office.wait()
    assert all(one.fate == [CY] for one in asked) and len(office.told(CY)) == 4
    assert {one.fate for one in lost} == {"undeliverable"}


def test_whoever_must_answer_again_is_told_again():
    office = Office()
    asked = office.ask({"n": 1}, reviewers=[ANA, BEN], quorum=2, editable=["n"])
    office.deliver()
    asked.approve(BEN)
    asked.edit(ANA, n=2)
    assert (office.told(ANA), office.told(BEN)) == ([asked.id], [asked.id] * 2)
