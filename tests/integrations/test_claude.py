import asyncio
import json
import re
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness.processes import spawn

from sayso import AsyncSayso
from sayso.integrations.claude import Hook, hooks
from sayso.testing import FakeSayso
from world import ANA, BEN, eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


def event(name="PreToolUse", id="toolu_1", command="make deploy", **more):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id}
    return {"hook_event_name": name, "session_id": "s1", "cwd": "/app"} | call | more


def verdict(answer):
    said = answer["hookSpecificOutput"]
    return said["permissionDecision"], said["permissionDecisionReason"]


async def start(world, work):
    before = len(world.chat.messages(ANA))
    task = asyncio.create_task(work)
    return task, await world.next_message(ANA, before)


def without(*modules):
    """Runs the command as if these were not installed."""
    block = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    return "-c", f"{block}; from sayso_bot.__main__ import main; main()"


async def test_an_approval_allows_one_call_once_and_its_outcome_is_reported(fake_sayso):
    hook = Hook(fake_sayso)
    endings = [
        event("PostToolUse"),
        event("PostToolUseFailure"),
        event("PostToolUseFailure", is_interrupt=True),
    ]
    for number, ending in enumerate(endings):
        asked = event(command=f"deploy {number}")
        fake_sayso.approve()
        assert verdict(await hook(asked, "toolu_1", {"signal": None}))[0] == "allow"
        assert fake_sayso.asked[-1].payload["command"] == f"deploy {number}"
        assert verdict(await hook(asked))[0] == "deny"
        assert await hook(ending) == {}
    assert await hook(event("PostToolUse", id="never asked")) == {}
    assert fake_sayso.outcomes == ["done", "failed", "unknown"]


async def test_guidance_reaches_the_model(fake_sayso):
    fake_sayso.decline("Staging first.")
    decision, reason = verdict(await Hook(fake_sayso)(event()))
    assert decision == "deny" and "Staging first." in reason


def test_the_shipped_settings_gate_every_tool_but_those_that_read():
    settings = json.loads((EXAMPLES / "claude_settings.json").read_text())["hooks"]
    [matcher] = {entry["matcher"] for entries in settings.values() for entry in entries}
    gated = ["Bash", "NotebookEdit", "WebFetch", "AskUserQuestion", "mcp__shop__Read", "ReadAndDelete"]
    assert [tool for tool in [*gated, "Read", "Grep"] if re.search(matcher, tool)] == gated


@pytest.mark.parametrize(("on_timeout", "seconds"), [("halt", 540), ("escalate", 270)])
async def test_the_deadline_and_any_escalation_fit_within_the_hooks_wait(on_timeout, seconds):
    fake = FakeSayso(gates=f'[gates.Bash]\non_timeout = "{on_timeout}"')
    answer = asyncio.create_task(Hook(fake, wait="9m")(event()))
    [waiting] = await eventually(fake.aio.pending)
    assert round((waiting.deadline - waiting.asked_at).total_seconds()) == seconds
    answer.cancel()
    await asyncio.wait([answer])


async def test_the_model_is_told_that_the_same_action_has_just_run(fake_sayso):
    hook, said = Hook(fake_sayso), []
    for id in ("first", "second"):
        fake_sayso.approve()
        said.append((await hook(event(id=id)))["hookSpecificOutput"].get("additionalContext", ""))
        await hook(event("PostToolUse", id=id))
    assert said[0] == "" and said[1].startswith("The same action already ran at")


def asking(*questions):
    return event(tool_name="AskUserQuestion", tool_input={"questions": list(questions)})


def question(text, *labels, **more):
    return {"question": text, "options": [{"label": x, "description": f"About {x}"} for x in labels]} | more


async def test_claudes_questions_are_asked_and_answered(fake_sayso):
    asked = asking(
        question("Which database?", "Postgres", "SQLite"),
        question("Which regions?", "EU", "US", multiSelect=True),
        question("Which plan? " * 30, "x" * 80, "y"),
    )
    for answer in ("SQLite", "EU, US", "y"):
        fake_sayso.answer(answer)
    said = (await Hook(fake_sayso, editable=["command"])(asked))["hookSpecificOutput"]
    answers = {"Which database?": "SQLite", "Which regions?": "EU, US", "Which plan? " * 30: "y"}
    assert said["permissionDecision"] == "allow"
    assert said["updatedInput"] == asked["tool_input"] | {"answers": answers}
    assert [ask.choices for ask in fake_sayso.asked] == [["Postgres", "SQLite"], None, None]
    assert "SQLite: About SQLite" in fake_sayso.asked[0].payload


async def test_an_unanswered_question_denies_and_the_other_answers_are_kept(fake_sayso):
    fake_sayso.answer("SQLite")
    fake_sayso.expire()
    asked = asking(question("Which database?", "Postgres", "SQLite"), question("When?", "Now", "Later"))
    decision, reason = verdict(await Hook(fake_sayso)(asked))
    assert decision == "deny" and "Which database? SQLite" in reason and "When? Nobody answered" in reason
    assert verdict(await Hook(fake_sayso)(asking("Well?")))[0] == "deny"


async def test_the_deadline_denies_and_closes_the_card(fake_sayso):
    decision, reason = verdict(await Hook(fake_sayso, wait=0.001)(event()))
    assert decision == "deny" and "in time" in reason
    assert [d.status for d in fake_sayso.decisions("test")] in (["cancelled"], ["expired"])


async def test_a_host_that_gives_up_withdraws_the_card(fake_sayso):
    answer = asyncio.create_task(Hook(fake_sayso)(event()))
    await eventually(lambda: fake_sayso.asked)
    answer.cancel()
    await asyncio.wait([answer])
    assert [decision.status for decision in fake_sayso.decisions("test")] == ["cancelled"]


async def test_every_error_denies(fake_sayso):
    hook = Hook(fake_sayso)
    bad = [None, {}, event("Stop"), event(id=""), event(tool_input="ls"), event(command="x" * 300_000)]
    answers = [await hook(one) for one in bad]
    answers.append(await Hook(fake_sayso, why=lambda call: 1 / 0)(event()))
    answers.append(await Hook(AsyncSayso())(event()))
    assert {verdict(answer)[0] for answer in answers} == {"deny"}
    assert fake_sayso.asked == []


def test_the_sdk_is_told_to_block_on_failure_and_to_outwait_the_hook(monkeypatch):
    monkeypatch.setitem(sys.modules, "claude_agent_sdk", SimpleNamespace(HookMatcher=SimpleNamespace))
    made = hooks(AsyncSayso(), "Bash", wait="5m")
    [before] = made["PreToolUse"]
    assert (before.matcher, before.on_failure, before.timeout) == ("Bash", "block", 310)
    assert made["PostToolUse"][0].hooks == made["PostToolUseFailure"][0].hooks == before.hooks


async def test_the_command_passes_on_an_edit_without_the_bot_extra_or_a_dotenv(slack_world):
    world = slack_world
    (world.folder / ".env").write_text(f"SAYSO_AUTHOR={BEN}\nnot a setting\n")
    bare = without("sayso_store", "sayso_adapters", "pydantic_settings", "structlog", "rich", "dotenv", "mcp")

    async def run(sent, *args):
        process = await world.spawn(*bare, *args, stdin=asyncio.subprocess.PIPE)
        out, err = await process.communicate(json.dumps(sent).encode())
        assert process.returncode == 0, err
        return json.loads(out)

    asked = event(tool_input={"command": "make deploy", "api_key": "pk-for-all-to-see"})
    options = "--editable", "command", "--reveal", "api_key"
    answer, card = await start(world, run(asked, "hook", "claude", *options))
    assert "pk-for-all-to-see" in card.text
    await world.fill(card, "Edit…", {"command": "make staging"}, "Save")
    await world.chat.press(await world.redrawn(card, "Edited by"), "Approve")
    said = (await answer)["hookSpecificOutput"]
    assert (said["permissionDecision"], said["updatedInput"]["command"]) == ("allow", "make staging")
    assert "make staging" in said["additionalContext"]

    assert await run(event("PostToolUse", command="make staging"), "hook", "claude") == {}
    assert (await eventually(lambda: world.events(kind="outcome")))[0]["outcome"] == "done"
    assert list((world.folder / "data/claims").iterdir()) == []
    ping = {"method": "ping"}
    assert await run(ping, "mcp", "--", sys.executable, "-c", "print(input())") == ping


async def test_the_command_exits_2_for_anything_but_an_approval(slack_world):
    world = slack_world

    async def run(*options, sent=None, python=("-m", "sayso_bot"), env=None, then=None):
        process = await world.spawn(
            *python, "hook", "claude", *options, env=env, stdin=asyncio.subprocess.PIPE
        )
        ended = asyncio.create_task(process.communicate(sent or json.dumps(event()).encode()))
        if then:
            await then(process)
        out, err = await ended
        assert (process.returncode, out) == (2, b""), err
        return err.decode()

    async def stop(process):
        card = await world.chat.message(ANA, "make deploy")
        process.terminate()
        await world.redrawn(card, "Cancelled")

    cases = {
        "--wiat": run("--wiat", "1m"),
        "--wait: use a duration": run("--wait", "soon"),
        "not the JSON": run(sent=b"\xff"),
        "sayso.client": run(python=without("sayso.client")),
        "SAYSO_URL": run(env={"SAYSO_URL": "nonsense"}),
        "in time": run("--wait", "1ms", sent=json.dumps(event(command="other")).encode()),
        "was stopped": run(then=stop),
    }
    for words, said in zip(cases, await asyncio.gather(*cases.values()), strict=True):
        assert words in said


async def test_the_command_exits_2_when_the_command_line_itself_cannot_load():
    async with AsyncExitStack() as stack:
        process = await spawn(stack, sys.executable, *without("typer"), "hook", "claude")
        assert await process.wait() == 2


async def test_the_example_runs(slack_world):
    example = await slack_world.spawn(EXAMPLES / "claude_hook.py")
    await slack_world.chat.press(await slack_world.chat.message(ANA, "git push"), "Approve")
    assert (await example.communicate())[0].startswith(b"allow")
