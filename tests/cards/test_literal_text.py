from sayso import Run

HOSTILE = "<!channel> <http://a.example|b> [a](http://b.example) `c` ```d``` {{DATE(2017-02-14T06:00:00Z, SHORT)}} &amp; :smile: *e* @here"  # noqa: E501


async def test_markup_in_any_field_or_reply_stays_text(world):
    fields = {name: f"{name} {HOSTILE}" for name in ("target", "why", "reversal")}
    payload = {HOSTILE: f"one {HOSTILE}", "body": f"two\n{HOSTILE}\n[ref]: http://c.example"}
    ticket, card = await world.ask(HOSTILE, payload, run=Run(f"run {HOSTILE}"), **fields)
    expected = [*fields.values(), f'["{HOSTILE}"]: one {HOSTILE}', payload["body"], f"run {HOSTILE}"]
    assert [text for text in expected if text not in card.text] == []
    assert card.notification.startswith(HOSTILE[:40]) and card.markup == ()

    await world.fill(card, "Reply…", {"Your reply": f"reply {HOSTILE}"}, "Decline with reply")
    assert (await ticket.wait()).guidance == f"reply {HOSTILE}"
    closed = await world.redrawn(card, f"reply {HOSTILE}", *expected)
    assert closed.markup == ()


async def test_invisible_characters_are_spelt_out(world):
    ticket, card = await world.ask("Pay\u202egnp.exe", {"to\u200b": "a\u2066b\x1b[2J"}, target="x\ny")
    for shown in ("Pay[U+202E]gnp.exe", "to[U+200B]", "a[U+2066]b[U+001B][2J"):
        assert shown in card.text
    assert "Pay[U+202E]gnp.exe · x[U+000A]y" in card.notification
    await world.chat.press(card, "Approve")
    assert (await ticket.wait()).payload == {"to\u200b": "a\u2066b\x1b[2J"}


async def test_the_closed_card_fits_whatever_the_reply(world):
    for character in "&*\u202e😀":
        ticket, card = await world.ask(character * 200, {"text": character * 400}, target=character * 100)
        reply = character * 1400
        await world.fill(card, "Reply…", {"Your reply": reply}, "Decline with reply")
        assert (await ticket.wait()).guidance == reply
        closed = await world.redrawn(card, "Declined by Ana")
        assert set(closed.buttons) <= {"Show all", "Revoke"}
