import csv
import io

from operator_desk import audited, entries

from sayso_bot.operating.export import decision_lines
from sayso_core.text import stamp
from sayso_store.audit.decisions import DecisionRow
from world import ANA, BEN


async def test_each_request_is_one_row_from_its_asking_to_its_outcome(build):
    world = await build("slack")
    await world.start()
    refund, card = await world.ask("Refund", {"to": "Zoë Quill"}, reviewers=[ANA, BEN], quorum=2, run="r1")
    await world.chat.press(card, "Approve")
    await world.settled()
    middle = stamp(int((await entries(world))[-1].id.partition("-")[0]) / 1000 + 0.001)
    await world.chat.press(await world.chat.message(BEN, "Refund"), "Approve")
    async with refund.claim():
        pass
    other, card = await world.ask("=Deploy", target="web")
    await world.chat.press(card, "Decline")
    await world.ask("Write to ZOË QUILL", why="web")
    await world.settled()
    await world.command("audit", "archive", "--before", middle)

    first, second, third = rows = await audited(world, "--decisions")
    assert first | {"request": refund.id, "payload": {"to": "Zoë Quill"}, "author": ANA, "run": "r1"} == first
    assert (first["status"], first["reviewers"], first["outcome"]) == ("approved", [ANA, BEN], "done")
    assert (second["status"], second["reviewers"], third["status"]) == ("declined", [ANA], "open")

    assert await audited(world, "--decisions", "--matching", "zoe\u0308 quill") == [first, third]
    assert await audited(world, "--decisions", "--matching", "web") == [second]
    assert await audited(world, "--decisions", "--reviewer", BEN) == [first]
    # The refund was asked before this moment, and decided and run after it.
    assert await audited(world, "--decisions", "--since", middle) == rows
    assert await audited(world, "--decisions", "--until", middle) == [first]

    sheet = list(
        csv.DictReader(io.StringIO((await world.command("audit", "--decisions", "--format", "csv")).out))
    )
    assert [row["title"] for row in sheet] == ["Refund", "'=Deploy", "Write to ZOË QUILL"]
    table = (await world.command("audit", "--decisions")).out.splitlines()
    assert len(table) == 4 and other.id in table[2] and f"{ANA}, {BEN}" in table[1]
    assert (await world.command("audit", "--matching", "x")).status == 2


def test_a_payload_that_lists_more_than_texts_is_written_as_json():
    row = DecisionRow("r", stamp(0), "support", None, title="Refund", payload=[{"order": 7}, 2])
    sheet, table = ("".join(decision_lines(iter([row]), form)) for form in ("csv", "table"))
    assert [row["payload"] for row in csv.DictReader(io.StringIO(sheet))] == ['[{"order":7},2]']
    assert table.endswith('Refund · [{"order":7},2]\n')
