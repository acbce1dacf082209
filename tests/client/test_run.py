"""`sayso run`, in this process against the test double, with real commands."""

import os
import signal

import pytest
from typer.testing import CliRunner

from sayso_bot.cli import app


@pytest.fixture
def run(fake_sayso, monkeypatch, tmp_path):
    monkeypatch.setattr("sayso.Sayso", lambda: fake_sayso, raising=False)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.chdir(tmp_path)
    handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM)}
    yield lambda *args: CliRunner().invoke(app, ["run", *args])
    for stop, handler in handlers.items():
        signal.signal(stop, handler)


def test_a_keyed_command_is_shown_with_its_folder_and_runs_once(run, fake_sayso, tmp_path):
    (tmp_path / ".env").write_text("BOT_ONLY=leak\n")
    script = 'echo "$0$BOT_ONLY" >> ran'
    fake_sayso.approve()
    runs = [run("--key", "k", "Deploy", "--", "sh", "-c", script, "--password=hunter2") for _ in range(2)]
    assert [ran.exit_code for ran in runs] == [0, 2] and "already ran" in runs[1].output
    assert (tmp_path / "ran").read_text() == "--password=hunter2\n" and fake_sayso.outcomes == ["done"]
    shown = {"command": f"sh -c '{script}' --password=[hidden 1]", "folder": str(tmp_path)}
    assert fake_sayso.asked[0].payload == shown


@pytest.mark.parametrize(
    ("script", "status", "outcome"),
    [("exit 7", 7, "failed"), ("kill -TERM $$", 143, "unknown")],
)
def test_how_a_command_ends_is_reported_and_passed_on(run, fake_sayso, script, status, outcome):
    fake_sayso.approve()
    assert run("Deploy", "--", "sh", "-c", script).exit_code == status
    assert fake_sayso.outcomes == [outcome]


def test_nothing_runs_without_an_approval(run, fake_sayso, tmp_path):
    fake_sayso.decline("Not on a Friday")
    declined = run("Deploy", "--", "touch", "ran")
    assert declined.exit_code == 1 and "Not on a Friday" in declined.output
    assert run("Deploy", "--", "./missing").exit_code == 127
    assert run("--payload", '{"command": "ls"}', "Deploy", "--", "touch", "ran").exit_code == 2
    assert run("--help", "--", "touch", "ran").exit_code == 2
    assert len(fake_sayso.asked) == 1 and not (tmp_path / "ran").exists()
