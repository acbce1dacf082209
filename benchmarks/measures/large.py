"""The largest payloads and batches, and a quarter of each."""

import asyncio
from statistics import median

from benchmarks.contenders import SaysoRig, sayso
from benchmarks.processes import Options, trial
from benchmarks.report import Table

SHAPES = {
    "text": (256, "{} KiB of text"),
    "rows": (256, "{} KiB of small rows"),
    "batch": (200, "A batch of {}"),
}


async def large(options: Options) -> list[Table]:
    """A 256 KiB payload and a 200-item batch, each against a quarter of its size."""
    table = Table(
        "Large requests", "From the call to the first card. Linear growth is 4×, and 5× allows for noise."
    )
    for platform in ("slack", "teams"):
        async with trial(f"large-{platform}", options) as fresh:
            rig = await sayso(fresh, platform)
            for shape, (most, words) in SHAPES.items():
                await _first_card(rig, shape, 2)
                pairs = [
                    (await _first_card(rig, shape, most // 4), await _first_card(rig, shape, most))
                    for _ in range(options.size(5, 1))
                ]
                quarter, whole = map(median, zip(*pairs, strict=True))
                table.show(f"{platform.title()}: {words.format(most // 4)}", quarter, " ms")
                table.under(f"{platform.title()}: {words.format(most)}", whole, 100, " ms")
                table.under("Growth", whole / quarter, 5, "×")
    return [table]


async def _first_card(rig: SaysoRig, shape: str, size: int) -> float:
    mark, asked = await rig.agents.order("large", shape=shape, size=size)
    [posted] = await rig.standin.order("posted", marks=[mark])
    # The bot still has to note that the card is out.
    await asyncio.sleep(0.05)
    return float(1000 * (posted - asked))
