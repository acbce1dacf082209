import hashlib

import pytest

from sayso import KeyConflict
from world import ANA, BEN, told

PDF = b"%PDF-1.7 \x00\xff" * 1000


async def receive(world, count):
    """Teams asks before it saves each file."""
    if world.chat.name == "teams":
        for n in range(count):
            await world.chat.press(await world.next_message(ANA, n + 1), "Allow")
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


async def test_the_card_says_when_a_file_cannot_be_delivered(slack_world):
    slack_world.chat.scopes = set(slack_world.chat.scopes) - {"files:write"}
    _, card = await slack_world.ask(attachments=[("invoice.pdf", PDF)])
    assert "Approve" in (await slack_world.redrawn(card, "could not be delivered")).buttons
    slack_world.chat.rejected.clear()


async def test_nobody_else_can_fetch_a_file(build):
    world = await build("teams")
    await world.start()
    await world.ask(attachments=[("invoice.pdf", PDF)])
    told(await world.chat.press(await world.next_message(ANA, 1), "Allow", by=BEN))
    await world.chat.message(BEN, "not available")
    assert world.chat.files(BEN) == {}


async def test_an_approval_covers_those_bytes(slack_world):
    await slack_world.ask("Mail it", key="k", attachments=[("invoice.pdf", PDF)])
    with pytest.raises(KeyConflict):
        await slack_world.sayso.ask(
            "Mail it", {"amount": "120.00"}, key="k", attachments=[("invoice.pdf", b"other")]
        )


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
async def test_bad_attachments_are_refused_in_the_client(build, files, cause):
    world = await build("slack")
    with pytest.raises(ValueError, match=cause):
        await world.sayso.submit("Mail it", attachments=files)
