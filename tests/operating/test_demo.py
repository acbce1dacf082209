import asyncio
import os
import re
import shutil
import signal
import socket
import sys
from asyncio.subprocess import PIPE

import pytest
from playwright.async_api import async_playwright, expect

from sayso_core.views.clicks import SEEN_AFTER


class Demo:
    """`sayso demo`, started in a shell and a folder that are set up for a real bot."""

    def __init__(self, folder):
        self.folder, self.scratch, self.output = folder, folder / "tmp", ""

    async def start(self, elsewhere):
        self.scratch.mkdir()
        (self.folder / ".env").write_text("SAYSO_TIMEZONE=nowhere\n")
        (self.folder / "sayso.toml").write_text("not a gates file")
        real = {"REDIS_URL": f"redis://{elsewhere}", "SAYSO_URL": f"redis://real:secret@{elsewhere}"}
        real |= dict.fromkeys(["SLACK_API_URL", "HTTPS_PROXY", "http_proxy"], f"http://{elsewhere}")
        real |= {"TEAMS_CERTIFICATE": "missing.pem", "port": "none", "TMPDIR": str(self.scratch)}
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "sayso_bot", "demo"),
            env=os.environ | real,
            cwd=self.folder,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )

    async def prints(self, pattern):
        while not (found := re.search(pattern, self.output)):
            line = await self.process.stdout.readline()
            assert line, await self.process.stderr.read()
            self.output += line.decode()
        return found

    async def ends_cleanly_at(self, number):
        [log] = self.scratch.glob("*/redis.log")
        redis = int(log.read_text().partition(":")[0])
        os.killpg(self.process.pid, number)
        _, errors = await self.process.communicate()
        assert (self.process.returncode, errors) == (0, b"")
        assert list(self.scratch.iterdir()) == []
        assert sorted(path.name for path in self.folder.iterdir()) == [".env", "sayso.toml", "tmp"]
        with pytest.raises(ProcessLookupError):
            os.kill(redis, 0)


@pytest.fixture
async def demo(tmp_path):
    demo = Demo(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        await demo.start(f"127.0.0.1:{elsewhere.getsockname()[1]}")
        yield demo
        if demo.process.returncode is None:
            demo.process.terminate()
            await demo.process.communicate()
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


@pytest.mark.timeout(120)
async def test_a_newcomer_answers_in_slack_and_teams_then_asks_from_their_own_script(demo):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors = await browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        await page.goto((await demo.prints(r"Open (\S+)"))[1])

        def card(platform, words):
            return page.locator(f"[data-platform={platform}] article", has_text=words)

        async def approve(words):
            button = card("slack", words).get_by_role("button", name="Approve")
            await button.wait_for()
            # An approval counts only once its card has been there for a second.
            await asyncio.sleep(SEEN_AFTER + 0.2)
            await button.click()

        badge = page.locator("#people [aria-current] .count")
        await approve("order 1042")
        await demo.prints("agent: approved, so order 1042 gets its 120.00 EUR back")
        await expect(card("teams", "order 1042")).to_contain_text("Approved", timeout=30_000)

        second = card("teams", "order 1043")
        await second.get_by_role("button", name="Reply…").click()
        await second.get_by_role("textbox").fill("Offer a <b>voucher</b> instead")
        await second.get_by_role("button", name="Decline with reply").click()
        await demo.prints("agent: no refund for order 1043.*Offer a <b>voucher</b> instead")
        await expect(card("slack", "order 1043")).to_contain_text("<b>voucher</b>", timeout=30_000)

        commands = (await demo.prints(r"export SAYSO_URL.*\n.*\n"))[0]
        script = await asyncio.create_subprocess_shell(commands, stdout=PIPE)
        await expect(badge).to_have_text("2", timeout=30_000)
        await approve("Delete the staging database")
        await expect(badge).to_have_text("1")
        assert re.search(rb"(?i)approved", (await script.communicate())[0])
        assert errors == []

        await demo.ends_cleanly_at(signal.SIGINT)


async def test_closing_the_terminal_leaves_nothing_behind(demo):
    await demo.prints("agent: asking whoever is on duty in @finance")
    await demo.ends_cleanly_at(signal.SIGHUP)
