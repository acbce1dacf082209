"""Twelve renewal emails on one card. Run `make demo`, export what it prints, then run this."""

from sayso import Sayso

CUSTOMERS = ["Kim", "Lee", "Max", "Noor", "Olga", "Pau", "Quinn", "Rui", "Sam", "Tove", "Uma", "Vik"]

emails = [
    {
        "to": f"{name.lower()}@acme.example",
        "subject": "Your plan renews on 1 March",
        "body": f"Hello {name},\nyour plan renews on 1 March at the same price.",
    }
    for name in CUSTOMERS
]

batch = Sayso().batch(
    "Renewal emails",
    emails,
    type="content_generation",
    label=lambda email: f"Email to {email['to']}",
    reversal="An email cannot be recalled.",
)
for item in batch.answers():
    if item.decision:
        with item.ticket.claim() as claim:
            print(f"sent to {claim.payload['to']}: {claim.payload['subject']}", flush=True)
    else:
        print(f"skipped {emails[item.index]['to']}: {item.decision.reason}", flush=True)
