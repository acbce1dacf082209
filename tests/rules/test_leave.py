"""Where requests go while their reviewer is away."""

from office import ANA, BEN, CY, DAY, DEE, Office


def test_a_request_waits_for_someone_who_is_back_before_its_deadline():
    office = Office()
    office.away(ANA, 0)
    long, endless, short = (
        office.ask({"n": n}, expires_in=time) for n, time in enumerate(("14d", None, "1h"))
    )
    assert (long.fate, endless.fate, short.fate) == ([ANA], [ANA], "undeliverable") and office.told() == []
    office.wait(DAY)
    assert office.told() == ["waiting"]


def test_what_is_open_waits_too_and_comes_back_when_they_do():
    office = Office()
    asked = office.ask(expires_in="14d")
    office.away(ANA, 5)
    assert asked.fate == [ANA] and office.told() == [asked.id]
    office.away(ANA, None)
    assert office.told() == [asked.id, "waiting"]


def test_longer_leave_ends_only_what_cannot_wait_for_it():
    office = Office()
    week, month = office.ask("a", expires_in="7d"), office.ask("b", expires_in="30d")
    office.away(ANA, 2)
    office.away(ANA, 10)
    assert (week.fate, month.fate) == ("undeliverable", [ANA])


def test_a_deputy_who_is_present_comes_before_waiting():
    office = Office()
    office.away(ANA, 1, deputy=BEN)
    assert office.fate(expires_in="14d") == [BEN]


def test_an_away_deputys_own_deputy_stands_in():
    office = Office()
    office.away(BEN, 30, deputy=CY)
    office.away(ANA, 30, deputy=BEN)
    asked = office.ask()
    assert asked.fate == [CY] and office.told(BEN) == [] and f"acting for {ANA}" in asked.card(CY)


def test_it_waits_for_a_deputy_who_is_back_in_time():
    office = Office()
    office.away(BEN, 0, deputy=ANA)
    office.away(ANA, 30, deputy=BEN)
    asked = office.ask()
    office.wait(DAY)
    assert asked.fate == [BEN] and office.told(BEN) == ["waiting"]


def test_an_earlier_holder_who_is_present_takes_it_back():
    office = Office()
    asked = office.ask(author=BEN)
    asked.pass_to(ANA)
    office.away(ANA, 30, deputy=BEN)
    assert asked.fate == [BEN] and f"back with you: {ANA} is away" in asked.card(BEN)
    asked.approve()
    assert asked.decision.votes[0].acting_for is None


def test_it_never_goes_back_to_someone_who_could_not_be_reached():
    office = Office()
    asked = office.ask(author="nobody@example.com", deputy=DEE)
    office.wait()
    office.away(DEE, 30)
    assert asked.fate == "undeliverable" and len(asked.events("handed_over")) == 1


def test_the_rules_bind_a_deputy_of_a_deputy():
    office = Office(f'reviewers = ["{ANA}"]', f'deputy = "{BEN}"')
    office.away(BEN, 30, deputy=CY)
    office.away(ANA, 30)
    assert office.fate() == "undeliverable"
