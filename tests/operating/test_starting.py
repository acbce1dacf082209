import asyncio
import json
import os
import socket
import sys
import zipfile
from contextlib import AsyncExitStack
from unittest import mock

import pytest
from harness.processes import spawn
from typer.testing import CliRunner

from sayso_bot.cli import app, shell
from sayso_core.outbox.platform import Misconfigured
from sayso_store.connection import StoreError

APP_ID = "0b0e7f0c-52a1-4a53-9f0e-3c1d2b4a5e6f"


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder. What a .env file adds to the environment is undone."""
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield tmp_path


async def test_a_missing_rejected_or_bad_setting_stops_the_start_and_is_named(build):
    world = await build("slack")
    good = dict(world.overrides)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for name, value in [
            ("SLACK_BOT_TOKEN", ""),
            ("SLACK_BOT_TOKEN", "xoxb-wrong"),
            ("SLACK_APP_TOKEN", ""),
            ("SLACK_APP_TOKEN", "xapp-wrong"),
            ("TEAMS_APP_ID", ""),
            ("TEAMS_APP_ID", APP_ID),
            ("TEAMS_APP_SECRET", ""),
            ("TEAMS_APP_SECRET", "wrong"),
            ("TEAMS_TENANT_ID", ""),
            ("TEAMS_TENANT_ID", APP_ID),
            ("PORT", "eighty"),
            ("PORT", str(taken.getsockname()[1])),
            ("SAYSO_TIMEZONE", "Mars/Olympus"),
            ("SAYSO_RETENTION", "a while"),
            ("SAYSO_DATA_DIR", str(world.folder / "sayso.toml")),
            ("REDIS_URL", "localhost"),
            ("REDIS_URL", f"unix://:wrong@{world.storage.private.socket}"),
        ]:
            world.overrides = dict(good)
            with pytest.raises((Misconfigured, StoreError), match=name):
                await world.start(**{name: value})
    # The stand-in also notes the three sign-ins that were meant to fail.
    assert [note.partition(":")[0] for note in world.sandbox.teams.rejected] == ["sign-in"] * 3
    world.sandbox.teams.rejected.clear()


def test_a_dotenv_file_is_read_as_windows_saves_it_and_the_environment_wins(here):
    lines = ["PORT = 4000", "# Slack", 'export SLACK_BOT_TOKEN="xoxb-1" # ours', "TEAMS_APP_SECRET=a#b${c}~"]
    lines += ["REDIS_URL=", "SAYSO_TIMEZONE=Asia/Tokyo"]
    (here / ".env").write_text("\r\n".join(lines), encoding="utf-8-sig")
    os.environ["SAYSO_TIMEZONE"] = "Europe/Lisbon"
    found = shell.settings()
    assert (found.port, found.redis_url, found.sayso_timezone) == (4000, None, "Europe/Lisbon")
    assert found.slack_bot_token.get_secret_value() == "xoxb-1"
    assert found.teams_app_secret.get_secret_value() == "a#b${c}~"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("PORT=1".encode("utf-16"), "UTF-8"),
        (b"PORT=1\n\nREDIS_URL: redis://:hush@db\n", "Line 3 of .env"),
        (b'REDIS_URL="redis://:hush@db\n', "Line 1 of .env"),
    ],
)
def test_a_dotenv_file_that_cannot_be_understood_is_refused(here, content, complaint):
    (here / ".env").write_bytes(content)
    result = CliRunner().invoke(app, ["agent", "list"])
    assert result.exit_code == 2
    assert complaint in result.stderr and "hush" not in result.output


def test_the_manifests_are_filled_in(here):
    run, url = CliRunner().invoke, "https://sayso.example.com"
    assert json.loads(run(app, ["manifest", "slack"]).stdout)["settings"]["socket_mode_enabled"]
    over_http = json.loads(run(app, ["manifest", "slack", "--url", url]).stdout)["settings"]
    assert over_http["interactivity"]["request_url"] == f"{url}/slack/events"
    assert "https://" in run(app, ["manifest", "slack", "--url", "sayso.example.com"]).stderr

    assert "TEAMS_APP_ID" in run(app, ["manifest", "teams"]).stderr
    (here / ".env").write_text(f"TEAMS_APP_ID={APP_ID}\n")
    assert run(app, ["manifest", "teams"]).exit_code == 0
    with zipfile.ZipFile(here / "sayso-teams.zip") as package:
        assert sorted(package.namelist()) == ["color.png", "manifest.json", "outline.png"]
        text = package.read("manifest.json").decode()
    assert json.loads(text)["bots"][0]["botId"] == APP_ID and "${" not in text


async def test_a_command_that_needs_the_bot_extra_prints_the_install_line(here):
    without = (
        "import sys; sys.modules['pydantic_settings'] = None; from sayso_bot.__main__ import main; main()"
    )
    async with AsyncExitStack() as stack:
        process = await spawn(stack, sys.executable, "-c", without, "serve")
        _, err = await process.communicate()
    assert process.returncode == 1 and b"pip install '.[bot]'" in err and b"Traceback" not in err


HANGS = """
import asyncio, contextlib
from sayso_bot.cli import serving

@contextlib.asynccontextmanager
async def service():
    try:
        print("starting", flush=True)
        yield await asyncio.Future()
    finally:
        print("tidied")

serving.FINISH_START_WITHIN = 0
serving.until_stopped(service)
"""


async def test_a_signal_ends_a_start_that_hangs():
    async with AsyncExitStack() as stack:
        process = await spawn(stack, sys.executable, "-c", HANGS)
        assert await process.stdout.readline() == b"starting\n"
        process.terminate()
        assert await asyncio.wait_for(process.communicate(), 20) == (b"tidied\n", b"")
        assert process.returncode == 0
