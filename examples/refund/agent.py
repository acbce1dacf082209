"""A refund agent. It always asks, and sayso.toml decides who answers.

SAYSO_CONFIG=examples/refund/sayso.toml sayso serve
sayso agent add support    # prints the SAYSO_URL to export
SAYSO_AUTHOR=ana@example.com python examples/refund/agent.py
"""

from decimal import Decimal

from sayso import AlreadyRan, NotApproved, Sayso

sayso = Sayso()
COMPLAINTS = [
    (1041, Decimal("19.90"), "Ticket 880: the mug is chipped"),
    (1042, Decimal("120.00"), "Ticket 881: the parcel arrived broken"),
    (1043, Decimal("950.00"), "Ticket 882: the sofa never came"),
]


@sayso.gate(
    "refund",
    key=lambda order: f"refund-{order}",
    title=lambda order: f"Refund order {order}",
    why=lambda complaint: complaint,
)
def refund(order: int, amount: Decimal, currency: str, complaint: str) -> None:
    print(f"order {order}: refunded {amount} {currency}")


if __name__ == "__main__":
    for order, amount, complaint in COMPLAINTS:
        try:
            refund(order, amount, "EUR", complaint)
        except NotApproved as refusal:
            print(f"order {order}: no refund. {refusal}")
        except AlreadyRan:
            print(f"order {order}: refunded earlier")
