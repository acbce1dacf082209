import hashlib

import pytest

from sayso import AsyncSayso
from world import ANA, BEN

PDF = b"%PDF-1.7 \x00\xff" * 1000


def consents(world):
    return (message for message in world.chat.messages(ANA) if "Allow" in message.buttons)


async def receive(world, count):
    """Teams asks before it saves each file."""
    if world.chat.name == "teams":
        for _ in range(count):
            consent = await world.chat.until(lambda: next(consents(world), None))
            await world.chat.press(consent, "Allow")
            await world.chat.until(lambda consent=consent: consent not in consents(world))
    await world.chat.until(lambda: len(world.chat.files(ANA)) == count)
    return world.chat.files(ANA)


async def test_the_reviewer_gets_the_bytes_that_the_card_lists(world, tmp_path):
    (tmp_path / "invoice.pdf").write_bytes(PDF)
    await world.sayso.submit("Mail it", attachments=[tmp_path / "invoice.pdf", ("proof.png", b"png")])
    card = await world.next_message(ANA, 0)
    assert f"invoice.pdf, 11,000 bytes, SHA-256 {hashlib.sha256(PDF).hexdigest()}" in card.text
    await world.settled()
    assert await receive(world, 2) == {"invoice.pdf": PDF, "proof.png": b"png"}


async def test_ten_mebibytes_go_through(world):
    data = bytes(range(256)) * 40960
    await world.ask(attachments=[("big.bin", data)])
    assert await receive(world, 1) == {"big.bin": data}


async def test_approve_appears_only_once_the_files_have_arrived(world):
    ticket, card = await world.ask(attachments=[("invoice.pdf", PDF), ("proof.png", b"png")])
    assert "Approve" not in card.buttons and "once you can open every file" in card.text
    await receive(world, 2)
    await world.chat.until(lambda: "Approve" in world.chat.messages(ANA)[0].buttons)
    await world.chat.press(await world.redrawn(card), "Approve")
    assert (await ticket.wait()).approved and len(await world.events(ticket, "file_arrived")) == 2


async def test_a_file_that_could_not_be_delivered_is_on_the_card_and_in_the_log(slack_world):
    world, scopes = slack_world, slack_world.chat.scopes
    world.chat.scopes = set(scopes) - {"files:write"}
    ticket, card = await world.ask(attachments=[("invoice.pdf", PDF)])
    card = await world.redrawn(card, "invoice.pdf could not be delivered")
    assert "Approve" not in card.buttons and await world.events(ticket, "file_failed")
    world.chat.rejected.clear()
    world.chat.scopes = scopes
    await world.chat.press(card, "Send files again")
    await world.chat.until(lambda: "Approve" in world.chat.messages(ANA)[0].buttons)


async def test_nobody_else_can_fetch_a_file(build):
    world = await build("teams")
    await world.start()
    await world.ask(attachments=[("invoice.pdf", PDF)])
    await world.chat.press(await world.next_message(ANA, 1), "Allow", by=BEN)
    await world.chat.message(BEN, "not available")
    assert world.chat.files(BEN) == {}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([(f"{n}.txt", b"x") for n in range(6)], "up to 5"),
        ([("a", bytes(6 << 20)), ("b", bytes(6 << 20))], "10 MiB"),
        ([("a", b"")], "empty"),
        ([("a", b"1"), ("a", b"2")], "same name"),
        ([("../a\u202e", b"1")], "name"),
    ],
)
async def test_bad_attachments_are_refused_in_the_client(files, cause):
    with pytest.raises(ValueError, match=cause):
        await AsyncSayso(author=ANA).submit("Mail it", attachments=files)
