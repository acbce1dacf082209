"""Waiting, cancelling, questions and revisions, as the agent sees them."""

from dataclasses import dataclass

import pytest

from sayso import KeyConflict, StillPending


def test_a_timeout_cancels_nothing(fake_sayso):
    ticket = fake_sayso.submit("Refund")
    with pytest.raises(StillPending):
        ticket.wait(0.01)
    fake_sayso.approve()
    assert ticket.wait()


def test_cancelling_returns_an_approval_that_came_first(fake_sayso):
    fake_sayso.approve()
    assert fake_sayso.submit("Refund").cancel().approved


def test_a_key_covers_the_bytes_of_an_attachment(fake_sayso):
    fake_sayso.approve()
    for _ in range(2):
        assert fake_sayso.ask("Mail it", key="k", attachments=[("invoice.pdf", b"%PDF")])
    with pytest.raises(KeyConflict):
        fake_sayso.ask("Mail it", key="k", attachments=[("invoice.pdf", b"other")])


def test_a_false_choice_is_still_an_answer(fake_sayso):
    fake_sayso.answer(False)
    assert fake_sayso.question("Go on?", [True, False]).answer is False


def test_an_unanswered_question_expires(fake_sayso):
    fake_sayso.expire()
    decision = fake_sayso.question("Which account?", ["a", "b"])
    assert (decision.status, decision.answer) == ("expired", None)


async def test_a_gated_function_runs_with_the_edits_in_its_own_classes(fake_sayso):
    @dataclass(frozen=True)
    class Mail:
        subject: str
        body: str

    @fake_sayso.gate(editable=["mail.subject"])
    async def send(mail, password):
        return mail, password

    fake_sayso.edit({"mail.subject": "Hello"})
    fake_sayso.approve()
    assert await send(Mail("Helo", "Hi"), "hunter2") == (Mail("Hello", "Hi"), "hunter2")


async def test_revising_stops_after_two_declines(fake_sayso):
    heard = []

    def produce(guidance):
        heard.append(guidance)
        return {"body": f"Draft {len(heard)}"}

    for n in (1, 2):
        fake_sayso.decline(f"Note {n}")
    assert (await (await fake_sayso.aio.revise("Publish", produce)).wait()).guidance == "Note 2"
    assert heard == [None, "Note 1"]
    assert [ask.payload for ask in fake_sayso.asked] == [{"body": "Draft 1"}, {"body": "Draft 2"}]
