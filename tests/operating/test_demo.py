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

from sayso_bot.demo.story import BURST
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
        self.env = os.environ | real
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "sayso_bot", "demo"),
            env=self.env,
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
async def test_a_newcomer_follows_the_story_then_uses_a_script_and_the_commands(demo):
    async def second_terminal(line):
        source = (await demo.prints(r"\. \S+settings.sh"))[0]
        return await asyncio.create_subprocess_shell(
            f"{source} && {line}", env=demo.env, cwd=demo.folder, stdout=PIPE
        )

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors = await browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        await page.goto((await demo.prints(r"Open (\S+)"))[1])
        expect.set_options(timeout=30_000)

        def card(platform, words):
            return page.locator(f"[data-platform={platform}] article", has_text=words)

        async def approve(words):
            button = card("slack", words).get_by_role("button", name="Approve")
            await button.wait_for()
            # An approval counts only once its card has been there for a second.
            await asyncio.sleep(SEEN_AFTER + 0.2)
            await button.click()

        doctor = await second_terminal("sayso doctor")
        await approve("order 1042")
        await demo.prints("agent: approved, so order 1042 gets its 120.00 EUR back")
        await expect(card("teams", "order 1042")).to_contain_text("Approved")

        await page.locator("[data-platform=slack]").get_by_role("button", name="Review").click()
        for count in range(1, len(BURST) + 1):
            await expect(page.locator(".modal")).to_contain_text(f"{count} of {len(BURST)}")
            await page.locator(".modal").get_by_role("button", name="Offer a voucher instead").click()
        await demo.prints("agent: no refund for order 1050.*Offer a voucher instead")

        await demo.prints("3 of 4")
        await page.locator(".modal").get_by_role("button", name="Close").last.click()
        await page.locator("#people").get_by_text("Chloe").click()
        await approve("invoice 2291")
        await demo.prints("agent: paying the invoice")

        await page.locator("#people").get_by_text("Ana").click()
        await demo.prints("agent: cat shop/refunds.py: Approved")
        await expect(card("slack", "shop/refunds.py")).to_contain_text("⟦90⟧")
        script = await second_terminal((await demo.prints(r"python -c .*"))[0])
        await approve("shop/refunds.py")
        await demo.prints("That is the story")

        await approve("Delete the staging database")
        assert re.search(rb"(?i)approved", (await script.communicate())[0])
        assert b"Teams" in (await doctor.communicate())[0]
        assert (doctor.returncode, errors) == (0, [])

        await demo.ends_cleanly_at(signal.SIGINT)


async def test_closing_the_terminal_leaves_nothing_behind(demo):
    await demo.prints("1 of 4")
    await demo.ends_cleanly_at(signal.SIGHUP)
