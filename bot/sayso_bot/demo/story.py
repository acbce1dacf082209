"""The demo's agents. Each part of their story begins when the one before it has been answered."""

import asyncio
from decimal import Decimal
from typing import Any

from sayso import AsyncSayso, NotApproved, Run
from sayso.integrations.claude import Hook
from sayso_core.text import one_line

ANA, BEN, CHLOE = "ana@example.com", "ben@example.com", "chloe@example.com"
GATES_FILE = f"""
[groups.finance]
members = ["{CHLOE}", "{BEN}"]

[gates.refund]
decline_reasons = ["Offer a voucher instead"]

[gates.invoice]
reviewers = ["@finance"]

[[gates.Bash.tiers]]
decide = "approve"
when.command = ["git status", "cat **", "grep **"]

[[gates.Bash.tiers]]
decide = "ask"

[gates.Edit]

# So that your own scripts may ask at any gate, or at none.
[gates."*"]

[agents."*"]
"""
BURST = ["64.50", "18.00", "42.90", "27.35", "980.00", "55.00", "12.80", "73.20"]
CODE = """def refund(order, amount):
    if amount > order.total:
        raise ValueError("more than was paid")
    if order.age_in_days > 30:
        raise ValueError("too late")
    return bank.send(order.card, amount)
"""


async def tell(support: AsyncSayso, coder: AsyncSayso) -> None:
    _part("1 of 4. One refund. Ana has its card in Slack and in Teams: answer either.")
    await _refund(support, 1042, "120.00", "Ticket 881: the parcel arrived broken")
    _part(f"2 of 4. A burst of {len(BURST)}. After three cards, the rest share one message: press Review.")
    why = "The courier lost Tuesday's parcels"
    await asyncio.gather(*(_refund(support, 1043 + n, amount, why) for n, amount in enumerate(BURST)))
    _part("3 of 4. A team. Chloe is on duty in @finance: pick her at the top of the page.")
    await _invoice(support)
    _part("4 of 4. A coding agent. Its reads pass by rule, and its edit goes to Ana as a diff.")
    await _code(Hook(coder, wait="4h", author=ANA))
    _part("That is the story. Ask something of your own, or try the commands, as shown above.")


def _part(words: str) -> None:
    print(f"\n{words}", flush=True)


def _say(words: str) -> None:
    print(f"    agent: {one_line(words)}", flush=True)


async def _refund(sayso: AsyncSayso, order: int, amount: str, why: str) -> None:
    @sayso.gate(
        "refund",
        author=ANA,
        title=f"Refund order {order}",
        target=f"Visa ending {order + 3200}",
        why=why,
        reversal="A refund cannot be recalled once the bank accepts it.",
        run=Run("8f31", "support", "v3"),
        editable=["amount"],
        expires_in="4h",
    )
    async def refund(order: int, amount: Decimal, currency: str) -> None:
        _say(f"approved, so order {order} gets its {amount} {currency} back")

    try:
        await refund(order, Decimal(amount), "EUR")
    except NotApproved as refusal:
        _say(f"no refund for order {order}. {refusal}")


async def _invoice(sayso: AsyncSayso) -> None:
    ticket = await sayso.submit(
        "Pay invoice 2291",
        {"supplier": "Northwind Packaging", "amount": Decimal("1840.00"), "currency": "EUR"},
        gate="invoice",
        author=ANA,
        why="It matches purchase order 771, and is due on Friday.",
    )
    try:
        async with ticket.claim():
            _say(f"paying the invoice. {(await ticket.wait()).reason}")
    except NotApproved as refusal:
        _say(f"holding the invoice. {refusal}")


async def _code(hook: Hook) -> None:
    """Hand the hook tool calls as Claude Code would. Nothing is run."""
    edit = {"file_path": "shop/refunds.py", "old_string": CODE, "new_string": CODE.replace("30", "90")}
    reads = ["git status", "grep -rn age_in_days shop", "cat shop/refunds.py"]
    calls: list[tuple[str, str, dict[str, Any]]] = [(read, "Bash", {"command": read}) for read in reads]
    for words, tool, arguments in [*calls, ("the edit", "Edit", edit)]:
        event = {"session_id": "c4d2", "tool_use_id": words, "tool_name": tool, "tool_input": arguments}
        answer = await hook(event | {"hook_event_name": "PreToolUse", "cwd": "/home/ana/shop"})
        await hook(event | {"hook_event_name": "PostToolUse"})
        _say(f"{words}: {answer['hookSpecificOutput']['permissionDecisionReason']}")
