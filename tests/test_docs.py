"""The README and the docs stay true: their snippets run, their commands exist and their links resolve."""

import ast
import asyncio
import inspect
import json
import os
import re
import runpy
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import TypedDict

import pytest
import typer

import sayso
from sayso.testing import FakeSayso
from sayso_bot.cli import app
from sayso_bot.gates_file import load
from world import ANA, eventually

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = ROOT / "examples"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def snippets(page, language):
    return [code for kind, code in FENCE.findall(page.read_text()) if kind == language]


def prose(page):
    return FENCE.sub("", page.read_text())


def each_page(having=None):
    pages = [page for page in PAGES if not having or snippets(page, having)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def fake(monkeypatch, tmp_path):
    """Every client that a snippet makes is this one."""
    fake = FakeSayso()
    for name, client in {"Sayso": fake, "AsyncSayso": fake.aio}.items():
        signature = inspect.signature(getattr(sayso, name))
        monkeypatch.setattr(sayso, name, lambda *a, s=signature, c=client, **k: s.bind(*a, **k) and c)
    monkeypatch.chdir(tmp_path)
    return fake


@pytest.fixture
def agreeable(fake):
    for _ in range(10):
        fake.approve()
    return fake


async def run(code, names):
    """As a notebook would, so that a snippet may await."""
    compiled = compile(code, "<snippet>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if compiled.co_flags & inspect.CO_COROUTINE:
        await eval(compiled, names)
    else:
        await asyncio.to_thread(exec, compiled, names)


# What each page's snippets ask about, in order, and how each of those is reported to have ended.
EXPECTED = {
    "README.md": [("Refund", "done")],
    "batches.md": [("kim@acme.com", "done"), ("lee@acme.com", "done")],
    "cards.md": [
        ("Mail the invoice", None),
        ("Send the reply", None),
        ("Publish the post", "done"),
        ("Which account?", None),
        ("What should it be called?", None),
    ],
    "client.md": [("Refund order 1042", None), ("Refund order 1043", "done"), ("Pay invoice 77", "done")],
}
ANSWERS = {"Which account?": 1001, "What should it be called?": "Atlas"}


@pytest.mark.parametrize("name", EXPECTED)
async def test_a_pages_snippets_run_in_order(name, fake):
    for title, _ in EXPECTED[name]:
        fake.answer(ANSWERS[title]) if title in ANSWERS else fake.approve()
    Path("invoice.pdf").write_bytes(b"%PDF")
    names = {"sayso": fake}
    for code in snippets(next(page for page in PAGES if page.name == name), "python"):
        await run(code, names)
    titles = [ask.title for ask in fake.asked]
    assert list(zip(titles, fake.outcomes, strict=True)) == EXPECTED[name]


def test_no_page_has_snippets_that_nothing_runs():
    # tests/operating/test_webhooks.py runs those of feed.md against the real bot.
    apart = {"testing.md", "claude.md", "frameworks.md", "feed.md", "tutorial.md"}
    assert {page.name for page in PAGES if snippets(page, "python")} == EXPECTED.keys() | apart


def test_the_tutorial_asks_about_one_refund_and_its_rule_passes_the_next(monkeypatch, capsys):
    page, names = ROOT / "docs/tutorial.md", {}
    fake = FakeSayso(author="ana@example.com", gates=snippets(page, "toml")[0])
    monkeypatch.setattr(sayso, "Sayso", lambda author: fake)
    large, small = snippets(page, "python")
    fake.approve()
    exec(large, names)
    with pytest.raises(sayso.AlreadyRan):
        exec(large, names)
    exec(small, names)
    with pytest.raises(sayso.NotApproved):
        names["refund"](1044, 1001)
    assert capsys.readouterr().out == "Refunded 120 on order 1042\nRefunded 20 on order 1043\n"
    assert [decision.by for decision in fake.decisions("test")] == ["reviewer", "policy", "policy"]


def test_the_test_on_the_testing_page_passes(fake_sayso):
    (code,), names = snippets(ROOT / "docs/agents/testing.md", "python"), {}
    exec(code, names)
    names["test_refund"](fake_sayso)
    assert len(fake_sayso.asked) == 2


async def test_the_agent_sdk_snippet_gates_a_tool(agreeable, monkeypatch):
    if not find_spec("claude_agent_sdk"):
        # The SDK bundles all of Claude Code, and the snippet needs only two of its records.
        records = SimpleNamespace(HookMatcher=SimpleNamespace, ClaudeAgentOptions=SimpleNamespace)
        monkeypatch.setitem(sys.modules, "claude_agent_sdk", records)
    (code,), names = snippets(ROOT / "docs/agents/claude.md", "python"), {}
    await run(code, names)
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "t", "tool_name": "Bash"}
    hook = names["options"].hooks["PreToolUse"][0].hooks[0]
    answer = await hook(event | {"tool_input": {"command": "ls"}}, "t", None)
    assert answer["hookSpecificOutput"]["permissionDecision"] == "allow"


async def test_the_claude_settings_gate_a_tool_and_report_it(slack_world):
    world, settings = slack_world, json.loads((EXAMPLES / "claude_settings.json").read_text())["hooks"]
    assert settings["PreToolUse"][0]["hooks"] == [
        json.loads(snippets(ROOT / "docs/agents/claude.md", "json")[0])
    ]
    assert settings["PostToolUseFailure"] == settings["PostToolUse"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "SAYSO_URL": world.url, "SAYSO_AUTHOR": ANA}
    call = {"session_id": "s", "tool_use_id": "t", "tool_name": "Bash", "tool_input": {"command": "ls"}}

    async def fire(event):
        command, pipe = settings[event][0]["hooks"][0]["command"], asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_shell(command, env=env, stdin=pipe, stdout=pipe)
        await process.communicate(json.dumps(call | {"hook_event_name": event}).encode())
        return process.returncode

    asking = asyncio.create_task(fire("PreToolUse"))
    await world.chat.press(await world.next_message(ANA, 0), "Approve")
    assert [await asking, await fire("PostToolUse")] == [0, 0]
    (reported,) = await eventually(lambda: world.events(kind="outcome"))
    assert reported["outcome"] == "done"


async def framework(example, *marks):
    """Run the page's snippets that hold these words, with the scripted `agent` of an example."""
    source = (EXAMPLES / example).read_text()
    agent_only = re.split(r"^(?:graph =|runner =|print\()", source, flags=re.MULTILINE)[0]
    names = {"__name__": "example"}
    for mark in marks:
        # A scripted model is used up by one run.
        exec(agent_only, names)
        if "graph" in names:
            names["graph"] = names["SaysoGraph"](names["sayso"], names["agent"])
        (code,) = [code for code in snippets(ROOT / "docs/agents/frameworks.md", "python") if mark in code]
        await run(code, names)
    return names


FRAMEWORK_SNIPPETS = [
    ("langgraph_agent.py", ["graph.invoke", "graph.start"]),
    ("openai_agent.py", ["SaysoRunner"]),
    ("pydantic_ai_agent.py", ["SaysoApprovals"]),
]


@pytest.mark.parametrize(("example", "marks"), FRAMEWORK_SNIPPETS, ids=["langgraph", "openai", "pydantic"])
async def test_a_frameworks_snippets_run_the_tool(example, marks, agreeable):
    await framework(example, *marks)
    assert agreeable.outcomes == ["done"] * len(marks)


async def test_the_node_on_the_frameworks_page_pays_once_approved(agreeable):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    from sayso.integrations.langgraph import SaysoGraph

    codes = snippets(ROOT / "docs/agents/frameworks.md", "python")
    assert len(codes) == 1 + sum(len(marks) for _, marks in FRAMEWORK_SNIPPETS)
    names = {"pay": lambda amount: f"paid {amount}"}
    await run(next(code for code in codes if "with approval(" in code), names)

    class State(TypedDict):
        amount: int
        note: str

    nodes = StateGraph(State).add_node(names["refund"]).add_edge(START, "refund")
    graph = SaysoGraph(agreeable, nodes.compile(InMemorySaver()))
    result = await graph.ainvoke({"amount": 120}, {"configurable": {"thread_id": "1"}})
    assert result["note"] == "paid 120"


def test_the_langgraph_example_can_be_run_again(agreeable):
    for _ in range(2):
        runpy.run_path(EXAMPLES / "langgraph_agent.py")
    assert agreeable.outcomes == ["done", "done"]


@each_page(having="toml")
def test_toml_snippets_load_as_gates_files(page, tmp_path):
    (tmp_path / "team.envelope.json").write_text((ROOT / "tests/gates/renewals.envelope.json").read_text())
    for code in snippets(page, "toml"):
        (tmp_path / "sayso.toml").write_text(code)
        assert load(tmp_path / "sayso.toml").rules.gates


def commands(page):
    """The words after each `sayso` that starts a command, in snippets and in inline code."""
    inline = [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", prose(page))]
    for code in snippets(page, "json"):
        json.loads(code)
        inline += re.findall(r'"command": "(sayso [^"]*)"', code)
        for args in re.findall(r'"command": "sayso",\s*"args": (\[.*\])', code):
            inline.append(shlex.join(["sayso", *json.loads(args)]))
    for code in snippets(page, "sh") + inline:
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "TEXT", code)
        for words in re.findall(r"(?:^|(?<=[\s`]))sayso +(?!import )([^\n|&#>;`]+)", unquoted, re.MULTILINE):
            yield words.partition(" -- ")[0].split()


CLI = typer.main.get_command(app)


def options(command):
    return {"--help", *(name for param in command.params for name in param.opts + param.secondary_opts)}


def mistakes(words):
    command, words = CLI, list(words)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return [words[0]]
        command = command.commands[words.pop(0)]
    return [
        word for word in words if word.startswith("--") and word.partition("=")[0] not in options(command)
    ]


def every_command(command=CLI, path="sayso"):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from every_command(inner, f"{path} {name}")


@each_page()
def test_the_commands_and_options_on_a_page_exist(page):
    assert [(words, wrong) for words in commands(page) if (wrong := mistakes(words))] == []
    if page.name not in ("faults.md", "performance.md"):  # These describe the options of other programs.
        known = set().union(*(options(command) for _, command in every_command()))
        assert set(re.findall(r"`(--[a-z][\w-]*)", prose(page))) - known == set()
    targets = re.findall(r"^([a-z]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    code = "\n".join(snippets(page, "sh") + re.findall(r"`([^`]+)`", prose(page)))
    assert set(re.findall(r"^make (\w+)", code, re.MULTILINE)) <= set(targets)


def test_a_wrong_command_or_option_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "Run `sayso audit\nverfy`.\n\n```sh\nsayso ask 'a | b' --nope && sayso list --closed\n```\n"
    )
    assert [mistakes(words) for words in commands(page)] == [["--nope"], [], ["verfy"]]


def test_every_command_is_in_the_docs():
    named = {" ".join(["sayso", *words[:n]]) for page in PAGES for words in commands(page) for n in range(3)}
    assert [path for path, _ in every_command() if path not in named] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    texts = (re.sub(r"\]\(.*?\)", "", heading).lower() for heading in headings)
    return {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in texts}


def links(page):
    found = re.findall(r'\]\(([^)\s]+)\)|src="([^"]+)"', prose(page))
    return [link for link in map("".join, found) if not re.match(r"[a-z]+:", link)]


@each_page()
def test_links_and_anchors_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in links(ROOT / "README.md")}
    assert set(PAGES) - listed == {ROOT / "README.md"}


def test_the_source_files_that_the_docs_name_exist():
    named = {name for page in PAGES for name in re.findall(r"`([\w/]+\.py)`", prose(page))}
    sources = [f"/{path}" for top in ROOT.glob("[a-z]*/") for path in top.rglob("*.py")]
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in sources)] == []


def test_every_example_is_run_by_a_test():
    """Each is named by a test, except the server, which mcp_host.py starts."""
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    tests += (EXAMPLES / "mcp_host.py").read_text()
    files = [path for path in EXAMPLES.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    names = [path.relative_to(EXAMPLES) for path in files]
    assert [n for n in names if f'{n}"' not in tests and f'"{n.with_suffix("")}"' not in tests] == []
