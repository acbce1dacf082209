"""Holds what the agents saw, the clicks, the final cards and the audit log against each other."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from chaos.reviewers import Press

LOST, CONTRADICTORY, TWICE = "lost", "contradictory", "run twice"
LIVE, DOUBLED, BROKEN = "closed with live buttons", "posted twice in Slack", "audit log problems"
OUTSIDER = "decided by a non-member"
UNSTOPPED = "approved or claimed during a pause"
KINDS = (LOST, CONTRADICTORY, TWICE, UNSTOPPED, OUTSIDER, LIVE, DOUBLED, BROKEN)
MEANS = {"Approve": "approved", "Decline": "declined"}
_STATUS = re.compile(r"\b(Approved|Declined|Cancelled|Expired)\b(?: by ((?:slack|teams)\d+))?")


class Card(NamedTuple):
    platform: str
    text: str
    buttons: tuple[str, ...]


@dataclass
class Story:
    """Everything that is known about one request."""

    askers: int = 0
    to_group: bool = False
    members_at_vote: set[str] = field(default_factory=set)
    """Who was in the group at its vote, by the changes that the log has before that."""
    exposed: bool = False
    """It was under way while Redis lost acknowledged writes. It need only run at most once."""
    notes: list[dict[str, Any]] = field(default_factory=list)
    presses: list[Press] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    events: list[dict[str, Any]] = field(default_factory=list)

    def noted(self, did: str) -> list[dict[str, Any]]:
        return [note for note in self.notes if note["did"] == did]

    def logged(self, event: str) -> list[dict[str, Any]]:
        return [entry for entry in self.events if entry["event"] == event]

    def turned_away(self) -> list[dict[str, Any]]:
        """The refusals of asks that came during a pause. Its agent then asks again."""
        return [e for e in self.logged("decided") if e["status"] == "refused" and e.get("in_pause")]

    def verdicts(self) -> list[dict[str, Any]]:
        return [entry for entry in self.logged("decided") if entry not in self.turned_away()]

    def reported(self) -> bool:
        """Whether the agent reported an outcome. The bot logs one as unknown when none has come."""
        return any(entry["outcome"] != "unknown" for entry in self.logged("outcome"))


@dataclass
class Evidence:
    stories: dict[str, Story] = field(default_factory=lambda: defaultdict(Story))
    log_problems: list[str] = field(default_factory=list)
    not_erased: list[str] = field(default_factory=list)
    group_changes: int = 0
    pauses: int = 0


def check(evidence: Evidence) -> dict[str, list[str]]:
    """The violations of each kind."""
    found: dict[str, list[str]] = {kind: [] for kind in KINDS} | {BROKEN: list(evidence.log_problems)}
    found["erased and still there"] = list(evidence.not_erased)
    for key, story in evidence.stories.items():
        for kind, what in (*_ending(story), *_running(key, story), *_cards(story), *_pauses(story)):
            if kind in (TWICE, UNSTOPPED, OUTSIDER) or not story.exposed:
                found[kind].append(f"{key}: {what}")
    return found


def _ending(story: Story) -> Iterator[tuple[str, str]]:
    asked, decided = story.logged("asked")[len(story.turned_away()) :], story.verdicts()
    if not asked or not decided:
        yield LOST, "the log has no " + ("decision" if asked else "request")
    if len(story.noted("finished")) < story.askers or not story.noted("saw"):
        yield LOST, "an agent never got its answer"
    for note in story.noted("error"):
        yield LOST, f"an agent got {note['why']}"
    if len(asked) > 1 or len(decided) > 1:
        yield CONTRADICTORY, f"asked {len(asked)} times and decided {len(decided)} times"
    for vote in story.logged("voted")[-1:] if story.to_group else ():
        if vote["reviewer"] not in story.members_at_vote:
            yield OUTSIDER, f"{vote['reviewer']} was not in the group"
    for verdict in decided[:1]:
        status = verdict["status"]
        if status in ("refused", "undeliverable"):
            yield LOST, f"it was {status}, though its reviewer is there"
        for note in story.noted("saw"):
            if (note["status"], note["reviewer"]) != (status, verdict.get("reviewer")):
                yield CONTRADICTORY, f"an agent saw {note['status']}, and the log says {status}"
        counted = [press for press in story.presses if press.result == "counted"]
        if len(counted) > 1 or any(MEANS[press.label] != status for press in counted):
            yield CONTRADICTORY, f"{[press.label for press in counted]} counted, and the log says {status}"
        possible = {MEANS[press.label] for press in story.presses if press.result != "late"}
        if status in MEANS.values() and status not in possible:
            yield CONTRADICTORY, f"it was {status} without such a click"


def _running(key: str, story: Story) -> Iterator[tuple[str, str]]:
    runs, claims = story.noted("ran"), story.logged("claimed")[len(story.logged("claim_released")) :]
    approved = any(verdict["status"] == "approved" for verdict in story.logged("decided"))
    if len(runs) > 1 or len(claims) > 1:
        yield TWICE, f"ran {len(runs)} times on {len(claims)} claims"
    if runs and not (approved and claims and runs[0]["order"] == key):
        yield CONTRADICTORY, "it ran without an approval of that payload and a claim in the log"
    if story.reported() and not runs:
        yield CONTRADICTORY, "the log has an outcome, and nothing ran"
    # Only an agent that was killed or cut off in mid-claim may leave the outcome unknown.
    if approved and not story.reported() and not (claims and story.noted("interrupted")):
        yield LOST, "it ran, and the log has no outcome" if runs else "it was approved and never ran"


def _pauses(story: Story) -> Iterator[tuple[str, str]]:
    for entry in story.events:
        forbidden = entry["event"] == "claimed" or entry.get("approved") or entry.get("status") == "approved"
        if forbidden and entry.get("in_pause"):
            yield UNSTOPPED, f"it was {entry['event']} at {entry['at']}"


def _cards(story: Story) -> Iterator[tuple[str, str]]:
    if sum(card.platform == "slack" for card in story.cards) > max(1, len(story.logged("assigned"))):
        yield DOUBLED, "it has more cards than people were asked"
    for verdict in story.verdicts()[:1]:
        # A claim redraws no card, so Revoke stays until the outcome does.
        allowed = {"Revoke"} if verdict["status"] == "approved" and not story.logged("outcome") else set()
        if any(set(card.buttons) - allowed for card in story.cards):
            yield LIVE, f"it is {verdict['status']}"
            continue
        shown = (found for card in story.cards for found in _STATUS.findall(card.text))
        said = {(status.lower(), f"{name}@example.com" if name else None) for status, name in shown}
        if (story.cards or story.logged("shown")) and said != {(verdict["status"], verdict.get("reviewer"))}:
            yield CONTRADICTORY, f"its cards say {said}, and the log says {verdict['status']}"
