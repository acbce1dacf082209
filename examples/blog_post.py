"""A post that is revised from the reviewer's words, then published. Run it against `make demo`."""

from sayso import NotApproved, Sayso


def write(guidance: str | None) -> dict[str, str]:
    """Stands in for a model: give yours the guidance along with its last draft."""
    body = "Exports are now twice as fast.\nThey are on for everyone from today."
    return {"headline": "Faster exports", "body": f"{body}\n(Revised for: {guidance})" if guidance else body}


ticket = Sayso().revise("Publish a blog post", write, editable=["headline", "body"])
try:
    with ticket.claim() as claim:
        print(f"published {claim.payload['headline']}:\n{claim.payload['body']}")
except NotApproved as refusal:
    print(f"not published: {refusal}")
