def panels(world, card):
    """The text of each stretch that the platform sets apart: a quote bar, or a shaded container."""

    def text(node):
        parts = node.get("elements") or node.get("items") or node.get("inlines") or ()
        return node.get("text", "") + "".join(map(text, parts))

    if world.chat.name == "teams":
        body = card.raw["attachments"][0]["content"]["body"]
        return [text(node) for node in body if node.get("style") == "emphasis"]
    parts = [part for block in card.raw["blocks"] for part in block.get("elements", ())]
    marked = (text(p) if p["type"] == "rich_text_quote" or p.get("border") else "\0" for p in parts)
    return [stretch for stretch in "".join(marked).split("\0") if stretch]


async def test_the_payload_and_nothing_else_stands_in_one_panel(world):
    await world.gates('[gates.refund]\nfail_line = "Decline without a photo."')
    payload = {"Target": "made up", "body": "two\nlines", "Check": "Finance agreed."}
    _, card = await world.ask(payload=payload, gate="refund", target="Visa", why="It\nbroke")
    (panel,) = panels(world, card)
    assert panel.replace("\n", "") == "Target: made upCheck: Finance agreed.bodytwolines"
    assert "Target: Visa" in card.text and "Check: Decline without a photo." in card.text


async def test_each_item_of_a_batch_has_its_own_panel(world):
    await world.sayso.batch("Refunds", [{"amount": 1}, {"amount": 2}], why="Broken")
    assert panels(world, await world.review("Refunds")) == ["amount: 1", "amount: 2"]


async def test_who_asks_and_the_deadline_are_one_piece_of_small_print(world):
    _, card = await world.ask()
    assert "Asked by support for Ana\nAnswer by " in card.text
    assert len(card.raw.get("blocks") or card.raw["attachments"][0]["content"]["body"]) == 4
    _, card = await world.ask(expires_in=None)
    assert card.text.splitlines()[-1] == "Asked by support for Ana · No deadline"
