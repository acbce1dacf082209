import math
from copy import deepcopy

import pytest
from chaos.checker import (
    BROKEN,
    CONTRADICTORY,
    DOUBLED,
    LIVE,
    LOST,
    OUTSIDER,
    TWICE,
    UNSTOPPED,
    Evidence,
    check,
)
from chaos.reviewers import Press
from chaos.run import run


def redraw(story, **changes):
    story.cards[0] = story.cards[0]._replace(**changes)


def unlog(story, event):
    story.events.remove(story.logged(event)[0])


PLANTED = [
    (LOST, lambda story: story.events.clear()),
    (LOST, lambda story: story.notes.remove(story.noted("finished")[0])),
    (LOST, lambda story: unlog(story, "outcome")),
    (CONTRADICTORY, lambda story: story.noted("saw")[0].update(status="declined")),
    (CONTRADICTORY, lambda story: redraw(story, text=story.cards[0].text.replace("Approved", "Declined"))),
    (CONTRADICTORY, lambda story: story.presses.append(Press("", "Decline", "counted"))),
    (CONTRADICTORY, lambda story: story.presses.clear()),
    (CONTRADICTORY, lambda story: story.events.extend(story.verdicts())),
    (CONTRADICTORY, lambda story: story.noted("ran")[0].update(order="another")),
    (CONTRADICTORY, lambda story: unlog(story, "claimed")),
    (OUTSIDER, lambda story: vars(story).update(to_group=True, members_at_vote={"other@example.com"})),
    (TWICE, lambda story: story.notes.extend(story.noted("ran"))),
    (UNSTOPPED, lambda story: story.logged("claimed")[0].update(in_pause=True)),
    (LIVE, lambda story: redraw(story, buttons=("Approve",))),
    (DOUBLED, lambda story: story.cards.extend([story.cards[0]._replace(platform="slack")] * 2)),
]


@pytest.mark.timeout(400)
async def test_a_short_fault_run_is_clean_and_the_checker_would_have_noticed(tmp_path):
    result = await run(tmp_path, seed=1, count=150, rate=50)
    assert {kind: found for kind, found in check(result.evidence).items() if found} == {}
    assert result.rejected == []
    assert result.faults.take_overs and math.inf not in result.faults.take_overs
    stories = result.evidence.stories
    assert len(stories) == 150 and result.evidence.pauses
    assert result.evidence.group_changes > 2 and any(s.to_group and s.noted("ran") for s in stories.values())
    assert {card.platform for story in stories.values() for card in story.cards} == {"slack", "teams"}

    key = next(
        key
        for key, story in stories.items()
        if story.noted("ran") and not (story.noted("interrupted") or story.to_group)
    )
    for kind, plant in PLANTED:
        story = deepcopy(stories[key])
        plant(story)
        assert check(Evidence({key: story}))[kind]
    story = deepcopy(stories[key])
    story.exposed, story.notes = True, story.notes + story.noted("ran")
    assert check(Evidence({key: story}))[TWICE]
    assert check(Evidence({}, ["Entry 7 is missing."]))[BROKEN]
